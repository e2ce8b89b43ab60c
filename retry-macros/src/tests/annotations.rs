//! Which annotations the derive rejects, with what message, and what the others decide.

use super::{assert_expands, assert_rejected, tokens};
use crate::derive::transient;

#[test]
fn a_malformed_annotation_is_rejected_with_its_remedy() {
    for (annotation, message) in [
        ("#[transient] #[permanent]", "cannot be both"),
        ("#[permanent] #[transient]", "cannot be both"),
        ("#[permanent] #[permanent]", "`#[permanent]` is specified twice"),
        ("#[transient] #[transient]", "`#[transient]` is specified twice"),
        ("#[permanent(uncertain)]", "`#[permanent]` takes no options"),
        ("#[transient = 1]", "options go in parentheses"),
        ("#[transient(permanent)]", "write `#[permanent]` instead"),
        ("#[transient(uncertian)]", "did you mean `uncertain`?"),
        ("#[transient(uncertain = true)]", "`uncertain` takes no value"),
        ("#[transient(uncertain, rate_limited)]", "both set the class"),
        ("#[transient(transparent, with = f)]", "both set the class"),
    ] {
        let item = format!("enum E {{ {annotation} A(Inner) }}");
        assert_rejected(&item, &transient(tokens(&item)), message);
    }
}

#[test]
fn a_misplaced_or_missing_annotation_is_rejected() {
    for (item, message) in [
        ("union E { a: u8 }", "a union cannot derive"),
        ("struct E;", "never be retried; mark the struct"),
        ("#[transient(crate = c)] struct E;", "never be retried; mark the struct"),
        ("enum E { A }", "never be retried; mark at least one variant"),
        ("#[transient(explicit)] struct E;", "`explicit` is for enums"),
        ("#[transient(explicit)] enum E { #[transient] A, B }", "mark this variant"),
        ("#[transient(explicit, uncertain)] enum E { A }", "no variant takes a default"),
        ("#[transient(when = true)] enum E { A }", "`when` belongs on a variant"),
        ("enum E { #[transient(explicit)] A }", "`explicit` belongs on the enum"),
        ("#[transient(transparent)] struct E;", "requires a field to delegate to"),
        ("#[transient(with = f)] struct E(A, B);", "`with` is ambiguous with several fields"),
        ("struct E(#[transient] A);", "a field takes"),
        ("struct E(#[transient(uncertain)] A);", "belongs on the variant or struct"),
        ("struct E(#[transient(crate = c)] A);", "`crate` belongs on the type"),
        ("struct E(#[transient(with = f)] A, #[transient(with = f)] B);", "only one field"),
        ("#[transient] struct E(#[transient(with = f)] A);", "conflicts with the class"),
        ("#[transient(uncertain)] struct E(#[transient(with = f)] A);", "conflicts with the class"),
        ("#[transient(with = g)] struct E(#[transient(with = f)] A);", "conflicts with the class"),
    ] {
        assert_rejected(item, &transient(tokens(item)), message);
    }
}

#[test]
fn each_annotation_reaches_the_expansion() {
    for (item, code) in [
        ("enum E {}", "match *self {}"),
        ("#[permanent] struct E;", "Class::Permanent"),
        ("#[transient] enum E { A }", "Class::Transient"),
        ("#[transient(uncertain, crate = c)] enum E { A }", "c::__private::Class::Uncertain"),
        ("enum E { #[doc = \"\"] #[transient(rate_limited)] A, B }", "Class::RateLimited"),
        ("enum E { #[transient] A, #[transient] B }", "Class::Transient"),
        ("#[transient(explicit)] enum E { #[transient] A }", "Class::Transient"),
        ("#[transient(when = is_busy())] struct E;", "is_busy()"),
        ("#[transient(after = wait())] struct E;", "wait()"),
        ("#[transient(with = judge)] struct E(A);", "(judge)"),
        ("#[transient(transparent)] struct E(A);", "<A as"),
        ("struct E(A, #[transient(transparent)] B);", "<B as"),
        ("#[transient(when = true)] struct E(A, #[transient(transparent)] B);", "<B as"),
    ] {
        assert_expands(item, &transient(tokens(item)), code);
    }
}

//! Which check each operation gets. What a check decides is tested in `tests/crates`.

use proc_macro2::TokenStream;

use super::{assert_expands, assert_rejected, has, is_error, tokens};
use crate::retry::{attribute, block};

const PARAMETERS: &str = "&mut self, out: &mut T, shared: &T, mut copied: &T, owned: T, \
    mut cloned: T, bytes: &[u8]";

fn expand_function(options: &str, body: &str) -> TokenStream {
    attribute(tokens(options), tokens(&format!("fn f({PARAMETERS}) -> R {{ {body} }}")))
}

/// The names of the gates and checks in the assertions of `output`.
fn list_checks(output: &TokenStream) -> String {
    let is_check = |word: &&str| {
        word.starts_with("check_")
            || word.starts_with("is_")
            || ["consume", "append", "iterate", "receive"].contains(word)
    };
    let text = output.to_string();
    assert!(!is_error(output), "{text}");
    // Each assertion's message ends in "`keep(name)`".
    let probes = text.split(")`\"").skip(1).filter_map(|rest| rest.split(';').next());
    let words = probes.flat_map(|probe| probe.split([' ', '.', '(', ')']));
    words.filter(is_check).collect::<Vec<_>>().join(" ")
}

/// Each case is the expected checks, and the bodies that get them.
#[track_caller]
fn assert_checks(expand: impl Fn(&str) -> TokenStream, cases: &[(&str, &[&str])]) {
    let mut failures = Vec::new();
    for (expected, bodies) in cases {
        for body in *bodies {
            let actual = list_checks(&expand(body));
            if actual != *expected {
                failures.push(format!("`{body}` gets \"{actual}\", not \"{expected}\""));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[track_caller]
fn assert_function_checks(cases: &[(&str, &[&str])]) {
    assert_checks(|body| expand_function("", body), cases);
}

#[test]
fn a_method_is_checked_by_its_name_and_its_receiver() {
    assert_function_checks(&[
        ("consume", &["self.a.split()", "self.a.read_line(1)", "(&mut self.a).pop()"]),
        ("append", &["self.a.push(1)", "self.a.write_all(1)", "out.custom()"]),
        ("iterate", &["self.a.count()", "self.a.lines()"]),
        ("receive", &["self.a.recv()"]),
        ("check_take", &["self.a.take()", "self.a.replace(None)", "self.a.replace(vec![])"]),
        ("check_take", &["self.a.replace(A::new())", "self.a.replace(A::with_capacity(1))"]),
        ("check_replace", &["self.a.replace(1)", "self.a.replace(vec![1])"]),
        ("check_replace", &["self.a.replace(A::new(1))"]),
        ("check_shared_take", &["cloned.take()", "copied.take()", "self.a.clone().take()"]),
        ("check_shared", &["self.a.iter()", "shared.clone()", "shared.as_ref()", "cloned.count()"]),
        ("", &["self.a.insert(1)", "self.custom()", "self.clone()", "shared.len()"]),
        ("", &["owned.a.count()", "cloned.pop()", "copied.pop()"]),
    ]);
}

#[test]
fn an_assignment_is_checked_unless_it_only_counts() {
    assert_function_checks(&[
        ("check_assign", &["self.a = 1"]),
        ("append check_assign", &["out[0] = 1"]),
        ("consume", &["self.a = Vec::new()"]),
        ("check_add_assign", &["self.a += \"text\"", "self.a += value"]),
        ("append", &["out[0] -= 1", "out[0] |= 1", "out[0] <<= 1"]),
        ("", &["self.a += 1", "self.a -= value", "owned = 1"]),
    ]);
}

#[test]
fn an_argument_of_a_call_is_checked_by_how_it_is_passed() {
    assert_function_checks(&[
        ("is_mutable_argument consume", &["send(out)", "send(&mut self.a)", "send(self.a)"]),
        ("is_mutable_argument consume", &["S { a: &mut self.a }"]),
        ("is_mutable_argument consume", &["swap(&mut self.a)", "take(&mut self.a, 1)"]),
        ("is_mutable_argument consume", &["send(self.a.as_mut())", "send(&mut QUEUE)"]),
        ("is_mutable_argument check_move", &["mem::take(out)", "mem::replace(out, 1)"]),
        ("is_mutable_argument check_move", &["mem::swap(&mut local, out)"]),
        ("is_mutable_argument check_move is_mutable_argument consume", &["replace(out, out)"]),
        ("is_mutable_argument is_borrow consume", &["let a = &mut self.a; send(a)"]),
        ("is_borrow consume", &["send(self.a.get_mut(1))"]),
        ("check_shared", &["send(shared)", "send(&self.a)", "send(cloned)"]),
        ("", &["send(bytes)", "send(QUEUE)", "send(&QUEUE)", "send(self)"]),
        (
            "",
            &[
                "send(&mut self.locate())",
                "send(&self.locate().a)",
                "let a = self.locate(); send(a)",
            ],
        ),
    ]);
}

#[test]
fn a_loop_is_checked_by_what_it_iterates_over() {
    assert_function_checks(&[
        ("append", &["for _ in out {}"]),
        ("iterate", &["for _ in &mut self.a {}"]),
        ("check_shared", &["for _ in &self.a {}"]),
        ("", &["for _ in &mut self.locate() {}"]),
    ]);
}

#[test]
fn a_borrow_is_followed_through_locals_and_methods() {
    assert_function_checks(&[
        ("is_guard consume", &["shared.lock().pop()", "shared.write().pop()"]),
        ("is_guard consume", &["shared.borrow_mut().pop()", "shared.lock().await?.pop()"]),
        ("is_guard consume", &["(shared.lock()).pop()", "{ shared.lock() }.pop()"]),
        ("consume", &["shared.lock().a.pop()", "self.a.last_mut().b.pop()"]),
        (
            "is_borrow consume",
            &["self.locate().pop()", "self.locate().a.pop()", "self.lock(1).pop()"],
        ),
        ("is_borrow consume", &["let (a, _) = (&mut self.a, 1); a.pop()"]),
        ("is_borrow consume", &["for a in self.a.iter_mut() { a.pop(); }"]),
        ("is_borrow consume", &["let ref mut a = self.a; a.pop()"]),
        ("is_borrow consume", &["let ref mut a = shared.lock(); a.pop()"]),
        ("is_borrow consume", &["let ref mut a = shared.lock().b; a.pop()"]),
        ("is_borrow consume", &["let mut a = &mut self.a; a.b.pop()"]),
        ("is_borrow consume", &["self.a.iter_mut().visit(|a| a.pop())"]),
        ("consume", &["let a = &mut self.a; a.b.pop()", "loop { self.a.pop(); }"]),
        ("", &["self.a.visit(|a| a.pop())", "let mut a = self.a; a.pop()"]),
        ("", &["let Some(mut a) = self.a else { return }; a.pop()"]),
    ]);
}

#[test]
fn a_macro_is_checked_by_its_grammar() {
    assert_function_checks(&[
        ("append", &["write!(self.a, \"\")", "send(write!(self.a, \"\"))", "custom!(out)"]),
        ("is_mutable_argument consume", &["select! { a = &mut self.a => 1 }"]),
        (
            "is_guard consume",
            &["custom!(shared.lock().pop())", "custom!(=> (; shared.lock().pop()))"],
        ),
        ("", &["debug!(out)", "assert!(out)", "custom!(\"\", out)"]),
        ("", &["select! { out = receive() => out.pop() }"]),
    ]);
}

#[test]
fn a_block_checks_the_variables_that_it_captures() {
    assert_checks(
        |body| block(tokens(&format!("{{ {body} }}"))),
        &[
            ("is_mutable_argument consume", &["send(a)"]),
            ("check_assign", &["a = 1", "a = b"]),
            ("", &["a = None"]),
        ],
    );
}

#[test]
fn a_moved_field_of_an_owned_argument_is_cloned() {
    for (options, body, code) in [
        ("", "send(owned.a)", "use ::retry_core::__private::CloneField"),
        ("", "send(owned.a)", "let _ = &mut owned"),
        ("", "send(owned.a)", "is_mutable_argument"),
        ("", "vec![-owned.a]", "owned.a.__retry_clone_field"),
        ("keep(owned)", "send(owned.a)", "owned.a.__retry_clone_field"),
        ("", "if let Some(a) = owned.a {}", "clone_scrutinee(&owned.a)"),
        ("keep(owned)", "vec![owned.a]", "owned.a.__retry_clone_field"),
        ("", "send(owned as u64)", "mut owned: T"),
        ("", "owned.a.ok()", "clone_receiver(&owned.a)"),
        ("", "owned.a.rev()", "clone_receiver(&owned.a)"),
        ("", "owned.a.take(1)", "clone_receiver(&owned.a)"),
    ] {
        assert_expands(body, &expand_function(options, body), code);
    }
    for (options, body, code) in [
        ("keep(owned)", "send(owned.a)", "assert_allowed"),
        ("keep(owned)", "send(owned)", "__retry_clone_field"),
        ("", "send(owned.a as u64)", "__retry_clone_field"),
        ("keep(owned)", "owned.rev()", "clone_receiver"),
        ("", "owned.a.take()", "clone_receiver"),
    ] {
        assert!(!has(&expand_function(options, body), code), "{body}");
    }
}

#[test]
fn a_loss_that_the_syntax_shows_is_rejected_without_a_check() {
    for (body, message) in [
        ("drop(cloned)", "this drops only one attempt's clone"),
        ("self.a.iter_mut().filter_map(Option::take)", "this removes data from `self`"),
    ] {
        assert_rejected(body, &expand_function("", body), message);
    }
}

#[test]
fn hedged_attempts_share_no_mutable_borrow() {
    let options = "sleep = nap, idempotent, hedge_ms = 5";
    let expand = |keep: &str, parameter: &str, body: &str| {
        let function = format!("async fn f({parameter}) -> R {{ {body} }}");
        attribute(tokens(&format!("{options}, {keep}")), tokens(&function))
    };
    for (keep, parameter) in [("", "x: &mut X"), ("keep(x)", "mut x: X")] {
        assert_rejected(
            parameter,
            &expand(keep, parameter, "send(x)"),
            "cannot borrow `x` mutably",
        );
        assert!(!is_error(&expand(keep, parameter, "send()")), "{parameter}");
    }
    let output = expand("", "mut x: X", "send(x)");
    assert_expands("mut x: X", &output, "clone_for_attempt(&x)");
    assert_expands("mut x: X", &output, "fn f(x: X)");
}

#[test]
fn a_name_refers_to_the_argument_unless_a_pattern_binds_it() {
    assert_function_checks(&[
        ("consume", &["shared.pop()", "debug!(out = 1, out.pop())"]),
        ("consume", &["select! { a = f() => out = 1, b = g() => out.pop() }"]),
        ("append", &["custom!(=> (; out))"]),
        ("is_borrow append", &["let a = &mut self.a; send(write!(a, \"\"))"]),
        ("is_mutable_argument check_move", &["mem::take(self)"]),
        ("", &["let out = 1; {} out.pop()", "retry_block!(keep(out), {})", "mem::take(QUEUE)"]),
    ]);
}

#[test]
fn a_check_stays_at_its_operation_only_if_it_cannot_precede_the_loop() {
    for (body, code, is_at_operation) in [
        ("self.a.pop()", "probe(&self.a)", false),
        ("((*self.a).b).pop()", "probe(&(*self.a).b)", false),
        ("self.a[0].pop()", "probe(&self.a[0])", true),
        ("#[cfg(a)] self.a.pop();", "probe(&self.a)", true),
        ("let mut a = &mut self.a; a.b.pop()", "= &mut self.a; let __retry_type_of_0", true),
    ] {
        let output = expand_function("", body);
        assert_expands(body, &output, code);
        assert_eq!(has(&output, "inspect("), is_at_operation, "{body}");
    }
}

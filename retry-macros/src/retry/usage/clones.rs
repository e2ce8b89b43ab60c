//! Replaces a move out of an owned argument with a clone of the moved part.

use syn::{Expr, Ident, parse_quote_spanned};

use super::analyzer::{Analyzer, Treatment};
use super::operation::Operation;
use super::origin::{Access, Origin};
use super::probes::{Check, Inspection};
use crate::syntax::{as_variable, is_projection, mixed_site_span_at, strip_parentheses};

/// Where a field is used.
#[derive(Clone, Copy)]
pub enum Position {
    /// It is moved, whatever its type.
    Value,
    /// A pattern binds a part of it by value.
    Scrutinee,
    /// It is the receiver of an adapter such as `filter`.
    Receiver,
}

impl Analyzer<'_> {
    /// Rewrites `expr` if it is an owned argument that is not cloned whole, or a field of one.
    pub fn clone_moved(&mut self, expr: &mut Expr, position: Position) {
        let (Some(name), Some(environment)) = (find_field_root(expr), self.environment) else {
            return;
        };
        let is_checked = match self.get_treatment(name) {
            Some(Treatment::Owned) => true,
            Some(Treatment::KeptOwned) if is_projection(expr) => false,
            _ => return,
        };
        self.partly_cloned.insert(name.to_string());
        self.rewrite_count += 1;
        let inspection = match position {
            Position::Value if is_checked => self.probe_moved_field(expr, Operation::Pass),
            _ => None,
        };
        let place = strip_parentheses(expr);
        let span = mixed_site_span_at(place);
        let private = environment.krate.private_path(span);
        let probe = quote::quote_spanned!(span=> #private::probe(&#place));
        *expr = match position {
            Position::Value => parse_quote_spanned!(span=> #place.__retry_clone_field(#probe)),
            Position::Scrutinee => parse_quote_spanned!(span=> *#probe.clone_scrutinee(&#place)),
            Position::Receiver => parse_quote_spanned!(span=> #probe.clone_receiver(&#place)),
        };
        self.wrap_argument(expr, inspection);
    }

    /// Probes a field that is used by value, since it may hold a `&mut`, which is only reborrowed.
    pub fn probe_moved_field(&mut self, field: &Expr, operation: Operation) -> Option<Inspection> {
        let name = find_field_root(field).filter(|_| is_projection(field))?;
        let origin = Origin::new(name.clone(), Access::Direct);
        self.probe(&mut field.clone(), Check::new(Some(&origin), operation, field))
    }
}

/// Returns `a` in `a` or `a.b.c`.
pub fn find_field_root(expr: &Expr) -> Option<&Ident> {
    match strip_parentheses(expr) {
        Expr::Field(field) => find_field_root(&field.base),
        other => as_variable(other),
    }
}

//! Visits assignments, which can replace or append to a value's data.

use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{BinOp, Expr, ExprAssign, ExprBinary, ExprLit, Lit, Token, UnOp};

use super::analyzer::{Analyzer, Treatment};
use super::methods;
use super::operation::Operation;
use super::origin::Origin;
use super::probes::{Check, Inspection};
use crate::syntax::{as_variable, strip_parentheses};

/// A place that an assignment writes to.
struct Target<'a> {
    place: &'a mut Expr,
    operation: Operation,
    is_assigned_none: bool,
}

impl Analyzer<'_> {
    pub fn visit_assignment(&mut self, assignment: &mut ExprAssign) -> Vec<Inspection> {
        let ExprAssign { left, right, eq_token, .. } = assignment;
        // Read before a probe wraps a part of the value.
        let targets = collect_targets(left, Some(right));
        self.visit_value(right);
        targets.into_iter().filter_map(|target| self.visit_target(target, *eq_token)).collect()
    }

    fn visit_target(&mut self, target: Target, eq_token: Token![=]) -> Option<Inspection> {
        let Target { place, operation, is_assigned_none } = target;
        let origin = self.visit_place(place);
        if let Some(inspection) = self.probe_element_write(place, origin.as_ref()) {
            return Some(inspection);
        }
        // Only a captured variable holds its data itself, and its `None` may have no type yet.
        if let Some(name) = as_variable(place)
            && (self.get_treatment(name) != Some(Treatment::Captured) || is_assigned_none)
        {
            return None;
        }
        self.probe(place, Check::new(origin.as_ref(), operation, &eq_token))
    }

    pub fn visit_compound_assignment(&mut self, binary: &mut ExprBinary) -> Option<Inspection> {
        self.visit_value(&mut binary.right);
        let origin = self.visit_place(&mut binary.left);
        if let Some(inspection) = self.probe_element_write(&mut binary.left, origin.as_ref()) {
            return Some(inspection);
        }
        let is_number = matches!(&*binary.right, Expr::Lit(it) if !matches!(it.lit, Lit::Str(_)));
        let origin = origin.filter(|_| matches!(binary.op, BinOp::AddAssign(_)) && !is_number);
        let check = Check::new(origin.as_ref(), Operation::AddAssign, &binary.op);
        self.probe(&mut binary.left, check)
    }

    fn probe_element_write(
        &mut self,
        target: &mut Expr,
        origin: Option<&Origin>,
    ) -> Option<Inspection> {
        let Expr::Index(element) = target else { return None };
        self.probe_mutable_argument(&mut element.expr, origin)
    }
}

/// Returns `left`, or its elements if it is a tuple. `value` is the assigned expression, if known.
fn collect_targets<'a>(left: &'a mut Expr, value: Option<&Expr>) -> Vec<Target<'a>> {
    if let Expr::Tuple(tuple) = left {
        let values = match value.map(strip_parentheses) {
            Some(Expr::Tuple(values)) if values.elems.len() == tuple.elems.len() => Some(values),
            _ => None,
        };
        let mut values = values.into_iter().flat_map(|values| &values.elems);
        return tuple.elems.iter_mut().flat_map(|it| collect_targets(it, values.next())).collect();
    }
    let operation = match value {
        Some(value) if methods::is_empty_value(value) => Operation::Remove,
        Some(value) if format_place(left).is_some_and(|place| concatenates(value, &place)) => {
            Operation::Concatenate
        }
        _ => Operation::Assign,
    };
    let is_assigned_none = value.and_then(as_variable).is_some_and(|name| name == "None");
    vec![Target { place: left, operation, is_assigned_none }]
}

/// Whether `value` is a `format!` or a sum that has `place` as an operand.
fn concatenates(value: &Expr, place: &str) -> bool {
    let is_operand = |operand: &Expr| match operand {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
            text.value().replace("{{", "").contains(&format!("{{{place}}}"))
        }
        _ => format_place(operand).is_some_and(|it| it == place),
    };
    match strip_parentheses(value) {
        Expr::Macro(call) if call.mac.path.is_ident("format") => call
            .mac
            .parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
            .is_ok_and(|operands| operands.iter().any(is_operand)),
        Expr::Binary(sum) if matches!(sum.op, BinOp::Add(_)) => {
            is_operand(&sum.left) || is_operand(&sum.right) || concatenates(&sum.left, place)
        }
        _ => false,
    }
}

/// Returns `a.b` for `a.b`, `*a.b`, `&a.b` and `a.b.clone()`.
fn format_place(expr: &Expr) -> Option<String> {
    match strip_parentheses(expr) {
        Expr::Field(field) => {
            Some(format_place(&field.base)? + "." + &field.member.to_token_stream().to_string())
        }
        Expr::Reference(reference) => format_place(&reference.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => format_place(&unary.expr),
        Expr::MethodCall(call) if call.method == "clone" => format_place(&call.receiver),
        other => as_variable(other).map(ToString::to_string),
    }
}

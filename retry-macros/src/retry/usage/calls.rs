//! Visits calls and loops, which can consume or append to a value's data.

use std::collections::HashSet;

use syn::{Error, Expr, ExprArray, ExprCall, ExprMethodCall, ExprTuple, Ident};

use super::analyzer::{Analyzer, Treatment};
use super::clones::{Position, find_field_root};
use super::methods::{self, Effect};
use super::operation::Operation;
use super::origin::{Access, Origin};
use super::probes::{Check, Inspection};
use crate::syntax::{as_variable, get_source_name, is_constant, is_projection, strip_parentheses};

/// The state of a visit of one call's arguments, from the last to the first.
#[derive(Default)]
struct Arguments {
    start_visit_count: usize,
    names: HashSet<String>,
    /// These wrap the whole call.
    inspections: Vec<Inspection>,
}

impl Analyzer<'_> {
    pub fn visit_call(&mut self, call: &mut ExprCall) -> (Option<Origin>, Vec<Inspection>) {
        self.visit_place(&mut call.func);
        if match_function(&call.func, &["mem"], &["drop"]).is_some() {
            call.args.iter().for_each(|argument| self.check_drop(argument));
        }
        let moved_count = match (find_mem_function(&call.func), call.args.len()) {
            (Some(name), 1) if name == "take" => 1,
            (Some(name), 2) if name == "replace" => 1,
            (Some(name), 2) if name == "swap" => 2,
            _ => 0,
        };
        let (mut first_origin, mut arguments) = (None, self.start_arguments());
        for (index, argument) in call.args.iter_mut().enumerate().rev() {
            let operation = if index < moved_count { Operation::MoveOut } else { Operation::Pass };
            first_origin = self.visit_call_argument(argument, operation, &mut arguments);
        }
        let origin = match_function(&call.func, &["Arc", "Rc"], &["clone"]).and(first_origin);
        (origin, arguments.inspections)
    }

    fn start_arguments(&self) -> Arguments {
        Arguments { start_visit_count: self.visit_count, ..Arguments::default() }
    }

    /// In `f(client, client.id)`, the reborrow of `client` takes effect after the later argument is
    /// read (a two-phase borrow), but only if it is not wrapped. So its probe wraps the call.
    fn visit_call_argument(
        &mut self,
        argument: &mut Expr,
        operation: Operation,
        arguments: &mut Arguments,
    ) -> Option<Origin> {
        let name = as_variable(argument).map(Ident::to_string);
        let latest_visit = name.as_ref().and_then(|name| self.latest_visits.get(name));
        let is_read_later = latest_visit.is_some_and(|count| *count > arguments.start_visit_count);
        // A name that is passed twice is not a `&mut`, and may be a generic function.
        let is_repeated = name.is_some_and(|name| !arguments.names.insert(name));
        if !is_read_later || is_repeated {
            return self.visit_argument(argument, operation);
        }
        let origin = self.visit_moved(argument);
        let inspection = self.probe_passed_variable(argument, origin.as_ref(), operation, true);
        arguments.inspections.extend(inspection);
        origin
    }

    /// Visits a value that is given to a function or stored in a struct.
    pub fn visit_argument(&mut self, argument: &mut Expr, operation: Operation) -> Option<Origin> {
        if let Expr::Tuple(ExprTuple { elems, .. }) | Expr::Array(ExprArray { elems, .. }) =
            argument
        {
            elems.iter_mut().for_each(|item| drop(self.visit_argument(item, Operation::Pass)));
            return None;
        }
        if let Expr::Reference(reference) = argument {
            let origin = self.visit_place(&mut reference.expr);
            let is_mutable = reference.mutability.is_some();
            let operation = if is_mutable { operation } else { Operation::Share };
            // The type of a method's result may be inferred from the parameter, after the probe.
            let origin_to_check = origin.as_ref().filter(|origin| match origin.access {
                Access::Unknown { .. } => is_mutable && is_place(&reference.expr),
                _ => is_mutable || !is_constant(&origin.variable),
            });
            let check = Check::new(origin_to_check, operation, &reference.and_token);
            let inspection = self.probe(&mut reference.expr, check);
            self.wrap_argument(argument, inspection);
            let borrow = if is_mutable { Access::borrow_mutably } else { Access::share };
            return origin.map(|origin| origin.map(borrow));
        }
        let root_treatment = find_field_root(argument).and_then(|name| self.get_treatment(name));
        let field_inspection = match root_treatment {
            Some(Treatment::MutableReference | Treatment::MutableSelf) => {
                self.probe_moved_field(argument, operation)
            }
            _ => None,
        };
        let origin = self.visit_moved(argument);
        if field_inspection.is_some() {
            self.wrap_argument(argument, field_inspection);
            return origin;
        }
        let inspection = if as_variable(argument).is_some() {
            self.probe_passed_variable(argument, origin.as_ref(), operation, false)
        } else {
            self.probe_passed_result(argument, origin.as_ref(), operation)
        };
        self.wrap_argument(argument, inspection);
        origin
    }

    fn probe_passed_variable(
        &mut self,
        argument: &mut Expr,
        origin: Option<&Origin>,
        operation: Operation,
        wraps_call: bool,
    ) -> Option<Inspection> {
        let name = as_variable(argument)?.clone();
        let check = |operation| Some(Check { wraps_call, ..Check::new(origin, operation, &name)? });
        match self.get_treatment(&name) {
            Some(Treatment::Captured) if !wraps_call => self.probe_captured(check(operation)),
            Some(Treatment::Captured | Treatment::MutableReference) => {
                self.probe(argument, check(operation))
            }
            Some(Treatment::Static) => None,
            Some(
                Treatment::Cloned
                | Treatment::Owned
                | Treatment::SharedReference
                | Treatment::CopiedReference,
            ) => self.probe(argument, check(Operation::Share)),
            _ if operation == Operation::MoveOut => self.probe(argument, check(operation)),
            None if matches!(
                origin?.access,
                Access::Direct | Access::Shared | Access::Conditional { .. }
            ) =>
            {
                self.probe(argument, check(operation))
            }
            _ => None,
        }
    }

    /// Probes an argument such as `self.queues.get_mut(key).unwrap()`.
    fn probe_passed_result(
        &mut self,
        argument: &mut Expr,
        origin: Option<&Origin>,
        operation: Operation,
    ) -> Option<Inspection> {
        let is_borrow = match (origin?.access, &*argument) {
            (Access::Shared, Expr::MethodCall(call)) => methods::is_transparent(call),
            (
                Access::Direct | Access::Conditional { .. } | Access::Shared,
                Expr::MethodCall(_) | Expr::Try(_),
            ) => true,
            _ => false,
        };
        let check = Check::new(origin, operation, argument)
            .filter(|_| is_borrow || operation == Operation::MoveOut);
        match argument {
            // The result type of `as_mut` may be inferred from the parameter, after the probe.
            Expr::MethodCall(call) if call.method == "as_mut" => {
                self.probe(&mut call.receiver, check)
            }
            _ => self.probe(argument, check),
        }
    }

    pub fn visit_method_call(
        &mut self,
        call: &mut ExprMethodCall,
    ) -> (Option<Origin>, Vec<Inspection>) {
        let variable = as_variable(&call.receiver).cloned();
        let treatment = variable.as_ref().and_then(|name| self.get_treatment(name));
        // The methods of `self` are the user's own, and follow no convention but `into`.
        let is_self = variable.as_ref().is_some_and(|name| get_source_name(name) == "self");
        let is_consumed = methods::is_conversion(call)
            || variable.is_some() && !is_self && methods::is_usually_consuming(call);
        // Read before a probe wraps the receiver.
        let selects_items = methods::selects_mutable_items(call);
        let receiver = match &variable {
            Some(name) => self.visit_variable(name, is_consumed),
            None => self.visit_place(&mut call.receiver),
        };

        let operation = match (methods::find_effect(call), treatment) {
            (
                Effect::Known(Operation::Iterate),
                Some(Treatment::Cloned | Treatment::CopiedReference | Treatment::Static),
            ) => Some(Operation::Share),
            // An owned iterator is cloned below.
            (Effect::Known(Operation::Iterate), _) if self.is_owned(&call.receiver) => None,
            (
                Effect::Unknown | Effect::Known(Operation::CloneFrom),
                Some(Treatment::MutableReference),
            ) => Some(Operation::Mutate),
            (Effect::Known(operation), _) => Some(operation),
            (Effect::None, Some(_)) if !is_self && methods::is_sharing(call) => {
                Some(Operation::Share)
            }
            (Effect::None | Effect::Unknown, _) => None,
        };
        let check = operation.and_then(|it| Check::new(receiver.as_ref(), it, &call.method));
        let inspection = self.probe(&mut call.receiver, check);
        if variable.is_none() && is_consumed {
            self.clone_moved(&mut call.receiver, Position::Value);
        } else if !is_self && methods::is_adapter(call) {
            self.clone_moved(&mut call.receiver, Position::Receiver);
        }

        // A closure gets the items of `iter_mut()`, but not the data of an arbitrary receiver.
        let is_adapted = matches!(strip_parentheses(&call.receiver), Expr::MethodCall(_));
        let items = receiver.clone().map(|origin| match origin.access {
            Access::Direct | Access::Guard | Access::Conditional { .. } if is_adapted => origin,
            _ => Origin { access: Access::Detached, ..origin },
        });
        let passed_items = items.as_ref().filter(|items| {
            matches!(items.access, Access::Direct | Access::Conditional { .. })
                && methods::passes_items_to_function(call)
        });
        let check = Check::new(passed_items, Operation::PassItems, &call.method);
        let item_inspection = self.probe(&mut call.receiver, check);
        let (mut first_origin, mut arguments) = (None, self.start_arguments());
        for argument in call.args.iter_mut().rev() {
            match argument {
                Expr::Closure(closure) => self.visit_closure(closure, items.as_ref()),
                Expr::Path(path) if path.path.segments.len() > 1 => {
                    self.check_function_value(argument, items.as_ref());
                }
                _ => {
                    first_origin =
                        self.visit_call_argument(argument, Operation::Pass, &mut arguments);
                }
            }
        }
        arguments.inspections.extend(inspection.into_iter().chain(item_inspection));
        let get_access = |it| if selects_items { it } else { methods::get_result_access(call, it) };
        let origin = match receiver {
            _ if call.method == "zip" => Origin::zip(receiver, first_origin),
            Some(pairs) if call.method == "enumerate" && pairs.elements.is_some() => {
                Some(Origin { elements: Some([None, Some(pairs.clone())].into()), ..pairs })
            }
            _ => receiver.map(|origin| origin.map(get_access)),
        };
        (origin, arguments.inspections)
    }

    /// Visits what a `for` loop iterates over.
    pub fn visit_iterated(&mut self, expr: &mut Expr) -> Option<Origin> {
        let origin = self.visit_moved(expr);
        let is_shared = origin.as_ref().is_some_and(|origin| origin.access == Access::Shared);
        if matches!(expr, Expr::Reference(to) if is_place(&to.expr)) || as_variable(expr).is_some()
        {
            let operation = match as_variable(expr).and_then(|name| self.get_treatment(name)) {
                Some(Treatment::MutableReference) => Operation::Mutate,
                // Each use of a constant is a new value.
                Some(Treatment::Static) => Operation::Share,
                _ if is_shared => Operation::Share,
                _ => Operation::Iterate,
            };
            let check = Check::new(origin.as_ref(), operation, expr);
            let inspection = self.probe(expr, check);
            self.wrap(expr, inspection);
        }
        origin
    }

    /// Probes `expr` if it is a `&mut` argument, for a use that may change it in any way.
    pub fn probe_mutable_argument(
        &mut self,
        expr: &mut Expr,
        origin: Option<&Origin>,
    ) -> Option<Inspection> {
        let is_mutable = self.get_treatment(as_variable(expr)?)? == Treatment::MutableReference;
        let check = Check::new(origin.filter(|_| is_mutable), Operation::Mutate, expr);
        self.probe(expr, check)
    }

    fn is_owned(&self, expr: &Expr) -> bool {
        find_field_root(expr).and_then(|name| self.get_treatment(name)) == Some(Treatment::Owned)
    }

    fn check_drop(&mut self, argument: &Expr) {
        let Some(name) = find_field_root(argument) else { return };
        if self.scope.find(name).is_none() {
            self.usage.dropped.insert(name.to_string());
        }
        if matches!(self.get_treatment(name), Some(Treatment::Cloned | Treatment::Owned)) {
            let name = get_source_name(name);
            let message = format!(
                "this drops only one attempt's clone, so the original in `{name}` stays alive until the call ends; drop it outside a `retry_block!`, or add `keep({name})`"
            );
            self.report_error(Error::new_spanned(argument, message));
        }
    }

    /// Rejects `slots.iter_mut().filter_map(Option::take)`, where the path gives the type.
    fn check_function_value(&mut self, function: &Expr, items: Option<&Origin>) {
        if let (Some(origin), Some(environment)) = (items, self.environment)
            && origin.access == Access::Direct
            && (find_mem_function(function).is_some() || methods::is_removing_function(function))
        {
            let variable = get_source_name(&origin.variable);
            let message = Operation::MoveOut.format_error(&variable, environment.is_block);
            self.report_error(Error::new_spanned(function, message));
        }
    }
}

fn is_place(expr: &Expr) -> bool {
    as_variable(expr).is_some() || is_projection(expr)
}

fn find_mem_function(function: &Expr) -> Option<&Ident> {
    match_function(function, &["mem", "Option"], &["take", "replace", "swap"])
}

/// Returns the last segment of `function`, if it is one of `names`, alone or in one of `parents`.
fn match_function<'a>(function: &'a Expr, parents: &[&str], names: &[&str]) -> Option<&'a Ident> {
    let Expr::Path(function) = strip_parentheses(function) else { return None };
    let is_in = |ident: &Ident, known: &[&str]| known.iter().any(|known| ident == known);
    let mut segments = function.path.segments.iter().rev().map(|segment| &segment.ident);
    let name = segments.next().filter(|name| is_in(name, names))?;
    segments.next().is_none_or(|parent| is_in(parent, parents)).then_some(name)
}

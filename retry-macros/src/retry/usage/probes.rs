//! Generates the probe for an operation on a target, and decides where it goes.
//!
//! ```text
//! self.queue.pop()            if false { CHECK(probe(&self.queue)) }      // before the loop
//! guard.pop()                 inspect(probe(&guard), guard.pop(), |target, _| CHECK(target))
//! self.lock().queue.pop()     inspect(.., self.lock(), |_, value| CHECK(probe(&value.queue))).queue.pop()
//! ```

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, ExprMacro, ExprMethodCall, Ident, Stmt, parse_quote_spanned};

use super::analyzer::{Analyzer, Treatment};
use super::operation::Operation;
use super::origin::{Access, Origin};
use crate::syntax::{as_variable, get_source_name, is_projection, mixed_site_span_at};

/// An operation on data that may outlive the attempt.
pub struct Check {
    pub origin: Origin,
    pub operation: Operation,
    /// Where an error is reported.
    pub span: Span,
    /// The target is an argument, but the inspection wraps its call and cannot see its coercion.
    pub wraps_call: bool,
}

/// A call of `inspect` that has yet to be wrapped around the operation.
pub struct Inspection {
    private: TokenStream,
    target: TokenStream,
    closure: TokenStream,
    span: Span,
}

impl Check {
    pub fn new(origin: Option<&Origin>, operation: Operation, at: &impl Spanned) -> Option<Self> {
        let (origin, operation) = (origin?.clone(), operation.restrict(origin?.access)?);
        Some(Self { origin, operation, span: mixed_site_span_at(at), wraps_call: false })
    }

    fn passes_argument(&self) -> bool {
        matches!(self.operation, Operation::Pass | Operation::MoveOut)
    }
}

impl Analyzer<'_> {
    /// Probes `target`, and returns the inspection if it must wrap the operation.
    pub fn probe(&mut self, target: &mut Expr, check: Option<Check>) -> Option<Inspection> {
        let (check, environment) = (check?, self.environment?);
        if check.operation == Operation::Share
            && environment.plain_data.contains(&check.origin.variable.to_string())
        {
            return None;
        }
        let (span, target) = (check.span, strip_references(target));
        let private = environment.krate.private_path(span);
        let mut path = Path::default();
        let root = find_root(target, &mut path);
        let gate = match check.origin.access {
            // The probe itself selects the items that are borrows.
            _ if check.operation == Operation::PassItems => None,
            Access::Guard if !path.has_projection => Some(quote_spanned!(span=> is_guard)),
            Access::Direct | Access::Conditional { .. } | Access::Temporary
                if !path.has_projection =>
            {
                Some(quote_spanned!(span=> is_borrow))
            }
            Access::Unknown { .. } => Some(quote_spanned!(span=> is_borrow)),
            _ => None,
        };
        let condition = match check.origin.access {
            Access::Conditional { local } => Some(self.require_type_probe(local)),
            _ => None,
        };
        let filter = |pointer: TokenStream, mut target: TokenStream| {
            if let Some(local) = &condition {
                target = quote_spanned!(span=> #private::Gate::filter(#local.is_borrow(), #target));
            }
            match &gate {
                Some(gate) => {
                    quote_spanned!(span=> #private::Gate::filter(#pointer.#gate(), #target))
                }
                None => target,
            }
        };
        let value = quote_spanned!(span=> #private::probe(__retry_value));

        let Some(name) = as_variable(root).cloned() else {
            // The root is evaluated once, and the rest of the path is repeated on a borrow of it.
            let mut temporary = std::mem::replace(root, Expr::PLACEHOLDER);
            let mut repeated = target.clone();
            *find_root(&mut repeated, &mut path) = parse_quote_spanned!(span=> (*__retry_value));
            let probe = filter(value, expand_type_probe(&private, &repeated, span));
            let closure = self.expand_closure(&check, &probe)?;
            let unit = quote_spanned!(span=> #private::Probe::<()>::NEW);
            self.wrap(&mut temporary, Some(Inspection { private, target: unit, closure, span }));
            *find_root(target, &mut path) = temporary;
            return None;
        };

        let type_probe = expand_type_probe(&private, target, span);
        let mut probe = quote_spanned!(span=> __retry_target);
        if self.scope.find(&name).is_some() {
            let pointer = match check.origin.access {
                Access::Unknown { local } if path.has_projection => {
                    self.require_type_probe(local?).into_token_stream()
                }
                _ => probe.clone(),
            };
            probe = filter(pointer, probe);
        } else if !path.has_index && !check.passes_argument() && self.is_hoistable(&name) {
            if self.hoisted_keys.insert((target.to_token_stream().to_string(), check.operation)) {
                let assertion = self.expand_assertion(&check, &type_probe)?;
                self.hoisted_probes.extend(quote_spanned!(span=> { #assertion }));
            }
            return None;
        }
        if check.passes_argument() {
            let passed =
                if check.wraps_call { quote_spanned!(span=> __retry_target) } else { value };
            probe = quote_spanned!(span=> #private::Gate::filter(#passed.is_mutable_argument(), #probe));
        }
        let target = quote_spanned!(span=> if false { #type_probe } else { #private::Probe::NEW });
        Some(Inspection { closure: self.expand_closure(&check, &probe)?, private, target, span })
    }

    /// Probes a name that a block passes to a function. It may be a generic function itself, so it
    /// cannot be repeated, and only the type of the passed value is available.
    pub fn probe_captured(&mut self, check: Option<Check>) -> Option<Inspection> {
        let (check, environment) = (check?, self.environment?);
        let (span, private) = (check.span, environment.krate.private_path(check.span));
        let value = quote_spanned!(span=> #private::probe(__retry_value));
        let probe =
            quote_spanned!(span=> #private::Gate::filter(#value.is_mutable_argument(), #value));
        let target = quote_spanned!(span=> #private::Probe::<()>::NEW);
        Some(Inspection { closure: self.expand_closure(&check, &probe)?, private, target, span })
    }

    pub fn is_hoistable(&self, name: &Ident) -> bool {
        !self.is_unsafe
            && self.get_treatment(name).is_some_and(|treatment| treatment != Treatment::Static)
            && self.environment.is_some_and(|it| it.hoistable.contains(&name.to_string()))
    }

    pub fn wrap(&mut self, expr: &mut Expr, inspections: impl IntoIterator<Item = Inspection>) {
        inspections.into_iter().for_each(|inspection| self.wrap_once(expr, inspection));
    }

    fn wrap_once(&mut self, expr: &mut Expr, inspection: Inspection) {
        let span = inspection.span;
        let mut method: ExprMethodCall = parse_quote_spanned!(span=> value.into_value());
        // A `cfg` must remove the probe together with the operation.
        if let Expr::MethodCall(ExprMethodCall { attrs, .. })
        | Expr::Call(ExprCall { attrs, .. })
        | Expr::Macro(ExprMacro { attrs, .. }) = expr
        {
            method.attrs = std::mem::take(attrs);
        }
        *method.receiver = self.build_call("inspect", expr, inspection);
        *expr = Expr::MethodCall(method);
    }

    pub fn wrap_argument(&mut self, argument: &mut Expr, inspection: Option<Inspection>) {
        if let Some(inspection) = inspection {
            *argument = self.build_call("inspect_argument", argument, inspection);
        }
    }

    /// Moves `value` into the call without parsing it again, which would take quadratic time.
    fn build_call(&mut self, function: &str, value: &mut Expr, inspection: Inspection) -> Expr {
        let Inspection { private, target, closure, span } = inspection;
        let function = Ident::new(function, span);
        let mut call: ExprCall =
            parse_quote_spanned!(span=> #private::#function(#target, (), #closure));
        call.args[1] = std::mem::replace(value, Expr::PLACEHOLDER);
        self.rewrite_count += 1;
        Expr::Call(call)
    }

    fn expand_closure(&self, check: &Check, probe: &TokenStream) -> Option<TokenStream> {
        let assertion = self.expand_assertion(check, probe)?;
        Some(quote_spanned!(check.span=> |__retry_target, __retry_value| { #assertion }))
    }

    fn expand_assertion(&self, check: &Check, probe: &TokenStream) -> Option<TokenStream> {
        let (environment, span) = (self.environment?, check.span);
        let private = environment.krate.private_path(span);
        let variable = get_source_name(&check.origin.variable);
        let message = check.operation.format_error(&variable, environment.is_block);
        let calls = check.operation.expand_probe(&private, span);
        Some(quote_spanned!(span=> #private::assert_allowed!(#message, &#probe #calls);))
    }

    /// Returns the variable that holds the probe of the type of the local at `index`.
    fn require_type_probe(&mut self, index: usize) -> Ident {
        self.scope.require_type_probe(index);
        format_type_probe_name(index)
    }

    /// Returns the statement that records the type of the local `name`, which is at `index`.
    pub fn expand_local_type_probe(&self, name: &Ident, index: usize) -> Option<Stmt> {
        let span = mixed_site_span_at(name);
        let (private, probe) =
            (self.environment?.krate.private_path(span), format_type_probe_name(index));
        Some(parse_quote_spanned!(span=> let #probe = #private::probe(&#name);))
    }
}

fn format_type_probe_name(index: usize) -> Ident {
    format_ident!("__retry_type_of_{}", index, span = Span::mixed_site())
}

fn expand_type_probe(private: &TokenStream, target: &Expr, span: Span) -> TokenStream {
    let mut target = target.clone();
    // A range is moved by indexing, and the operation needs it afterwards.
    if let Expr::Index(index) = &mut target
        && let Some(name) = as_variable(&index.index)
    {
        *index.index = parse_quote_spanned!(span=> #private::Clone::clone(&#name));
    }
    quote_spanned!(span=> #private::probe(&#target))
}

/// What lies between a target and its root.
#[derive(Default)]
struct Path {
    has_projection: bool,
    has_index: bool,
}

fn strip_references(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr::Paren(paren) => strip_references(&mut paren.expr),
        Expr::Reference(reference) => strip_references(&mut reference.expr),
        _ => expr,
    }
}

/// Returns the variable or temporary of which `target` is a part: `a` in `(*a.b)[0]`.
fn find_root<'a>(target: &'a mut Expr, path: &mut Path) -> &'a mut Expr {
    let is_projection = is_projection(target);
    path.has_projection |= is_projection;
    path.has_index |= matches!(target, Expr::Index(_));
    if !is_projection && !matches!(target, Expr::Paren(_)) {
        return target;
    }
    match target {
        Expr::Field(field) => find_root(&mut field.base, path),
        Expr::Index(index) => find_root(&mut index.expr, path),
        Expr::Unary(unary) => find_root(&mut unary.expr, path),
        Expr::Paren(paren) => find_root(&mut paren.expr, path),
        _ => target,
    }
}

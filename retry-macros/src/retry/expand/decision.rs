//! What follows an attempt: classify its result, run the hooks, and leave the loop or stay.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::Expr;

use super::expression::expand_callable;
use super::input::Loop;
use crate::syntax::{
    code, find_ident, get_last_type_argument, mixed_site_span_at, strip_parentheses,
};

impl Loop<'_> {
    /// The `Option<Verdict>` of `result`, which is a reference.
    pub(super) fn expand_verdict(&self, result: &TokenStream) -> TokenStream {
        let options = self.options;
        let span = self.get_error_span();
        let private = options.krate.private_path(span);
        if options.when.is_none() && options.on.is_empty() && options.when_ok.is_none() {
            return quote_spanned!(span=> #private::classify_result(#result));
        }
        let error = if let Some(when) = &options.when {
            let own = code!({
                use #private::{NoVerdict as _, OwnVerdict as _};
                (&#private::TransientProbe(__retry_error)).get_own_verdict()
            });
            let (private, classify) =
                (options.krate.private_path(mixed_site_span_at(when)), expand_callable(when));
            quote_spanned!(mixed_site_span_at(when)=> #private::classify_error(__retry_error, #own, #classify))
        } else if options.on.is_empty() {
            quote_spanned!(span=> #private::Verdict::of(__retry_error))
        } else {
            let types = &options.on;
            quote_spanned!(span=> {
                use #private::AsDynError as _;
                #private::classify_sources(__retry_error.__retry_as_dyn_error(), &[#(#private::classify_as::<#types>),*])
            })
        };
        let value = options.when_ok.as_ref().map_or(code!(#private::None), |when_ok| {
            let (private, classify) = (options.krate.private_path(mixed_site_span_at(when_ok)), expand_callable(when_ok));
            quote_spanned!(mixed_site_span_at(when_ok)=> #private::classify_value(__retry_value, #classify))
        });
        quote_spanned!(span=> match #private::Fallible::as_result(#result) {
            #private::Ok(__retry_value) => #value,
            #private::Err(__retry_error) => #private::Some(#error),
        })
    }

    /// Runs the hooks, and leaves the loop if the call has ended.
    pub(super) fn expand_decision(&self, config: &TokenStream) -> TokenStream {
        let (options, private) = (self.options, self.private_path());
        let verdict = if options.hedge.is_some() {
            code!(__retry_verdict)
        } else {
            self.expand_verdict(&quote_spanned!(self.get_error_span()=> &__retry_result))
        };
        let next = if let Some(delays) = &options.delays {
            let schedule = quote_spanned!(mixed_site_span_at(delays)=> &mut __retry_schedule);
            code!(__retry_call.record_scheduled_result(#config, #verdict, #schedule))
        } else {
            code!(__retry_call.record_result(#config, #verdict))
        };
        if options.hooks().next().is_none() {
            return code!(if #next.is_final() { break __retry_result; });
        }
        let on_retry = options.on_retry.as_ref().map(|hook| {
            let hook = self.expand_hook(hook);
            code!(let __retry_outcome = match __retry_outcome {
                #private::Outcome::Retrying { wait: __retry_detail } => { #hook __retry_call.recheck_wait(#config) }
                __retry_outcome => __retry_outcome,
            };)
        });
        let on_give_up = (options.on_give_up.is_some() || options.map_err.is_some()).then(|| {
            let hook = options.on_give_up.as_ref().map(|hook| self.expand_hook(hook));
            let result = options
                .map_err
                .as_ref()
                .map_or(code!(__retry_result), |map_err| self.expand_map_err(map_err));
            // Its own `break` shows the compiler that the hook may move an argument.
            code!(if let #private::Outcome::GaveUp { reason: __retry_detail } = __retry_outcome {
                #hook
                break #result;
            })
        });
        code! {
            let __retry_outcome = #next;
            #on_retry
            #on_give_up
            if __retry_outcome.is_final() { break __retry_result; }
        }
    }

    /// `__retry_result`, with its error passed through `map_err`.
    fn expand_map_err(&self, map_err: &Expr) -> TokenStream {
        let (private, error) = (self.private_path(), expand_hook_call(map_err));
        code!(match __retry_result {
            #private::Err(__retry_failure) => #private::Err('__retry_hook: { #error }),
            __retry_result => __retry_result,
        })
    }

    /// Runs a hook that borrows the failure.
    fn expand_hook(&self, hook: &Expr) -> TokenStream {
        let (private, call) = (self.private_path(), expand_hook_call(hook));
        let run = if matches!(strip_parentheses(hook), Expr::Closure(_)) {
            code!(#call;)
        } else {
            // An async function would never run, so it must not compile.
            let span = mixed_site_span_at(hook);
            let private = self.options.krate.private_path(span);
            quote_spanned!(span=> #private::HookOutput::require_unit(&#call);)
        };
        // The label makes a stray `break` or `continue` a compile error.
        let run = code!('__retry_hook: { #run });
        let view = code!(#private::Fallible::as_result(&__retry_result));
        let pattern = if self.options.when_ok.is_some() {
            code!(__retry_failure)
        } else {
            code!(#private::Err(__retry_failure))
        };
        // The loop keeps that error from causing a second one, about the moved call.
        code!(loop { if let #private::Some(#pattern) = #private::Some(#view) { #run } break; })
    }

    /// Where an unmet bound on the error type is reported.
    pub(super) fn get_error_span(&self) -> Span {
        self.result.as_ref().map_or(Span::mixed_site(), |result| {
            match find_ident(result, "Result") {
                Some(_) if result.to_token_stream().to_string().contains(',') => {
                    mixed_site_span_at(get_last_type_argument(result).unwrap_or(result))
                }
                _ => mixed_site_span_at(result),
            }
        })
    }
}

/// Calls a function, or inlines a closure's body so that it can borrow what an attempt borrows, and await.
fn expand_hook_call(hook: &Expr) -> TokenStream {
    let values =
        [code!(__retry_failure), code!(__retry_call.get_attempt_count()), code!(__retry_detail)];
    match strip_parentheses(hook) {
        Expr::Closure(closure) => {
            let patterns = closure.inputs.iter();
            let body = match strip_parentheses(&closure.body) {
                Expr::Async(future) => future.block.to_token_stream(),
                // As a statement, clippy would say that it has no effect.
                Expr::Tuple(unit) if unit.elems.is_empty() => code!({}),
                _ => closure.body.to_token_stream(),
            };
            code!(#(let #patterns = #values;)* #body)
        }
        function => quote_spanned!(mixed_site_span_at(function)=> #function(#(#values),*)),
    }
}

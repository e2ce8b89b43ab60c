//! One attempt: the user's block, and the limits around it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Item, Stmt, Type, parse_quote_spanned};

use super::expression::expand_callable;
use super::input::Loop;
use super::policy::expand_time_getter;
use super::prelude::Prelude;
use crate::retry::mode::Mode;
use crate::retry::time::Time;
use crate::syntax::{code, mixed_site_span_at};

impl Loop<'_> {
    /// Moves `__retry_call` into one attempt, and binds `__retry_result` and `__retry_call`. With
    /// `hedge`, it also binds the result's `__retry_verdict`.
    pub(super) fn expand_attempt(&self, prelude: &mut Prelude) -> TokenStream {
        let (options, private) = (self.options, self.private_path());
        if options.attempt.is_some() {
            let Prelude { name, config, .. } = prelude;
            let effect = code!(&const { #private::Effect::for_generated_key(#name) });
            let state = code!(#private::SharedCallState::new(#config, #effect));
            prelude.statements.extend(code!(let __retry_shared = #state;));
        }
        let (mut run, verdict, refusal_verdict) = if let Some(delay) = &options.hedge {
            let refusal = code!(#private::Some(#private::Verdict::of(&__retry_aborted)),);
            (self.expand_hedged_run(delay, prelude), code!(__retry_verdict,), refusal)
        } else {
            (self.expand_single_run(prelude), code!(), code!())
        };
        // A blocking attempt only borrows the call.
        let call = Vec::from_iter((self.mode == Mode::Async).then(|| code!(__retry_call)));
        let collect_progress = options
            .attempt
            .as_ref()
            .map(|_| code!(__retry_call.collect_progress(&__retry_shared);));
        let bind_attempt = expand_attempt_value(prelude, &code!(__retry_call.get_attempt_id()));
        let bind_attempt = options
            .attempt
            .iter()
            .filter(|_| options.hedge.is_none())
            .map(|name| code!(let #name = #bind_attempt;));
        let bind_result = |run| code!(#(#bind_attempt)* let (__retry_result, #verdict #(mut #call)*) = #run; #collect_progress);
        let Some(aborting_option) = options.find_aborting_option() else { return bind_result(run) };

        if options.timeout.is_none() {
            run = code!({
                let (__retry_result, #verdict #(#call)*) = #run;
                (#private::Ok(__retry_result), #verdict #(#call)*)
            });
        }
        if prelude.breaker.is_some() || options.cancel.is_some() {
            let breaker = (prelude.breaker.as_ref())
                .map_or(code!(#private::None), |breaker| code!(#private::Some(#breaker)));
            run = code!(match __retry_call.admit(#breaker) {
                #private::Ok(()) => #run,
                #private::Err(__retry_aborted) => (#private::Err(__retry_aborted), #refusal_verdict #(#call)*),
            });
        }
        let span = options
            .on_abort
            .as_ref()
            .map_or(mixed_site_span_at(aborting_option), mixed_site_span_at);
        let private = options.krate.private_path(span);
        let result = if let Some(convert) = options.on_abort.as_ref().map(expand_callable) {
            quote_spanned!(span=> #private::flatten_aborted_with(&mut __retry_call, __retry_result, #convert))
        } else {
            quote_spanned!(span=> #private::flatten_aborted(&mut __retry_call, __retry_result))
        };
        let run = bind_result(run);
        code!(#run let __retry_result = #result;)
    }

    /// Evaluates to the attempt's output and the call.
    fn expand_single_run(&self, prelude: &mut Prelude) -> TokenStream {
        let (get_config, body) = (prelude.get_attempt_config.clone(), self.expand_body(None));
        if self.mode == Mode::Blocking {
            return code!((__retry_call.track_blocking_attempt(#get_config, || #body),));
        }
        let attempt = self.expand_timeout(code!(async #body), prelude);
        code!(__retry_call.track_attempt(#get_config, #attempt).await)
    }

    /// Evaluates to the deciding attempt's output, its verdict, and the call.
    fn expand_hedged_run(&self, delay: &Time, prelude: &mut Prelude) -> TokenStream {
        let (options, private) = (self.options, self.private_path());
        let binding =
            options.attempt.as_ref().map(|name| code!(let #name = __retry_attempt.into_inner();));
        let body = self.expand_body(binding.as_ref());
        let mut attempt = self.expand_timeout(code!(async #body), prelude);
        if options.attempt.is_some() {
            let value = expand_attempt_value(prelude, &code!(__retry_id));
            attempt = code!({ let __retry_attempt = #private::Moved(#value); #attempt });
        }
        let verdict = self.expand_verdict(&quote_spanned!(self.get_error_span()=> __retry_result));
        let mut classify = code!(|__retry_result| #verdict);
        if options.timeout.is_some() {
            classify = code!(|__retry_result| #private::classify_timed(__retry_result, #classify));
        }
        let get_delay =
            expand_time_getter(options, delay, &code!(__retry_hedge), &mut prelude.statements);
        // Bound first, so that a mutable borrow is one error about the closure's kind.
        let start_attempt =
            code!({ let __retry_start = |__retry_id| #attempt; #private::Moved(__retry_start) }.0);
        let (config, start_timer) = (&prelude.config, self.expand_timer());
        code! {
            __retry_call
                .hedge_attempt(#config, #start_attempt, || #private::start_hedge_timer(#get_delay, #start_timer), #classify)
                .await
        }
    }

    /// `attempt` under the timeout, if there is one.
    fn expand_timeout(&self, attempt: TokenStream, prelude: &mut Prelude) -> TokenStream {
        let Some(timeout) = &self.options.timeout else { return attempt };
        let (private, start_timer) = (self.private_path(), self.expand_timer());
        let limit = expand_time_getter(
            self.options,
            timeout,
            &code!(__retry_timeout),
            &mut prelude.statements,
        );
        let config = &prelude.config;
        code!({
            let __retry_budget_end = #config.get_budget_end();
            #private::with_timeout(#limit, __retry_budget_end, #start_timer, #attempt)
        })
    }

    /// A function from a `Duration` to an optional timer.
    fn expand_timer(&self) -> TokenStream {
        let private = self.private_path();
        self.options.sleep.as_ref().map_or(code!(#private::start_timer), |sleep| {
            code!(|__retry_limit| #private::Some(#private::IntoFuture::into_future((#sleep)(__retry_limit))))
        })
    }

    /// The user's block, opened with `binding` and the arguments' clones.
    fn expand_body(&self, binding: Option<&TokenStream>) -> TokenStream {
        let private = self.private_path();
        // Never taken. It gives `?` and coercions their expected type.
        // Under a preamble it also keeps `unused_braces` off a one-line body.
        let preamble = &self.arguments.preamble;
        let preamble = code!(#binding #preamble);
        let inferred =
            || (!preamble.is_empty()).then(|| parse_quote_spanned!(Span::mixed_site()=> _));
        let typed_return = self.result.clone().or_else(inferred).map(|mut result| {
            EraseImplTrait.visit_type_mut(&mut result);
            code!(if let #private::Some(__retry_result) = #private::None::<#result> { return __retry_result; })
        });
        // It goes after the leading items, or clippy would find them after a statement.
        let is_item = |statement: &&Stmt| matches!(statement, Stmt::Item(item) if !matches!(item, Item::Macro(_)));
        let statements = &self.body.stmts;
        let (items, rest) = statements.split_at(statements.iter().take_while(is_item).count());
        let body = self.wrap_in_braces(&code!(#(#items)* #typed_return #(#rest)*));

        // Arguments outlive the temporaries of a function's last expression. Before edition 2024
        // a block's variables do not, so the copies get a block of this crate's edition.
        if preamble.is_empty() { body } else { self.wrap_in_braces(&code!({ #preamble #body })) }
    }

    /// In the user's own braces, without which coverage tools would not count the lines.
    fn wrap_in_braces(&self, contents: &TokenStream) -> TokenStream {
        let mut block = TokenStream::new();
        self.body.brace_token.surround(&mut block, |block| contents.to_tokens(block));
        block
    }
}

/// The `Attempt` with the given `id`.
fn expand_attempt_value(prelude: &Prelude, id: &TokenStream) -> TokenStream {
    let config = &prelude.config;
    code!(__retry_shared.get_attempt(#id, #config.get_budget_end()))
}

/// `impl Trait` cannot be written inside a body, but `_` infers the same type.
struct EraseImplTrait;

impl VisitMut for EraseImplTrait {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(_) => *ty = parse_quote_spanned!(Span::mixed_site()=> _),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}

//! What runs once a call, before the first attempt.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::Expr;

use super::expression::expand_reference;
use super::input::Loop;
use super::policy::{NumberConversion, expand_policy_builder, is_constant};
use crate::retry::mode::Mode;
use crate::retry::options::{Idempotent, POLICY_OPTIONS, Throttle};
use crate::syntax::{code, mixed_site_span_at, strip_parentheses};

/// What the options need once a call, and how later lines refer to it.
pub struct Prelude {
    pub statements: TokenStream,
    pub name: TokenStream,
    pub config: TokenStream,
    /// A closure for the part of `config` that borrows nothing, which an attempt can hold.
    pub get_attempt_config: TokenStream,
    pub breaker: Option<TokenStream>,
}

impl Loop<'_> {
    pub(super) fn expand_prelude(&self) -> Prelude {
        let (options, private) = (self.options, self.private_path());
        let name = options.name.as_ref().map_or(self.name.clone(), ToTokens::to_token_stream);
        let timer = if self.mode == Mode::Async && options.sleep.is_none() {
            code!(BuiltIn)
        } else {
            code!(Supplied)
        };
        let is_constant = is_constant(options);
        let builder = expand_policy_builder(options, NumberConversion::Clamped);
        let site_policy = if is_constant {
            code!(#builder.__build_const())
        } else {
            code!(#private::Policy::DEFAULT)
        };
        let mut statements = code! {
            static __RETRY_SITE: #private::Site =
                #private::Site::new(#name, #site_policy, #private::Timer::#timer);
        };
        let mut config = code!(#private::CallConfig::new(&__RETRY_SITE));
        match &options.idempotent {
            None | Some(Idempotent::Literal(false)) => {}
            Some(Idempotent::Literal(true)) => config.extend(code!(.with_idempotent(true))),
            Some(Idempotent::Expr(expr)) => {
                statements.extend(code!(let __retry_idempotent: #private::bool = #expr;));
                config.extend(code!(.with_idempotent(__retry_idempotent)));
            }
        }
        match options.throttle {
            Throttle::Off => config.extend(code!(.with_throttle(#private::Throttling::Off))),
            Throttle::Shared(_) => {}
            Throttle::On => {
                statements.extend(code!(let __retry_instance = || ();));
                let throttle = code!(#private::Throttling::for_instance(__retry_instance));
                config.extend(code!(.with_throttle(#throttle)));
            }
        }
        let mut get_attempt_config = code!(move || #config);

        let mut policy = code!(__RETRY_SITE.policy);
        if !is_constant {
            policy = code!(__retry_policy);
            let has_override =
                options.keys.iter().any(|key| POLICY_OPTIONS.iter().any(|name| key == name));
            let build =
                if has_override { code!(__build_lenient) } else { code!(__build_unchanged) };
            statements.extend(code!(let #policy = #builder.#build();));
            config.extend(code!(.with_policy(&#policy)));
        }
        if options.budget.is_some() || options.policy.is_some() {
            statements.extend(code!(let __retry_start_time = #private::read_start_time(&#policy);));
            config.extend(code!(.with_start_time(__retry_start_time)));
        }
        if let Throttle::Shared(expr) = &options.throttle {
            let throttle = expand_shared_reference(expr, &code!(__retry_throttle), &mut statements);
            config.extend(code!(.with_throttle(#private::Throttling::Shared(#throttle))));
        }
        let breaker = options
            .breaker
            .as_ref()
            .map(|expr| expand_shared_reference(expr, &code!(__retry_breaker), &mut statements));
        if let Some(breaker) = &breaker {
            config.extend(code!(.with_breaker(#breaker)));
            statements
                .extend(code!(let __retry_drop_log = #private::Breaker::__get_drop_log(#breaker);));
            get_attempt_config.extend(code!(.with_drop_log(__retry_drop_log)));
        }
        statements.extend(options.delays.iter().map(|delays| self.expand_schedule(delays)));
        Prelude { statements, name, config, get_attempt_config, breaker }
    }

    /// Binds `__retry_schedule`.
    fn expand_schedule(&self, delays: &Expr) -> TokenStream {
        let span = mixed_site_span_at(delays);
        let (private, delays) = (self.options.krate.private_path(span), strip_parentheses(delays));
        let mut schedule = quote_spanned!(span=> #private::IntoIterator::into_iter(#delays));
        // Only a body that has the `Attempt` can mark progress.
        if self.options.attempt.is_some() {
            schedule = code!(#private::ReplaySchedule::new(#schedule));
        }
        code!(let mut __retry_schedule = #schedule;)
    }
}

/// A reference to a throttle or a breaker. A place is named again at each use, so that it can be a
/// field of `&mut self`; anything else is evaluated once, into `local`.
fn expand_shared_reference(
    expr: &Expr,
    local: &TokenStream,
    statements: &mut TokenStream,
) -> TokenStream {
    fn is_place(expr: &Expr) -> bool {
        match strip_parentheses(expr) {
            Expr::Path(_) => true,
            Expr::Field(field) => is_place(&field.base),
            Expr::Index(index) => is_place(&index.expr),
            Expr::Reference(reference) => is_place(&reference.expr),
            Expr::Unary(unary) => is_place(&unary.expr),
            _ => false,
        }
    }
    if is_place(expr) {
        return expand_reference(expr);
    }
    statements.extend(code!(let #local = #expr;));
    code!(&#local)
}

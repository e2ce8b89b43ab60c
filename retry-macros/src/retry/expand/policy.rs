//! The `Policy` that the options describe.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::Ident;

use super::expression::expand_reference;
use crate::retry::number::Number;
use crate::retry::options::{Jitter, Options};
use crate::retry::time::{Time, TimeValue};
use crate::syntax::{code, mixed_site_span_at, strip_parentheses};

/// `policy!(..)`.
pub fn expand_constant_policy(options: &Options) -> TokenStream {
    let builder = expand_policy_builder(options, NumberConversion::Exact);
    code!(const { #builder.__build_const() })
}

/// How to convert a number that is not a literal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NumberConversion {
    /// It may have any integer type.
    Clamped,
    /// It is passed as it is, since a constant cannot call a trait.
    Exact,
}

pub fn is_constant(options: &Options) -> bool {
    fn is_literal<T>(number: Option<&Number<T>>) -> bool {
        number.is_none_or(|number| number.literal.is_some())
    }
    options.policy.is_none()
        && !matches!(options.jitter, Some(Jitter::Expr(_)))
        && is_literal(options.max.as_ref())
        && is_literal(options.factor.as_ref())
        && get_policy_times(options).all(|time| time.get_literal().is_some())
}

fn get_policy_times(options: &Options) -> impl Iterator<Item = &Time> {
    [&options.base, &options.max_delay, &options.budget].into_iter().flatten()
}

pub fn expand_policy_builder(options: &Options, conversion: NumberConversion) -> TokenStream {
    let private = options.krate.private_path(Span::mixed_site());
    let mut builder = match options.policy.as_ref().map(expand_reference) {
        Some(policy) => code!(#private::Policy::to_builder(#policy)),
        None if options.delays.is_some() => code!(#private::DELAYS_POLICY.to_builder()),
        None => code!(#private::Policy::builder()),
    };
    let jitter = |jitter: &Jitter| match jitter {
        Jitter::Named(variant) => code!(#private::Jitter::#variant),
        Jitter::Expr(expr) => strip_parentheses(expr).to_token_stream(),
    };
    let settings = [
        ("max", options.max.as_ref().map(|max| expand_number(options, max, "count", conversion))),
        ("forever", options.forever.then(TokenStream::new)),
        (
            "factor",
            options
                .factor
                .as_ref()
                .map(|factor| expand_number(options, factor, "factor", conversion)),
        ),
        ("jitter", options.jitter.as_ref().map(jitter)),
    ];
    for (setter, value) in settings {
        let setter = Ident::new(setter, Span::mixed_site());
        builder.extend(value.map(|value| code!(.#setter(#value))));
    }
    for time in get_policy_times(options) {
        let setter = Ident::new(&time.key.to_string(), Span::mixed_site());
        let value = expand_time_value(options, time, conversion);
        builder.extend(code!(.#setter(#value)));
    }
    builder
}

/// A closure that returns `time` as a `Duration`. It has no size if `time` is a literal, and
/// otherwise captures `local`, which is added to `statements`.
pub fn expand_time_getter(
    options: &Options,
    time: &Time,
    local: &TokenStream,
    statements: &mut TokenStream,
) -> TokenStream {
    let private = options.krate.private_path(Span::mixed_site());
    let mut value = expand_time_value(options, time, NumberConversion::Clamped);
    if time.get_literal().is_none() {
        statements.extend(code!(let #local = #value;));
        value = local.clone();
    }
    match time.value {
        TimeValue::Millis(_) => code!(move || #private::Duration::from_millis(#value)),
        TimeValue::Duration(_) => code!(move || #value),
    }
}

/// A `u64` or a `Duration`, according to the form of `time`.
fn expand_time_value(options: &Options, time: &Time, conversion: NumberConversion) -> TokenStream {
    match &time.value {
        TimeValue::Millis(number) => expand_number(options, number, "millis", conversion),
        TimeValue::Duration(number)
            if number.literal.is_some() || conversion == NumberConversion::Exact =>
        {
            strip_parentheses(&number.expr).to_token_stream()
        }
        TimeValue::Duration(number) => {
            let span = mixed_site_span_at(number);
            let (private, value) =
                (options.krate.private_path(span), expand_reference(&number.expr));
            quote_spanned!(span=> #private::DurationValue::to_duration(#value))
        }
    }
}

/// The value of `number`, through the function `convert` if it needs one.
fn expand_number<T: ToTokens>(
    options: &Options,
    number: &Number<T>,
    convert: &str,
    conversion: NumberConversion,
) -> TokenStream {
    match &number.literal {
        Some(literal) => literal.to_token_stream(),
        None if conversion == NumberConversion::Exact => number.to_token_stream(),
        None => {
            let span = mixed_site_span_at(number);
            let (private, convert) = (options.krate.private_path(span), Ident::new(convert, span));
            let value = expand_reference(&number.expr);
            quote_spanned!(span=> #private::#convert(#value))
        }
    }
}

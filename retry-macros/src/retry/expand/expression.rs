//! Adapts an option's expression for use in the loop.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::Expr;

use crate::syntax::{mixed_site_span_at, strip_parentheses};

pub fn expand_reference(expr: &Expr) -> TokenStream {
    quote_spanned!(mixed_site_span_at(expr)=> &(#expr))
}

/// A function of one argument that can be passed on every attempt, even if `expr` is not `Copy`.
pub fn expand_callable(expr: &Expr) -> TokenStream {
    if matches!(strip_parentheses(expr), Expr::Closure(_)) {
        return expr.to_token_stream();
    }
    quote_spanned!(mixed_site_span_at(expr)=> |__retry_input| (#expr)(__retry_input))
}

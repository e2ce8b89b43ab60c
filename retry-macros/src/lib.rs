//! The macros of `retry-core`. Depend on that crate: it re-exports them, has their examples, and
//! holds the manual in `retry_core::guide`.

mod crate_path;
mod derive;
mod errors;
mod guide;
mod option_list;
mod retry;
mod rewrite;
mod syntax;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn retry(options: TokenStream, item: TokenStream) -> TokenStream {
    retry::attribute(options.into(), item.into()).into()
}

#[proc_macro]
pub fn retry_block(input: TokenStream) -> TokenStream {
    retry::block(input.into()).into()
}

#[proc_macro]
pub fn policy(input: TokenStream) -> TokenStream {
    retry::policy(input.into()).into()
}

#[proc_macro_derive(Transient, attributes(transient, permanent))]
pub fn derive_transient(item: TokenStream) -> TokenStream {
    derive::transient(item.into()).into()
}

/// Renders the manual in `retry-core` and `retry-aws`. Not public API.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn include_guide(_: TokenStream, item: TokenStream) -> TokenStream {
    guide::include_pages(item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

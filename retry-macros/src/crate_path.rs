//! Where generated code finds retry-core.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::parse::{Parse, ParseStream};
use syn::{LitStr, Path, Result};

/// The value of a `crate` option, with or without quotes.
#[derive(Default)]
pub struct CratePath(Option<Path>);

impl CratePath {
    /// The path of the `__private` module. An error about an item in it points at `span`.
    pub fn private_path(&self, span: Span) -> TokenStream {
        if let Some(path) = &self.0 {
            quote_spanned!(span=> #path::__private)
        } else {
            quote_spanned!(span=> ::retry_core::__private)
        }
    }
}

impl Parse for CratePath {
    fn parse(input: ParseStream) -> Result<Self> {
        let path = match input.parse::<Option<LitStr>>()? {
            Some(quoted) => quoted.parse_with(Path::parse_mod_style),
            None => input.call(Path::parse_mod_style),
        };
        path.map(Some).map(Self)
    }
}

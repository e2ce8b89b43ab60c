//! `#[derive(Transient)]`: parse the annotations, resolve each variant, expand.

mod annotation;
mod expand;
mod model;

use proc_macro2::TokenStream;
use syn::DeriveInput;

pub fn transient(item: TokenStream) -> TokenStream {
    match syn::parse2::<DeriveInput>(item) {
        Ok(input) => match model::Model::new(&input) {
            Ok(model) => expand::expand_impl(&input, &model),
            Err(error) => expand::expand_stub_impl(&input, error),
        },
        Err(error) => error.into_compile_error(),
    }
}

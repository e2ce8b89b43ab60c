//! `#[retry]`, `retry_block!` and `policy!`: parse, check, expand.

mod arguments;
mod block;
mod check;
mod expand;
mod function;
mod mode;
mod number;
mod options;
mod time;
mod usage;
mod variable;
mod wrappers;

use proc_macro2::TokenStream;
use syn::Error;

use self::options::Options;

pub fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    function::expand(options.clone(), item.clone()).unwrap_or_else(|error| {
        // The function stays, so that its callers and the editor see one error and no more.
        let mut output = error.into_compile_error();
        output.extend(function::expand_without_retry(options, item));
        output
    })
}

pub fn block(input: TokenStream) -> TokenStream {
    block::expand(input).unwrap_or_else(Error::into_compile_error)
}

pub fn policy(input: TokenStream) -> TokenStream {
    let expand = |options: Options| {
        check::check_constant_policy(&options)?;
        Ok(expand::expand_constant_policy(&options))
    };
    syn::parse2(input).and_then(expand).unwrap_or_else(Error::into_compile_error)
}

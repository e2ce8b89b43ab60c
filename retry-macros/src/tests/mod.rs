//! Tests of the stages on plain tokens. What the output does is tested in the root package.

mod annotations;
mod checks;
mod fuzz;
mod moves;
mod numbers;
mod options;
mod probes;
mod shapes;

use proc_macro2::TokenStream;

fn tokens(text: &str) -> TokenStream {
    text.parse().unwrap()
}

fn is_error(output: &TokenStream) -> bool {
    crate::syntax::find_ident(output, "compile_error").is_some()
}

/// Whether `text` is in the output, spaces aside.
fn has(output: &TokenStream, text: &str) -> bool {
    output.to_string().replace(' ', "").contains(&text.replace(' ', ""))
}

#[track_caller]
fn assert_rejected(input: &str, output: &TokenStream, message: &str) {
    assert!(is_error(output) && has(output, message), "`{input}` gives {output}");
}

#[track_caller]
fn assert_expands(input: &str, output: &TokenStream, code: &str) {
    assert!(!is_error(output) && has(output, code), "`{input}` gives {output}");
}

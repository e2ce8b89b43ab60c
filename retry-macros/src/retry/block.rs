//! `retry_block!(OPTIONS, async { .. })`, and its blocking form `{ .. }`. Either can be written as a
//! closure, to state the result type.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::VisitMut;
use syn::{Block, Error, Expr, Result, ReturnType, Stmt, Token, parse_quote, token};

use super::arguments::{self, OuterVariables};
use super::check;
use super::expand::Loop;
use super::mode::Mode;
use super::options::Options;
use crate::rewrite::Ungroup;
use crate::syntax::strip_parentheses;

const NO_BLOCK_MESSAGE: &str =
    "`retry_block!` ends with the code to retry: `async { .. }`, or `{ .. }` if it blocks";

pub fn expand(input: TokenStream) -> Result<TokenStream> {
    let (options, mut code) = parse.parse2(input)?;
    Ungroup.visit_expr_mut(&mut code);
    let (mode, capture, result, mut body) = match strip_parentheses(&code).clone() {
        Expr::Async(future) => (Mode::Async, future.capture, None, future.block),
        Expr::Block(block) => (Mode::Blocking, None, None, block.block),
        Expr::Closure(closure) if closure.inputs.is_empty() => {
            let result = match closure.output {
                ReturnType::Type(_, ty) => Some(*ty),
                ReturnType::Default => None,
            };
            let mut body = into_block(*closure.body);
            let is_async = closure.asyncness.is_some() || await_trailing_future(&mut body);
            (if is_async { Mode::Async } else { Mode::Blocking }, closure.capture, result, body)
        }
        other => return Err(Error::new_spanned(other, NO_BLOCK_MESSAGE)),
    };
    check::check_call(&options, mode)?;
    let arguments = arguments::prepare(&options, mode, OuterVariables::Unknown, &mut body)?;

    let private = options.krate.private_path(Span::mixed_site());
    let name = quote!(#private::concat!(#private::module_path!(), ":", #private::line!()));
    let retried = Loop { options: &options, mode, name, result, arguments, body }.expand();
    Ok(match mode {
        Mode::Async => quote_spanned!(Span::mixed_site()=> async #capture { #retried }),
        // A `?` in a hook ends the block, as it does an async one, and not the function around it.
        Mode::Blocking if options.hooks().next().is_some() => {
            quote_spanned!(Span::mixed_site()=> #private::run(|| { #retried }))
        }
        Mode::Blocking => quote_spanned!(Span::mixed_site()=> { #retried }),
    })
}

fn parse(input: ParseStream) -> Result<(Options, Expr)> {
    let options = Options::parse_until(input, is_code)?;
    if input.is_empty() {
        return Err(Error::new(Span::call_site(), NO_BLOCK_MESSAGE));
    }
    let code = input.parse()?;
    input.parse::<Option<Token![,]>>()?;
    if input.is_empty() {
        Ok((options, code))
    } else {
        Err(input.error("options go before the code; move this"))
    }
}

/// Whether what follows is code, even of a form that cannot be retried, and so not an option.
fn is_code(input: ParseStream) -> bool {
    if input.peek(Token![async]) || input.peek(Token![move]) {
        return true;
    }
    match input.cursor().ident() {
        Some((word, _)) if input.peek2(token::Paren) => word != "on" && word != "keep",
        Some(_) => input.peek2(Token![::]) || input.peek2(Token![.]),
        None => input.peek(Token![|]) || input.peek(token::Brace),
    }
}

/// Awaits the `async` block that ends `body`, as in `|| async { .. }`. Returns whether there is one.
fn await_trailing_future(body: &mut Block) -> bool {
    let Some(Stmt::Expr(future @ Expr::Async(_), None)) = body.stmts.last_mut() else {
        return false;
    };
    *future = parse_quote!(#future.await);
    true
}

fn into_block(expr: Expr) -> Block {
    match expr {
        Expr::Block(block) => block.block,
        other => {
            Block { brace_token: token::Brace::default(), stmts: vec![Stmt::Expr(other, None)] }
        }
    }
}

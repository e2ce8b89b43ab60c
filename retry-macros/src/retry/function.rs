//! Finds the code to retry in a function, and puts the loop in its place.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{
    Attribute, Block, Error, Expr, ExprAsync, GenericArgument, Ident, ItemFn, PathArguments,
    Result, ReturnType, Stmt, TraitItemFn, Type, TypeParamBound, parse_quote,
};

use super::arguments::{self, OuterVariables};
use super::expand::Loop;
use super::mode::Mode;
use super::options::{Options, find_attempt_name};
use super::{check, variable, wrappers};
use crate::errors::error_if_present;
use crate::rewrite::Ungroup;
use crate::syntax::{
    find_ident, get_last_segment, get_last_type_argument, is_primitive, strip_type_parentheses,
};

const NOT_A_RESULT_MESSAGE: &str =
    "only a function that returns a `Result` can be retried; return `Result<T, E>`";
const NO_ASYNC_BLOCK_MESSAGE: &str = "a future can be retried only if the function ends in `async move { .. }` or `Box::pin(async move { .. })`; write one, or make this an `async fn`";

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let mut function = match syn::parse2::<ItemFn>(item.clone()) {
        Ok(function) => function,
        Err(error) => return expand_unparsed_item(item, &error),
    };
    Ungroup.visit_item_fn_mut(&mut function);
    let mut options: Options = syn::parse2(options)?;
    let ItemFn { attrs, sig, block, .. } = &mut function;
    error_if_present(
        attrs.iter().find(|attr| is_retry_attribute(attr)),
        "this function already has `#[retry]`; put all the options in one",
    )?;
    error_if_present(
        sig.constness,
        "a `const fn` cannot wait, so it cannot be retried; remove `const`",
    )?;
    let ReturnType::Type(_, output) = &sig.output else {
        return Err(Error::new(sig.ident.span(), NOT_A_RESULT_MESSAGE));
    };

    // Of a function that ends in an async block, only that block is retried.
    let (mode, result, before, block) = if sig.asyncness.is_some() {
        (Mode::Async, Some((**output).clone()), &mut [][..], &mut **block)
    } else if block.stmts.last_mut().and_then(find_returned_future).is_some() {
        let (last, before) = block.stmts.split_last_mut().expect("it has a last statement");
        let future = find_returned_future(last).expect("it ends in a future");
        // The loop only borrows what the body used to move in.
        future.capture.get_or_insert_default();
        (Mode::Async, find_future_output(output), before, &mut future.block)
    } else {
        error_if_present(find_future_output(output).and(Some(output)), NO_ASYNC_BLOCK_MESSAGE)?;
        (Mode::Blocking, Some((**output).clone()), &mut [][..], &mut **block)
    };
    error_if_present(result.as_ref().filter(|ty| is_known_non_result(ty)), NOT_A_RESULT_MESSAGE)?;
    check::check_call(&options, mode)?;

    let mut body =
        Block { brace_token: block.brace_token, stmts: std::mem::take(&mut block.stmts) };
    block.stmts = wrappers::split_wrapper_preamble(&mut body, &mut options);
    let variables =
        variable::collect_variables(&mut sig.inputs, before.iter_mut().chain(&mut block.stmts));
    let arguments =
        arguments::prepare(&options, mode, OuterVariables::Known(variables), &mut body)?;

    block.stmts.push(Stmt::Expr(Expr::Verbatim(arguments.probes.clone()), None));

    let name = sig.ident.unraw().to_string().into_token_stream();
    let retried = Loop { options: &options, mode, name, result, arguments, body };
    block.stmts.push(Stmt::Expr(Expr::Verbatim(retried.expand()), None));
    Ok(function.into_token_stream())
}

/// Returns the item without retries, to emit together with an error.
pub fn expand_without_retry(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut function) = syn::parse2::<ItemFn>(item.clone()) else { return item };
    function.attrs.retain(|attr| !is_retry_attribute(attr));
    let is_free = |name: &Ident| find_ident(&function.sig.inputs, &name.to_string()).is_none();
    if let Some(name) = find_attempt_name(options).filter(is_free) {
        function
            .block
            .stmts
            .insert(0, parse_quote!(let #name: ::retry_core::Attempt<'_> = (|| loop {})();));
    }
    function.into_token_stream()
}

/// What to emit for an item that is not a whole function.
fn expand_unparsed_item(item: TokenStream, error: &Error) -> Result<TokenStream> {
    if let Ok(method) = syn::parse2::<TraitItemFn>(item.clone()) {
        let message =
            "a method with no body has nothing to retry; put `#[retry]` on each implementation";
        return Err(Error::new(method.sig.ident.span(), message));
    }
    let mut tokens: Vec<_> = item.into_iter().collect();
    let is_function = tokens.iter().any(|token| token.to_string() == "fn");
    match tokens.last_mut() {
        // The compiler reports a syntax error itself, and then evaluates no constant in that body.
        // Should it accept the body, this keeps the function from building without retries.
        Some(TokenTree::Group(body)) if is_function && body.delimiter() == Delimiter::Brace => {
            let (message, statements) =
                (format!("`#[retry]` cannot parse this: {error}"), body.stream());
            let guard =
                quote_spanned!(error.span()=> const { ::core::assert!(false, "{}", #message) };);
            *body = Group::new(Delimiter::Brace, quote!(#guard #statements));
            Ok(tokens.into_iter().collect())
        }
        _ => Err(Error::new(
            Span::call_site(),
            "`#[retry]` goes on a function; for a part of one, use `retry_block!`",
        )),
    }
}

fn is_retry_attribute(attr: &Attribute) -> bool {
    attr.path().segments.last().is_some_and(|segment| segment.ident == "retry")
}

/// An alias may hide a `Result`, so other types are left to the compiler.
fn is_known_non_result(ty: &Type) -> bool {
    let is_known = |segment: &syn::PathSegment| {
        ["Option", "String", "Vec"].iter().any(|name| segment.ident == name)
    };
    match strip_type_parentheses(ty) {
        Type::Path(_) => is_primitive(ty) || get_last_segment(ty).is_some_and(is_known),
        Type::Macro(_) | Type::Verbatim(_) => false,
        _ => true,
    }
}

/// The block in `async { .. }`, `Box::pin(async { .. })` or `async { .. }.boxed()`.
fn find_returned_future(last: &mut Stmt) -> Option<&mut ExprAsync> {
    let Stmt::Expr(tail, None) = last else { return None };
    let future = match tail {
        Expr::Async(future) => return Some(future),
        Expr::Call(call) => find_ident(&call.func, "pin").and(call.args.first_mut())?,
        Expr::MethodCall(call) if call.method == "boxed" || call.method == "boxed_local" => {
            &mut *call.receiver
        }
        _ => return None,
    };
    if let Expr::Async(future) = future { Some(future) } else { None }
}

/// `R` in `impl Future<Output = R>`, `Pin<Box<dyn Future<Output = R>>>` or `BoxFuture<'_, R>`.
fn find_future_output(future: &Type) -> Option<Type> {
    let bounds = match strip_type_parentheses(future) {
        Type::ImplTrait(opaque) => &opaque.bounds,
        Type::TraitObject(object) => &object.bounds,
        _ => {
            let inner = get_last_type_argument(future)?;
            return match get_last_segment(future)?.ident.to_string().as_str() {
                "Pin" | "Box" => find_future_output(inner),
                "BoxFuture" | "LocalBoxFuture" => Some(inner.clone()),
                _ => None,
            };
        }
    };
    bounds.iter().find_map(|bound| {
        let TypeParamBound::Trait(bound) = bound else { return None };
        let PathArguments::AngleBracketed(arguments) = &bound.path.segments.last()?.arguments
        else {
            return None;
        };
        match arguments.args.first()? {
            GenericArgument::AssocType(assoc) if assoc.ident == "Output" => Some(assoc.ty.clone()),
            _ => None,
        }
    })
}

//! Queries on syntax trees and token streams.

use proc_macro2::{Span, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Expr, GenericArgument, Ident, Pat, PatIdent, PathArguments, PathSegment, Token, Type};

/// `quote!` with hygienic locals.
macro_rules! code {
    ($($tokens:tt)*) => { quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*) };
}

pub(crate) use code;

/// A span for generated code whose errors are reported at `tokens`, while lints and name resolution
/// still treat it as the macro's own.
pub fn mixed_site_span_at(tokens: &impl Spanned) -> Span {
    Span::mixed_site().located_at(tokens.span())
}

/// `expr` without parentheses, or the invisible ones around a `macro_rules!` argument.
pub fn strip_parentheses(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => strip_parentheses(&group.expr),
        Expr::Paren(paren) => strip_parentheses(&paren.expr),
        _ => expr,
    }
}

/// [`strip_parentheses`] for a type.
pub fn strip_type_parentheses(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => strip_type_parentheses(&group.elem),
        Type::Paren(paren) => strip_type_parentheses(&paren.elem),
        _ => ty,
    }
}

/// The name, if `expr` is a single identifier.
pub fn as_variable(expr: &Expr) -> Option<&Ident> {
    match strip_parentheses(expr) {
        Expr::Path(path) => path.path.get_ident(),
        _ => None,
    }
}

/// Whether `expr` is a field, an element or a dereference, which as a value is a move or a copy.
pub fn is_projection(expr: &Expr) -> bool {
    match strip_parentheses(expr) {
        Expr::Unary(unary) => matches!(unary.op, syn::UnOp::Deref(_)),
        other => matches!(other, Expr::Field(_) | Expr::Index(_)),
    }
}

/// `Vec<u8>` in `std::vec::Vec<u8>`.
pub fn get_last_segment(ty: &Type) -> Option<&PathSegment> {
    match strip_type_parentheses(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

/// The last of the type's arguments that is a type: `E` in `Result<T, E>`.
pub fn get_last_type_argument(ty: &Type) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = &get_last_segment(ty)?.arguments else {
        return None;
    };
    arguments.args.iter().rev().find_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}

pub fn is_primitive(ty: &Type) -> bool {
    const NAMES: [&str; 16] = [
        "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16",
        "u32", "u64", "u128", "usize",
    ];
    get_last_segment(ty).is_some_and(|segment| NAMES.contains(&segment.ident.to_string().as_str()))
}

/// The first identifier in `tokens`, at any depth, that equals `name`.
pub fn find_ident(tokens: &impl ToTokens, name: &str) -> Option<Ident> {
    tokens.to_token_stream().into_iter().find_map(|token| match token {
        TokenTree::Ident(ident) if ident == name => Some(ident),
        TokenTree::Group(group) => find_ident(&group.stream(), name),
        _ => None,
    })
}

/// [`find_ident`], skipping fields, methods and the later segments of paths.
pub fn find_variable(tokens: &impl ToTokens, name: &str) -> Option<Ident> {
    let mut punctuation = String::new();
    tokens.to_token_stream().into_iter().find_map(|token| {
        if let TokenTree::Punct(punct) = &token {
            punctuation.push(punct.as_char());
            return None;
        }
        let before = std::mem::take(&mut punctuation);
        let is_member = before.ends_with("::") || before.ends_with('.') && !before.ends_with("..");
        match token {
            TokenTree::Ident(ident) if ident == name && !is_member => Some(ident),
            TokenTree::Group(group) => find_variable(&group.stream(), name),
            _ => None,
        }
    })
}

/// A name that a pattern binds.
pub struct Binding<'a> {
    pub name: &'a Ident,
    pub is_ref: bool,
    pub mutability: &'a mut Option<Token![mut]>,
}

pub fn collect_bindings(pattern: &mut Pat) -> Vec<Binding<'_>> {
    match pattern {
        Pat::Ident(PatIdent { ident, by_ref, mutability, subpat, .. }) => {
            // `None` and constants parse as bindings.
            let is_binding = mutability.is_some() || !is_constant(ident);
            let own = Binding { name: ident, is_ref: by_ref.is_some(), mutability };
            let inner = subpat.iter_mut().flat_map(|(_, inner)| collect_bindings(inner));
            is_binding.then_some(own).into_iter().chain(inner).collect()
        }
        Pat::Guard(guarded) => collect_bindings(&mut guarded.pat),
        Pat::Paren(paren) => collect_bindings(&mut paren.pat),
        Pat::Reference(reference) => collect_bindings(&mut reference.pat),
        Pat::Type(typed) => collect_bindings(&mut typed.pat),
        Pat::Or(or) => or.cases.iter_mut().flat_map(collect_bindings).collect(),
        Pat::Slice(slice) => slice.elems.iter_mut().flat_map(collect_bindings).collect(),
        Pat::Tuple(tuple) => tuple.elems.iter_mut().flat_map(collect_bindings).collect(),
        Pat::TupleStruct(tuple) => tuple.elems.iter_mut().flat_map(collect_bindings).collect(),
        Pat::Struct(named) => {
            named.fields.iter_mut().flat_map(|field| collect_bindings(&mut field.pat)).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether `name` is capitalized like a constant, a static or a variant.
pub fn is_constant(name: &Ident) -> bool {
    name.to_string().starts_with(char::is_uppercase)
}

/// A variable's name as the user wrote it: async-trait and `RenameSelf` both rename `self`.
pub fn get_source_name(name: &Ident) -> String {
    if name == "__self" || name == "__retry_self" { "self".to_owned() } else { name.to_string() }
}

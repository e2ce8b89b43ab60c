//! The value of a numeric option.

use std::fmt::Display;
use std::str::FromStr;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Error, Expr, Ident, Lit, Result, UnOp};

use crate::syntax::strip_parentheses;

pub struct Number<T> {
    /// The value, if it is written as a literal and so can be checked now.
    pub literal: Option<T>,
    pub expr: Expr,
}

impl<T> ToTokens for Number<T> {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.expr.to_tokens(tokens);
    }
}

pub trait Numeric: FromStr + Display {
    const MAX: Self;
    const IS_INTEGER: bool = true;
}

impl Numeric for u32 {
    const MAX: Self = Self::MAX;
}

impl Numeric for u64 {
    const MAX: Self = Self::MAX;
}

impl Numeric for f64 {
    const MAX: Self = Self::MAX;
    const IS_INTEGER: bool = false;
}

const TYPE_SUFFIXES: [&str; 15] = [
    "", "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize",
    "f32", "f64",
];

impl<T: Numeric> Number<T> {
    pub fn new(key: &Ident, expr: Expr) -> Result<Self> {
        let literal = match strip_parentheses(&expr) {
            Expr::Lit(literal) => Some(parse_literal(key, &literal.lit)),
            Expr::Unary(unary)
                if matches!(
                    (unary.op, strip_parentheses(&unary.expr)),
                    (UnOp::Neg(_), Expr::Lit(_))
                ) =>
            {
                Some(Err(format!("`{key}` cannot be negative")))
            }
            _ => None,
        };
        match literal.transpose() {
            Ok(literal) => Ok(Self { literal, expr }),
            Err(message) => Err(Error::new_spanned(expr, message)),
        }
    }
}

fn parse_literal<T: Numeric>(key: &Ident, literal: &Lit) -> std::result::Result<T, String> {
    let digits = match literal {
        Lit::Int(int) => int.base10_digits(),
        Lit::Float(float) => float.base10_digits(),
        Lit::Str(text) if text.value().trim().parse::<T>().is_ok() => {
            return Err(format!(
                "`{key}` takes a number, not a string; write `{key} = {}`",
                text.value().trim()
            ));
        }
        _ => return Err(format!("`{key}` takes a number")),
    };
    let suffix = literal.suffix();
    if !TYPE_SUFFIXES.contains(&suffix) {
        let scale = if matches!(suffix, "s" | "sec" | "secs") { 1000.0 } else { 1.0 };
        return Err(match (digits.parse::<f64>(), suffix) {
            (Ok(number), "ms" | "s" | "sec" | "secs" | "x") => {
                format!("`{key}` takes no unit; write `{key} = {}`", number * scale)
            }
            _ => format!("`{key}` takes a number with no unit suffix"),
        });
    }
    if T::IS_INTEGER && matches!(literal, Lit::Float(_)) {
        return Err(format!("`{key}` takes an integer"));
    }
    digits.parse().map_err(|_| format!("`{key}` is too large; the maximum is {}", T::MAX))
}

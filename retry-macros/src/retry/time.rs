//! The value of a time option, which has two forms: `NAME_ms = INTEGER` and `NAME = DURATION`.

use std::time::Duration;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Error, Expr, ExprCall, Ident, Lit, Result};

use super::number::Number;
use crate::syntax::strip_parentheses;

pub struct Time {
    /// The option's name as written, which is also the name of its setter.
    pub key: Ident,
    pub value: TimeValue,
}

pub enum TimeValue {
    Millis(Number<u64>),
    /// Its `literal` is set for a constructor with a literal, such as `Duration::from_secs(2)`.
    Duration(Number<Duration>),
}

impl Time {
    pub fn new(key: &Ident, expr: Expr) -> Result<Self> {
        let value = if is_millis_key(key) {
            TimeValue::Millis(Number::new(key, expr)?)
        } else {
            let literal = match strip_parentheses(&expr) {
                Expr::Lit(literal) => {
                    let message = format!(
                        "`{key}` takes a `Duration`; write `{key} = Duration::from_millis(..)`, or use `{key}_ms`"
                    );
                    return Err(Error::new_spanned(literal, message));
                }
                Expr::Call(call) => evaluate_constructor(call),
                _ => None,
            };
            TimeValue::Duration(Number { literal, expr })
        };
        Ok(Self { key: key.clone(), value })
    }

    /// The value, if it is known during expansion.
    pub fn get_literal(&self) -> Option<Duration> {
        match &self.value {
            TimeValue::Millis(number) => number.literal.map(Duration::from_millis),
            TimeValue::Duration(number) => number.literal,
        }
    }

    pub fn get_expr_mut(&mut self) -> &mut Expr {
        match &mut self.value {
            TimeValue::Millis(Number { expr, .. }) | TimeValue::Duration(Number { expr, .. }) => {
                expr
            }
        }
    }
}

impl ToTokens for Time {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match &self.value {
            TimeValue::Millis(number) => number.to_tokens(tokens),
            TimeValue::Duration(number) => number.to_tokens(tokens),
        }
    }
}

pub fn is_millis_key(key: &Ident) -> bool {
    key.to_string().ends_with("_ms")
}

fn evaluate_constructor(call: &ExprCall) -> Option<Duration> {
    let (Expr::Path(function), Expr::Lit(argument)) = (&*call.func, call.args.first()?) else {
        return None;
    };
    let Lit::Int(count) = &argument.lit else { return None };
    let mut segments = function.path.segments.iter().rev().map(|segment| &segment.ident);
    let constructor = match segments.next()?.to_string().as_str() {
        "from_secs" => Duration::from_secs,
        "from_millis" => Duration::from_millis,
        "from_micros" => Duration::from_micros,
        "from_nanos" => Duration::from_nanos,
        _ => return None,
    };
    count
        .base10_parse()
        .ok()
        .filter(|_| segments.next().is_some_and(|ty| ty == "Duration"))
        .map(constructor)
}

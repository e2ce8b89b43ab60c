//! The grammar that both macros share: `flag, key = value, ..`.

use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::visit_mut::VisitMut;
use syn::{Error, Expr, Ident, Result, Token};

use crate::errors::error_if_present;
use crate::rewrite::Ungroup;

/// The names of the options that were given, in order.
#[derive(Default)]
pub struct Keys(Vec<Ident>);

impl Keys {
    pub fn get(&self, name: &str) -> Option<&Ident> {
        self.iter().find(|key| *key == name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Ident> {
        self.0.iter()
    }

    /// An error on the later of the two, if both are given.
    pub fn check_conflict(&self, first: &str, second: &str, problem: &str) -> Result<()> {
        match self.iter().filter(|key| *key == first || *key == second).nth(1) {
            Some(later) => {
                Err(Error::new(later.span(), format!("`{first}` and `{second}` {problem}")))
            }
            None => Ok(()),
        }
    }
}

/// Reads options until `is_end` or the end of the input. `option` reads what follows each name.
pub fn parse_options(
    input: ParseStream,
    is_end: fn(ParseStream) -> bool,
    mut option: impl FnMut(&Ident) -> Result<()>,
) -> Result<Keys> {
    let mut keys = Vec::new();
    while !input.is_empty() && !is_end(input) {
        let key = input
            .call(Ident::parse_any)
            .map_err(|error| Error::new(error.span(), "expected the name of an option"))?;
        if keys.contains(&key) {
            return Err(Error::new(key.span(), format!("`{key}` is specified twice; remove one")));
        }
        option(&key)?;
        keys.push(key);
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(Keys(keys))
}

/// Reads `= VALUE`.
pub fn parse_value<T: Parse>(key: &Ident, input: ParseStream, example: &str) -> Result<T> {
    if input.parse::<Token![=]>().is_err() || input.is_empty() || input.peek(Token![,]) {
        return Err(Error::new(
            key.span(),
            format!("`{key}` requires a value, as in `{key} = {example}`"),
        ));
    }
    input.parse()
}

/// Reads `= EXPR`.
pub fn parse_expr(key: &Ident, input: ParseStream, example: &str) -> Result<Expr> {
    let mut expr = parse_value(key, input, example)?;
    Ungroup.visit_expr_mut(&mut expr);
    Ok(expr)
}

/// Checks that no value follows.
pub fn parse_flag(key: &Ident, input: ParseStream) -> Result<()> {
    error_if_present(
        input.peek(Token![=]).then_some(key),
        &format!("`{key}` takes no value; remove the `=` and the value"),
    )
}

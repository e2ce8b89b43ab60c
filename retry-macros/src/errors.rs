//! Error constructors shared by all the macros.

use quote::ToTokens;
use syn::{Error, Ident, Result};

/// An error at `name` that suggests the closest of the `known` names, or else lists them all.
pub fn build_unknown_name_error(kind: &str, name: &Ident, known: &[&str]) -> Error {
    let lowercase = name.to_string().to_lowercase();
    let closest = known
        .iter()
        .map(|known| (strsim::osa_distance(&lowercase, known), known))
        .filter(|&(distance, known)| {
            distance <= lowercase.len().div_ceil(4) || known.starts_with(&lowercase)
        })
        .min();
    let suggestion = match closest {
        Some((_, known)) => format!("did you mean `{known}`?"),
        None => format!("expected one of `{}`", known.join("`, `")),
    };
    Error::new(name.span(), format!("unknown {kind} `{name}`; {suggestion}"))
}

/// Returns an error that spans `tokens`, if they are `Some`.
pub fn error_if_present(tokens: Option<impl ToTokens>, message: &str) -> Result<()> {
    tokens.map_or(Ok(()), |tokens| Err(Error::new_spanned(tokens, message)))
}

//! `#[transient(..)]` and `#[permanent]`, as written on a type, a variant or a field.

use syn::parse::ParseStream;
use syn::{Attribute, Error, Expr, Ident, Meta, Result};

use crate::crate_path::CratePath;
use crate::errors;
use crate::option_list::{self, Keys, parse_expr, parse_flag, parse_value};

const OPTIONS: [&str; 8] =
    ["rate_limited", "uncertain", "when", "after", "transparent", "with", "explicit", "crate"];

/// Pairs of options that each choose the class.
const CONFLICTS: [[&str; 2]; 6] = [
    ["rate_limited", "uncertain"],
    ["transparent", "with"],
    ["transparent", "rate_limited"],
    ["transparent", "uncertain"],
    ["with", "rate_limited"],
    ["with", "uncertain"],
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Permanent,
    Transient,
    RateLimited,
    Uncertain,
}

pub struct Annotation<'a> {
    pub attr: &'a Attribute,
    pub keys: Keys,
    pub class: Class,
    pub when: Option<Expr>,
    pub after: Option<Expr>,
    pub with: Option<Expr>,
    pub krate: CratePath,
}

impl<'a> Annotation<'a> {
    pub fn find(attrs: &'a [Attribute]) -> Result<Option<Self>> {
        let mut markers = attrs
            .iter()
            .filter(|attr| attr.path().is_ident("transient") || attr.path().is_ident("permanent"));
        let Some(attr) = markers.next() else { return Ok(None) };
        let is_permanent = attr.path().is_ident("permanent");
        if let Some(second) = markers.next() {
            let message = if second.path().is_ident("permanent") != is_permanent {
                "this cannot be both `#[transient]` and `#[permanent]`; remove one"
            } else if is_permanent {
                "`#[permanent]` is specified twice; remove one"
            } else {
                "`#[transient]` is specified twice; put all the options in one"
            };
            return Err(Error::new_spanned(second, message));
        }

        let class = if is_permanent { Class::Permanent } else { Class::Transient };
        let mut annotation = Self {
            attr,
            keys: Keys::default(),
            class,
            when: None,
            after: None,
            with: None,
            krate: CratePath::default(),
        };
        match &attr.meta {
            Meta::Path(_) => {}
            _ if is_permanent => {
                return Err(Error::new_spanned(attr, "`#[permanent]` takes no options"));
            }
            Meta::List(list) => {
                list.parse_args_with(|input: ParseStream| annotation.parse_options(input))?;
            }
            Meta::NameValue(_) => {
                return Err(Error::new_spanned(
                    attr,
                    "options go in parentheses, as in `#[transient(uncertain)]`",
                ));
            }
        }
        Ok(Some(annotation))
    }

    /// Returns the option that delegates classification to a field.
    pub fn get_delegation_key(&self) -> Option<&Ident> {
        self.keys.get("transparent").or(self.keys.get("with"))
    }

    /// Returns an error for the first of `names` that is present.
    pub fn reject_options(&self, names: &[&str], valid_position: &str) -> Result<()> {
        match names.iter().find_map(|name| self.keys.get(name)) {
            Some(key) => Err(Error::new(
                key.span(),
                format!("`{key}` belongs {valid_position}; move it there"),
            )),
            None => Ok(()),
        }
    }

    fn parse_options(&mut self, input: ParseStream) -> Result<()> {
        self.keys =
            option_list::parse_options(input, |_| false, |key| self.parse_option(key, input))?;
        CONFLICTS.iter().try_for_each(|[one, other]| {
            self.keys.check_conflict(one, other, "both set the class; remove one")
        })
    }

    fn parse_option(&mut self, key: &Ident, input: ParseStream) -> Result<()> {
        match key.to_string().as_str() {
            "when" => self.when = Some(parse_expr(key, input, "*status >= 500")?),
            "after" => self.after = Some(parse_expr(key, input, "*wait")?),
            "with" => self.with = Some(parse_expr(key, input, "classify_fn")?),
            "crate" => self.krate = parse_value(key, input, "my_retry")?,
            "rate_limited" => self.class = parse_flag(key, input).map(|()| Class::RateLimited)?,
            "uncertain" => self.class = parse_flag(key, input).map(|()| Class::Uncertain)?,
            "transparent" | "explicit" => parse_flag(key, input)?,
            "permanent" => return Err(Error::new(key.span(), "write `#[permanent]` instead")),
            _ => return Err(errors::build_unknown_name_error("option", key, &OPTIONS)),
        }
        Ok(())
    }
}

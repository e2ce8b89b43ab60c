//! The options, as written.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, Lit, Result, Token, Type, parenthesized, token};

use super::number::{Number, Numeric};
use super::time::{Time, is_millis_key};
use crate::crate_path::CratePath;
use crate::errors;
use crate::option_list::{self, Keys, parse_value};
use crate::syntax::{as_variable, strip_parentheses};

/// The options that a `Policy` holds.
pub const POLICY_OPTIONS: [&str; 10] = [
    "max",
    "base_ms",
    "factor",
    "max_delay_ms",
    "jitter",
    "budget_ms",
    "forever",
    "base",
    "max_delay",
    "budget",
];

const CALL_OPTIONS: [&str; 22] = [
    "delays",
    "idempotent",
    "policy",
    "when",
    "on",
    "when_ok",
    "keep",
    "attempt",
    "on_retry",
    "on_give_up",
    "map_err",
    "on_abort",
    "timeout_ms",
    "timeout",
    "hedge_ms",
    "hedge",
    "cancel",
    "throttle",
    "breaker",
    "name",
    "sleep",
    "crate",
];

/// What other libraries call our options.
const SYNONYMS: [(&[&str], &str); 4] = [
    (
        &["retries", "max_retries", "max_times", "times", "attempts", "max_attempts", "tries"],
        "`max`, which counts the first attempt too",
    ),
    (&["delay", "delay_ms", "min_delay", "backoff", "backoff_ms"], "`base` or `base_ms`"),
    (&["deadline", "deadline_ms", "total_delay", "max_elapsed"], "`budget` or `budget_ms`"),
    (&["notify"], "`on_retry = |error, attempt, wait| ..`, where the wait is the third parameter"),
];

#[derive(Default)]
pub struct Options {
    pub keys: Keys,
    pub max: Option<Number<u32>>,
    pub base: Option<Time>,
    pub factor: Option<Number<f64>>,
    pub max_delay: Option<Time>,
    pub jitter: Option<Jitter>,
    pub budget: Option<Time>,
    pub forever: bool,
    pub policy: Option<Expr>,
    pub delays: Option<Expr>,
    pub idempotent: Option<Idempotent>,
    pub when: Option<Expr>,
    pub on: Vec<Type>,
    pub when_ok: Option<Expr>,
    pub keep: Vec<Ident>,
    pub attempt: Option<Ident>,
    pub on_retry: Option<Expr>,
    pub on_give_up: Option<Expr>,
    pub map_err: Option<Expr>,
    pub on_abort: Option<Expr>,
    pub timeout: Option<Time>,
    pub hedge: Option<Time>,
    pub cancel: Option<Expr>,
    pub throttle: Throttle,
    pub breaker: Option<Expr>,
    pub name: Option<Expr>,
    pub sleep: Option<Expr>,
    pub krate: CratePath,
}

pub enum Jitter {
    /// A variant of `Jitter`.
    Named(Ident),
    Expr(Expr),
}

pub enum Idempotent {
    Literal(bool),
    Expr(Expr),
}

#[derive(Default)]
pub enum Throttle {
    #[default]
    On,
    Off,
    Shared(Expr),
}

impl Options {
    pub fn hooks(&self) -> impl Iterator<Item = &Expr> {
        self.on_retry.iter().chain(&self.on_give_up).chain(&self.map_err)
    }

    /// The name of an option that can end a call with an `Aborted`.
    pub fn find_aborting_option(&self) -> Option<&Ident> {
        let timeout = self.timeout.as_ref().map(|timeout| &timeout.key);
        timeout.or(self.keys.get("cancel")).or(self.keys.get("breaker"))
    }

    /// Parses options until `is_end` or the end of the input.
    pub fn parse_until(input: ParseStream, is_end: fn(ParseStream) -> bool) -> Result<Self> {
        let mut options = Self::default();
        options.keys =
            option_list::parse_options(input, is_end, |key| options.parse_option(key, input))?;
        Ok(options)
    }

    fn parse_option(&mut self, key: &Ident, input: ParseStream) -> Result<()> {
        let expr = |example| option_list::parse_expr(key, input, example);
        match key.to_string().as_str() {
            "max" => self.max = Some(parse_number(key, input, "3")?),
            "base" | "base_ms" => parse_time(&mut self.base, key, input, "200")?,
            "factor" => self.factor = Some(parse_number(key, input, "2")?),
            "max_delay" | "max_delay_ms" => parse_time(&mut self.max_delay, key, input, "60_000")?,
            "budget" | "budget_ms" => parse_time(&mut self.budget, key, input, "4000")?,
            "timeout" | "timeout_ms" => parse_time(&mut self.timeout, key, input, "1000")?,
            "hedge" | "hedge_ms" => parse_time(&mut self.hedge, key, input, "50")?,
            "jitter" => self.jitter = Some(parse_jitter(expr("spread")?)?),
            "forever" => self.forever = option_list::parse_flag(key, input).map(|()| true)?,
            "idempotent" if input.peek(Token![=]) => {
                self.idempotent = Some(parse_idempotent(expr("true")?)?);
            }
            "idempotent" => self.idempotent = Some(Idempotent::Literal(true)),
            "delays" => self.delays = Some(expr("[Duration::from_millis(50); 3]")?),
            "policy" => self.policy = Some(expr("POLICY")?),
            "when" => self.when = Some(expr("|error| ..")?),
            "when_ok" => self.when_ok = Some(expr("|value| ..")?),
            "on" => self.on = parse_list(key, input, Type::parse, "std::io::Error")?,
            "keep" => self.keep = parse_list(key, input, Ident::parse_any, "self")?,
            "attempt" => self.attempt = Some(parse_attempt(&expr("attempt")?)?),
            "on_retry" => self.on_retry = Some(expr("|error, attempt, wait| ..")?),
            "on_give_up" => self.on_give_up = Some(expr("|error, attempt, reason| ..")?),
            "map_err" => self.map_err = Some(expr("|error, attempt_count, reason| ..")?),
            "on_abort" => self.on_abort = Some(expr("|aborted| ..")?),
            "cancel" => self.cancel = Some(expr("token.cancelled()")?),
            "throttle" => self.throttle = parse_throttle(expr("off")?)?,
            "breaker" => self.breaker = Some(expr("BREAKER")?),
            "name" => self.name = Some(expr("\"fetch\"")?),
            "sleep" => self.sleep = Some(expr("smol::Timer::after")?),
            "crate" => self.krate = parse_value(key, input, "my_retry")?,
            _ => return Err(build_unknown_option_error(key)),
        }
        Ok(())
    }

    /// Every expression that runs inside the function.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        fn expr<T>(number: Option<&mut Number<T>>) -> Option<&mut Expr> {
            number.map(|number| &mut number.expr)
        }
        [
            expr(self.max.as_mut()),
            self.base.as_mut().map(Time::get_expr_mut),
            expr(self.factor.as_mut()),
            self.max_delay.as_mut().map(Time::get_expr_mut),
            self.budget.as_mut().map(Time::get_expr_mut),
            self.timeout.as_mut().map(Time::get_expr_mut),
            self.hedge.as_mut().map(Time::get_expr_mut),
            if let Some(Jitter::Expr(expr)) = &mut self.jitter { Some(expr) } else { None },
            if let Some(Idempotent::Expr(expr)) = &mut self.idempotent { Some(expr) } else { None },
            if let Throttle::Shared(expr) = &mut self.throttle { Some(expr) } else { None },
            self.policy.as_mut(),
            self.delays.as_mut(),
            self.map_err.as_mut(),
            self.on_abort.as_mut(),
            self.when.as_mut(),
            self.when_ok.as_mut(),
            self.on_retry.as_mut(),
            self.on_give_up.as_mut(),
            self.cancel.as_mut(),
            self.breaker.as_mut(),
            self.sleep.as_mut(),
        ]
        .into_iter()
        .flatten()
    }
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        Self::parse_until(input, |_| false)
    }
}

/// The name in `attempt = NAME`, found even among options that do not parse.
pub fn find_attempt_name(options: TokenStream) -> Option<Ident> {
    use proc_macro2::TokenTree::{Ident, Punct};
    let tokens: Vec<_> = options.into_iter().collect();
    tokens.windows(3).find_map(|window| match window {
        [Ident(key), Punct(_), Ident(name)] if key == "attempt" && window[1].to_string() == "=" => {
            // Not a keyword.
            syn::parse2(name.to_token_stream()).ok()
        }
        _ => None,
    })
}

fn build_unknown_option_error(key: &Ident) -> Error {
    match SYNONYMS.iter().find(|(synonyms, _)| synonyms.iter().any(|synonym| key == synonym)) {
        Some((_, option)) => {
            Error::new(key.span(), format!("unknown option `{key}`; use {option}"))
        }
        None => errors::build_unknown_name_error(
            "option",
            key,
            &[POLICY_OPTIONS.as_slice(), &CALL_OPTIONS].concat(),
        ),
    }
}

fn parse_number<T: Numeric>(key: &Ident, input: ParseStream, example: &str) -> Result<Number<T>> {
    Number::new(key, option_list::parse_expr(key, input, example)?)
}

/// Parses either form of a time option into `slot`. `example_ms` is shown if the value is missing.
fn parse_time(
    slot: &mut Option<Time>,
    key: &Ident,
    input: ParseStream,
    example_ms: &str,
) -> Result<()> {
    if let Some(Time { key: earlier, .. }) = slot {
        let message = format!("`{earlier}` and `{key}` are the same setting; remove one");
        return Err(Error::new(key.span(), message));
    }
    let duration = format!("Duration::from_millis({example_ms})");
    let example = if is_millis_key(key) { example_ms } else { &duration };
    *slot = Some(Time::new(key, option_list::parse_expr(key, input, example)?)?);
    Ok(())
}

fn parse_list<T>(
    key: &Ident,
    input: ParseStream,
    item: fn(ParseStream) -> Result<T>,
    example: &str,
) -> Result<Vec<T>> {
    if input.peek(token::Paren) {
        let content;
        parenthesized!(content in input);
        let items = Punctuated::<T, Token![,]>::parse_terminated_with(&content, item)?;
        if !items.is_empty() {
            return Ok(items.into_iter().collect());
        }
    }
    Err(Error::new(key.span(), format!("`{key}` takes a list, as in `{key}({example})`")))
}

/// A lone identifier is one of the four names; `(identifier)` or any longer expression is a `Jitter`.
fn parse_jitter(expr: Expr) -> Result<Jitter> {
    const NAMES: [&str; 4] = ["spread", "full", "decorrelated", "none"];
    const VARIANTS: [&str; 4] = ["Spread", "Full", "Decorrelated", "None"];

    if let Expr::Lit(literal) = strip_parentheses(&expr) {
        let message =
            "`jitter` is one of `spread`, `full`, `decorrelated` or `none`, without quotes";
        return Err(Error::new_spanned(literal, message));
    }
    let Some(identifier) = as_variable(&expr).filter(|_| !matches!(expr, Expr::Paren(_))) else {
        return Ok(Jitter::Expr(expr));
    };
    let text = identifier.to_string();
    match NAMES.iter().position(|name| name.eq_ignore_ascii_case(&text)) {
        Some(index) => Ok(Jitter::Named(Ident::new(VARIANTS[index], Span::call_site()))),
        // A constant or a variable, such as `JITTER` or `jitter`.
        None if text == text.to_uppercase() || text.contains("jitter") => Ok(Jitter::Expr(expr)),
        None => Err(errors::build_unknown_name_error("jitter", identifier, &NAMES)),
    }
}

fn parse_idempotent(expr: Expr) -> Result<Idempotent> {
    match strip_parentheses(&expr) {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Bool(flag) => Ok(Idempotent::Literal(flag.value)),
            other => Err(Error::new(
                other.span(),
                "`idempotent` takes `true`, `false` or a `bool` expression",
            )),
        },
        _ => Ok(Idempotent::Expr(expr)),
    }
}

fn parse_attempt(expr: &Expr) -> Result<Ident> {
    let message = "`attempt` takes a variable name, as in `attempt = attempt`; `max` sets the number of attempts";
    as_variable(expr)
        .filter(|name| *name != "self")
        .cloned()
        .ok_or_else(|| Error::new_spanned(expr, message))
}

fn parse_throttle(expr: Expr) -> Result<Throttle> {
    match as_variable(&expr) {
        Some(identifier) if identifier == "on" => Ok(Throttle::On),
        Some(identifier) if identifier == "off" => Ok(Throttle::Off),
        _ if matches!(strip_parentheses(&expr), Expr::Lit(_)) => {
            Err(Error::new_spanned(expr, "`throttle` is `off`, `on` or a shared `Throttle`"))
        }
        _ => Ok(Throttle::Shared(expr)),
    }
}

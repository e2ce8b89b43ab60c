//! Options that parse, but cannot work. The rules for numbers are those of `PolicyBuilder::build`,
//! repeated here to put the error on the token.

use std::time::Duration;

use proc_macro2::Span;
use syn::{Error, Expr, Result};

use super::mode::Mode;
use super::number::Number;
use super::options::{Idempotent, Options, POLICY_OPTIONS};
use super::time::Time;
use crate::errors::error_if_present;
use crate::syntax::{find_ident, strip_parentheses};

const DEFAULT_BASE: Duration = Duration::from_millis(200);
const NO_BUDGET: Duration = Duration::from_millis(u64::MAX);

pub fn check_call(options: &Options, mode: Mode) -> Result<()> {
    check_numbers(options)?;
    options.keys.check_conflict("on", "when", "both classify the error; remove one")?;
    for option in ["base", "base_ms", "factor", "forever"] {
        options.keys.check_conflict("delays", option, "both define the schedule; remove one")?;
    }
    options.hedge.iter().try_for_each(|hedge| check_hedge(options, hedge, mode))?;
    let timeout_key = options.timeout.as_ref().map(|timeout| &timeout.key);
    if mode == Mode::Blocking {
        if let Some(key) = timeout_key {
            let message = format!(
                "blocking code cannot be interrupted; set a timeout on the client or socket, and remove `{key}`"
            );
            return Err(Error::new(key.span(), message));
        }
        error_if_present(
            options.keys.get("cancel"),
            "`cancel` takes a future, so it needs async code; check a flag in `when` instead",
        )?;
    } else if options.sleep.is_none() && !cfg!(feature = "tokio") {
        let message =
            "async code needs a timer; enable retry-core's `tokio` feature, or set `sleep = PATH`";
        return Err(Error::new(Span::call_site(), message));
    }
    if options.idempotent.is_none() {
        error_if_present(
            timeout_key,
            "an attempt that times out may have had an effect; add `idempotent` to retry it, or `idempotent = false` to return the error",
        )?;
    }
    if matches!(options.idempotent, None | Some(Idempotent::Literal(false))) {
        error_if_present(
            find_ident(&options.when, "is_transient"),
            "`is_transient` is also true of errors that may have had an effect; use `classify()`, or add `idempotent`",
        )?;
    }
    if options.find_aborting_option().is_none() {
        error_if_present(
            options.keys.get("on_abort"),
            "`on_abort` has no effect without `timeout`, `cancel` or `breaker`; remove it",
        )?;
    }
    options.when.iter().chain(&options.when_ok).try_for_each(check_classifier)?;
    options.hooks().try_for_each(|hook| check_hook(hook, mode))
}

fn check_hedge(options: &Options, hedge: &Time, mode: Mode) -> Result<()> {
    let problem = if mode == Mode::Blocking {
        "runs two attempts at once, so it needs async code"
    } else if matches!(options.idempotent, None | Some(Idempotent::Literal(false))) {
        "sends the same work twice; add `idempotent` if that is safe"
    } else if options.max.as_ref().is_some_and(|max| max.literal == Some(1)) {
        "counts towards `max`, so `max` must be at least 2"
    } else {
        return Ok(());
    };
    Err(Error::new(hedge.key.span(), format!("`{}` {problem}", hedge.key)))
}

pub fn check_constant_policy(options: &Options) -> Result<()> {
    let misplaced = options
        .keys
        .iter()
        .find(|key| *key != "crate" && !POLICY_OPTIONS.iter().any(|name| key == name));
    if let Some(key) = misplaced {
        return Err(Error::new(
            key.span(),
            format!("`{key}` is not part of a `Policy`; put it on `#[retry]`"),
        ));
    }
    check_numbers(options)
}

fn check_numbers(options: &Options) -> Result<()> {
    options.keys.check_conflict("max", "forever", "are mutually exclusive; remove one")?;
    check_literal(
        options.max.as_ref(),
        |max| max > 0,
        "`max` counts the first attempt too, so it must be at least 1",
    )?;
    check_literal(
        options.factor.as_ref(),
        |factor| factor >= 1.0 && factor.is_finite(),
        "`factor` must be a finite number of at least 1; 1 is a fixed delay",
    )?;
    check_nonzero(options.budget.as_ref(), "; omit it for no budget")?;
    check_nonzero(options.timeout.as_ref(), "; omit it for no timeout")?;
    check_nonzero(
        options.base.as_ref().filter(|_| options.forever),
        " with `forever`, or the retry loop would busy-wait",
    )?;

    let (base_key, base) = match &options.base {
        Some(base) => (base.key.to_string(), base.get_literal()),
        None if options.policy.is_some() || options.delays.is_some() => return Ok(()),
        None => ("base_ms".to_owned(), Some(DEFAULT_BASE)),
    };
    let Some(base) = base else { return Ok(()) };
    if let Some(max_delay @ Time { key, .. }) = &options.max_delay
        && max_delay.get_literal().is_some_and(|max_delay| max_delay < base)
    {
        let message = format!(
            "`{key}` is below `{base_key}`, which is {}; raise it, or lower `{base_key}`",
            format_time(base)
        );
        return Err(Error::new_spanned(max_delay, message));
    }
    if let Some(budget @ Time { key, .. }) = &options.budget
        && let Some(limit) =
            budget.get_literal().filter(|&limit| limit <= base && limit < NO_BUDGET)
        && options.max.as_ref().is_none_or(|max| max.literal != Some(1))
    {
        let message = format!(
            "a delay of {} leaves no time for a retry in a budget of {}; lower `{base_key}`, or raise `{key}`",
            format_time(base),
            format_time(limit)
        );
        return Err(Error::new_spanned(options.base.as_ref().unwrap_or(budget), message));
    }
    Ok(())
}

fn check_nonzero(time: Option<&Time>, explanation: &str) -> Result<()> {
    match time {
        Some(time) if time.get_literal() == Some(Duration::ZERO) => {
            Err(Error::new_spanned(time, format!("`{}` must not be zero{explanation}", time.key)))
        }
        _ => Ok(()),
    }
}

fn format_time(time: Duration) -> String {
    if time.subsec_nanos().is_multiple_of(1_000_000) {
        format!("{} ms", time.as_millis())
    } else {
        format!("{time:?}")
    }
}

fn check_classifier(expr: &Expr) -> Result<()> {
    match strip_parentheses(expr) {
        Expr::Closure(closure) => {
            error_if_present(
                closure.asyncness,
                "a classifier cannot be async; await in the body or in `on_retry`",
            )?;
            error_if_present(
                (closure.inputs.len() != 1).then_some(closure),
                "a classifier takes one parameter, as in `|error| ..`",
            )
        }
        Expr::Lit(_) => error_if_present(
            Some(expr),
            "a classifier is a closure or a function, as in `|error| true`",
        ),
        _ => Ok(()),
    }
}

fn check_hook(expr: &Expr, mode: Mode) -> Result<()> {
    if mode == Mode::Blocking {
        error_if_present(find_ident(expr, "await"), "a hook in blocking code cannot `.await`")?;
    }
    match strip_parentheses(expr) {
        Expr::Closure(closure) => error_if_present(
            closure.inputs.get(3),
            "a hook takes at most three parameters: the error, the attempt, and the wait or reason",
        ),
        Expr::Path(_) => Ok(()),
        _ => error_if_present(
            Some(expr),
            "a hook is a closure or a function, as in `|error, attempt| ..`",
        ),
    }
}

fn check_literal<T: Copy>(
    number: Option<&Number<T>>,
    is_valid: impl Fn(T) -> bool,
    message: &str,
) -> Result<()> {
    error_if_present(
        number.filter(|number| number.literal.is_some_and(|value| !is_valid(value))),
        message,
    )
}

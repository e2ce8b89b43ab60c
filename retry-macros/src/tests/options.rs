//! Which options are refused, with what message, and where the others end up.

use proc_macro2::TokenStream;

use super::{assert_expands, assert_rejected, has, is_error, tokens};
use crate::retry::{attribute, policy};

fn blocking(options: &str) -> TokenStream {
    attribute(tokens(options), tokens("fn f() -> R { body() }"))
}

fn asynchronous(options: &str) -> TokenStream {
    attribute(tokens(&format!("sleep = nap, {options}")), tokens("async fn f() -> R { body() }"))
}

#[test]
fn a_malformed_option_is_rejected_with_its_remedy() {
    for (options, message) in [
        ("3", "expected the name of an option"),
        ("max = 2 forever", "expected `,`"),
        ("max = 2, max = 2", "`max` is specified twice"),
        ("max", "`max` requires a value, as in `max = 3`"),
        ("max 3", "`max` requires a value"),
        ("max =", "`max` requires a value"),
        ("max = , forever", "`max` requires a value"),
        ("forever = true", "`forever` takes no value"),
        ("on", "`on` takes a list"),
        ("keep()", "`keep` takes a list"),
        ("jitter = \"full\"", "without quotes"),
        ("idempotent = 1", "`idempotent` takes `true`, `false` or a `bool` expression"),
        ("attempt = 3", "`attempt` takes a variable name"),
        ("attempt = self", "`attempt` takes a variable name"),
        ("throttle = false", "`throttle` is `off`, `on` or a shared `Throttle`"),
    ] {
        assert_rejected(options, &asynchronous(options), message);
    }
}

#[test]
fn an_unknown_word_gets_the_closest_known_name() {
    for (options, message) in [
        ("retries = 3", "unknown option `retries`; use `max`"),
        ("notify = f", "use `on_retry = |error, attempt, wait| ..`"),
        ("bud = 3", "did you mean `budget`?"),
        ("FACTR = 3", "did you mean `factor`?"),
        ("colour = 3", "expected one of `max`, `base_ms`"),
        ("jitter = ful", "unknown jitter `ful`; did you mean `full`?"),
    ] {
        assert_rejected(options, &asynchronous(options), message);
    }
}

#[test]
fn a_literal_must_be_a_plain_number_in_range() {
    for (options, message) in [
        ("max = -1", "`max` cannot be negative"),
        ("max = 2.0", "`max` takes an integer"),
        ("max = 4294967296", "the maximum is 4294967295"),
        ("max = \" 3\"", "not a string; write `max = 3`"),
        ("max = \"many\"", "`max` takes a number\""),
        ("max = true", "`max` takes a number\""),
        ("base_ms = 20ms", "write `base_ms = 20`"),
        ("base_ms = 1.5s", "write `base_ms = 1500`"),
        ("factor = 3x", "write `factor = 3`"),
        ("base_ms = 2min", "takes a number with no unit suffix"),
        ("base = 20", "`base` takes a `Duration`; write `base = Duration::from_millis(..)`"),
        ("budget = \"2s\"", "`budget` takes a `Duration`"),
        ("timeout", "as in `timeout = Duration::from_millis(1000)`"),
        ("max = 0", "must be at least 1"),
        ("factor = 0.5", "must be a finite number of at least 1"),
        ("factor = 1e999", "must be a finite number of at least 1"),
        ("budget_ms = 0, base_ms = b", "omit it for no budget"),
        ("idempotent, timeout_ms = 0", "omit it for no timeout"),
    ] {
        assert_rejected(options, &asynchronous(options), message);
    }
}

#[test]
fn options_that_cannot_work_are_rejected() {
    for (options, message) in [
        ("max = 2, forever", "`max` and `forever` are mutually exclusive"),
        ("when = f, on(E)", "`on` and `when` both classify the error"),
        ("forever, base_ms = 0", "the retry loop would busy-wait"),
        ("max_delay_ms = 199", "below `base_ms`, which is 200"),
        ("budget_ms = 200", "a delay of 200 ms leaves no time for a retry in a budget of 200 ms"),
        ("timeout_ms = 5", "add `idempotent` to retry it"),
        ("timeout = t", "add `idempotent` to retry it"),
        ("base = b, base_ms = 1", "`base` and `base_ms` are the same setting"),
        ("max_delay_ms = 1, max_delay = m", "`max_delay_ms` and `max_delay` are the same setting"),
        ("budget = b, budget_ms = 1", "`budget` and `budget_ms` are the same setting"),
        ("timeout = t, timeout_ms = 1", "`timeout` and `timeout_ms` are the same setting"),
        ("budget = Duration::from_secs(0)", "`budget` must not be zero"),
        (
            "base = Duration::from_micros(500), max_delay = std::time::Duration::from_nanos(499_999)",
            "`max_delay` is below `base`, which is 500",
        ),
        ("delays = d, base_ms = 1", "`delays` and `base_ms` both define the schedule"),
        ("base = b, delays = d", "`delays` and `base` both define the schedule"),
        ("delays = d, factor = 2", "`delays` and `factor` both define the schedule"),
        ("delays = d, forever", "`delays` and `forever` both define the schedule"),
        ("on_abort = convert", "`on_abort` has no effect without"),
        ("map_err = |a, b, c, d| a", "a hook takes at most three parameters"),
        ("when = E::is_transient", "use `classify()`"),
        ("idempotent = false, when = |e| e.is_transient()", "use `classify()`"),
        ("when = async |e| true", "a classifier cannot be async"),
        ("when = || true", "a classifier takes one parameter"),
        ("when_ok = |a, b| true", "a classifier takes one parameter"),
        ("when = true", "a classifier is a closure or a function"),
        ("on_retry = |a, b, c, d| ()", "a hook takes at most three parameters"),
        ("on_give_up = log()", "a hook is a closure or a function"),
    ] {
        assert_rejected(options, &asynchronous(options), message);
    }
}

#[test]
fn blocking_code_rejects_what_only_async_code_can_do() {
    for (options, message) in [
        ("idempotent, timeout_ms = 5", "blocking code cannot be interrupted"),
        ("idempotent, timeout = t", "remove `timeout`"),
        ("cancel = stop()", "it needs async code"),
        ("on_retry = |e| log(e).await", "a hook in blocking code cannot `.await`"),
    ] {
        assert_rejected(options, &blocking(options), message);
        assert!(!is_error(&asynchronous(options)), "{options}");
    }
}

#[test]
fn only_async_code_needs_a_timer() {
    let output = attribute(tokens(""), tokens("async fn f() -> R { body() }"));
    assert_eq!(has(&output, "async code needs a timer"), !cfg!(feature = "tokio"));
    assert!(!is_error(&blocking("")));
}

#[test]
fn a_constant_policy_takes_only_limits_and_the_crate() {
    let options = "max = N, crate = other";
    assert_expands(options, &policy(tokens(options)), "other::__private::Policy::builder().max(N)");
    let options = "max = 2, idempotent";
    assert_rejected(options, &policy(tokens(options)), "`idempotent` is not part of a `Policy`");
}

#[test]
fn each_option_reaches_the_expansion() {
    for (options, code) in [
        ("max = 7u8", ".max(7u32)"),
        ("max = -n", "count(&(-n))"),
        ("max = !0", "count(&(!0))"),
        ("forever", ".forever()"),
        ("base_ms = 7", ".base_ms(7u64)"),
        ("factor = 1.5", ".factor(1.5f64)"),
        ("max_delay_ms = 200", ".max_delay_ms(200u64)"),
        ("budget_ms = 201", ".budget_ms(201u64)"),
        ("policy = P, max_delay_ms = 1", "to_builder(&(P)).max_delay_ms(1u64)"),
        ("jitter = FULL", "Jitter::Full"),
        ("jitter = CHOSEN", ".jitter(CHOSEN)"),
        ("jitter = my_jitter", ".jitter(my_jitter)"),
        ("jitter = (full)", ".jitter(full)"),
        ("idempotent", ".with_idempotent(true)"),
        ("idempotent = true", ".with_idempotent(true)"),
        ("idempotent = is_safe", "= is_safe;"),
        ("idempotent = false, timeout_ms = 1", "from_millis(1u64)"),
        ("idempotent, when = E::is_transient", "E::is_transient"),
        ("when = |error| judge(error)", "judge(error)"),
        ("when_ok = judge", "(judge)"),
        ("on(A, B)", "classify_as::<B>"),
        ("attempt = this", "let this ="),
        ("on_retry = |a, b, c| log(c)", "log(c)"),
        ("on_give_up = alert", "alert("),
        ("cancel = stop()", "into_future(stop())"),
        ("throttle = off", "Throttling::Off"),
        ("throttle = HOST", "Throttling::Shared(&(HOST))"),
        ("breaker = SEARCH", ".with_breaker(&(SEARCH))"),
        ("name = \"other\"", "Site::new(\"other\""),
        ("crate = \"a::b\"", "a::b::__private"),
    ] {
        assert_expands(options, &asynchronous(options), code);
    }
}

#[test]
fn a_duration_constructor_with_a_literal_is_a_constant() {
    assert!(!has(&blocking("base = Duration::from_micros(500)"), "__retry_policy"));
    for options in ["base = Duration::from_micros(count)", "base = Settings::from_secs(1)"] {
        assert!(has(&blocking(options), "__retry_policy"), "{options}");
    }
}

#[test]
fn an_unused_option_adds_no_code() {
    let output = asynchronous("");
    for name in ["schedule", "progress", "flatten_aborted", "GaveUp", "Duration"] {
        assert!(!has(&output, name), "{name}");
    }
}

#[test]
fn a_default_written_out_changes_nothing() {
    for options in ["throttle = on", "idempotent = false"] {
        assert_eq!(blocking(options).to_string(), blocking("").to_string(), "{options}");
    }
}

#[test]
fn options_follow_async_trait_in_renaming_self() {
    let method = "fn f(&self) -> BoxFuture<R> {
        Box::pin(async move { let __self = self; let __ret: R = { body() }; __ret })
    }";
    for option in [
        "max",
        "base_ms",
        "budget",
        "delays",
        "jitter",
        "idempotent",
        "throttle",
        "when",
        "breaker",
    ] {
        let options = format!("sleep = nap, {option} = self.setting");
        assert_expands(&options, &attribute(tokens(&options), tokens(method)), "__self.setting");
    }
}

#[test]
fn the_attempt_stays_declared_beside_an_error() {
    for (options, declared) in [
        ("max = n, attempt = this, colour", Some("this")),
        ("attempt: this", None),
        ("max = this, colour", None),
    ] {
        let output = blocking(options);
        assert!(is_error(&output), "{options}");
        match declared {
            Some(name) => assert!(has(&output, &format!("let {name}:")), "{output}"),
            None => assert!(!has(&output, "Attempt"), "{output}"),
        }
    }
}

//! A policy's defaults and checks, and the names that appear in logs.

use retry_core::{Class, Jitter, Policy, StopReason, policy};

#[test]
fn the_defaults_are_the_documented_ones() {
    let policy = Policy::default();
    assert_eq!((policy.max(), policy.base_ms(), policy.max_delay_ms()), (Some(3), 200, 60_000));
    assert_eq!((policy.jitter(), policy.budget_ms()), (Jitter::default(), None));
    assert_eq!(
        format!("{policy:?}"),
        "Policy { max: Some(3), base_ms: 200, factor: 2.0, max_delay_ms: 60000, jitter: Spread, \
         budget_ms: None, .. }"
    );
}

#[test]
fn the_builder_and_the_macro_agree() {
    let built = Policy::builder().max(5).base_ms(10).factor(1.5).max_delay_ms(90).budget_ms(700);
    let constant = policy!(
        max = 5,
        base_ms = 10,
        factor = 1.5,
        max_delay_ms = 90,
        jitter = full,
        budget_ms = 700
    );
    assert_eq!(built.jitter(Jitter::Full).build(), Ok(constant));
    assert_eq!(constant.to_builder().build(), Ok(constant));
    assert_eq!(constant.budget_ms(), Some(700));
}

#[test]
fn the_default_cap_follows_a_larger_base() {
    assert_eq!(policy!(base_ms = 59_999).max_delay_ms(), 60_000);
    assert_eq!(policy!(base_ms = 60_001).max_delay_ms(), 60_001);
}

#[test]
fn the_later_of_max_and_forever_wins() {
    assert_eq!(Policy::builder().max(0).forever().build().unwrap().max(), None);
    assert_eq!(Policy::builder().forever().max(4).build().unwrap().max(), Some(4));
}

#[test]
fn each_check_names_its_field_and_allows_the_nearest_good_value() {
    let new = Policy::builder();
    let cases = [
        ("max", new.max(0), new.max(1)),
        ("factor", new.factor(0.999), new.factor(1.0)),
        ("factor", new.factor(f64::INFINITY), new.factor(f64::MAX)),
        ("factor", new.factor(f64::NAN), new),
        ("budget_ms", new.base_ms(0).budget_ms(0), new.base_ms(0).budget_ms(1)),
        ("base_ms", new.forever().base_ms(0), new.forever().base_ms(1)),
        ("max_delay_ms", new.max_delay_ms(199), new.max_delay_ms(200)),
        ("base_ms", new.budget_ms(200), new.budget_ms(201)),
        ("base_ms", new.max(2).budget_ms(1), new.max(1).budget_ms(1)),
        ("base_ms", new.base_ms(u64::MAX).budget_ms(9), new.base_ms(u64::MAX)),
    ];
    for (field, bad, good) in cases {
        let error = bad.build().unwrap_err();
        assert_eq!(error.field(), field);
        assert!(error.to_string().starts_with(&format!("`{field}` ")), "{error}");
        assert!(good.build().is_ok(), "{good:?}");
    }
}

#[test]
fn stop_reasons_have_stable_names() {
    let names = [
        (StopReason::Permanent, "permanent"),
        (StopReason::Uncertain, "uncertain"),
        (StopReason::Attempts, "attempts"),
        (StopReason::HintTooLong, "hint_too_long"),
        (StopReason::Budget, "budget"),
        (StopReason::Deadline, "deadline"),
        (StopReason::Throttled, "throttled"),
        (StopReason::Nested, "nested"),
        (StopReason::BreakerOpen, "breaker_open"),
        (StopReason::Cancelled, "cancelled"),
        (StopReason::NoTimer, "no_timer"),
    ];
    for (reason, name) in names {
        assert_eq!((reason.as_str(), reason.to_string().as_str()), (name, name));
    }
}

#[test]
fn classes_have_stable_names() {
    let classes = [Class::Permanent, Class::Transient, Class::RateLimited, Class::Uncertain];
    assert_eq!(classes.map(Class::as_str), ["permanent", "transient", "rate_limited", "uncertain"]);
}

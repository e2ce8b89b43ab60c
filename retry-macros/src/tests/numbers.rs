//! The macros repeat the rules of `PolicyBuilder::build`, and must agree with it.

use std::time::Duration;

use retry_core::{Policy, PolicyBuilder};

use super::{is_error, tokens};

type Choice = (String, Box<dyn Fn(PolicyBuilder) -> PolicyBuilder>);

/// The option at each of `values`.
fn build_choices<T: Copy + std::fmt::Debug + 'static>(
    name: &str,
    set: fn(PolicyBuilder, T) -> PolicyBuilder,
    values: &[T],
) -> Vec<Choice> {
    let choice = |&value: &T| -> Choice {
        (format!("{name} = {value:?},"), Box::new(move |builder| set(builder, value)))
    };
    values.iter().map(choice).collect()
}

#[test]
fn literals_compile_exactly_when_the_builder_accepts_them() {
    let millis = [0, 1, 199, 200, 201, 60_001, u64::MAX];
    let mut limits = build_choices("max", PolicyBuilder::max, &[0, 1, 2, u32::MAX]);
    limits.push(("forever,".to_owned(), Box::new(PolicyBuilder::forever)));
    let options = [
        limits,
        build_choices("factor", PolicyBuilder::factor, &[0.99, 1.0, f64::MAX]),
        build_choices("base_ms", PolicyBuilder::base_ms, &millis),
        build_choices("max_delay_ms", PolicyBuilder::max_delay_ms, &millis),
        build_choices("budget_ms", PolicyBuilder::budget_ms, &millis),
    ];

    assert_macro_agrees_with_builder(&options);
}

#[test]
fn duration_literals_compile_exactly_when_the_builder_accepts_them() {
    let build_duration_choices = |name: &str, set: fn(PolicyBuilder, Duration) -> PolicyBuilder| {
        let choice = |micros: u64| -> Choice {
            let time = Duration::from_micros(micros);
            (
                format!("{name} = Duration::from_micros({micros}),"),
                Box::new(move |builder| set(builder, time)),
            )
        };
        Vec::from([0, 500, 501, 200_000, 200_001].map(choice))
    };
    assert_macro_agrees_with_builder(&[
        vec![("forever,".to_owned(), Box::new(PolicyBuilder::forever))],
        build_choices("base_ms", PolicyBuilder::base_ms, &[1]),
        build_duration_choices("base", PolicyBuilder::base),
        build_duration_choices("max_delay", PolicyBuilder::max_delay),
        build_duration_choices("budget", PolicyBuilder::budget),
    ]);
}

fn assert_macro_agrees_with_builder(options: &[Vec<Choice>]) {
    // Every combination, with each option also left out.
    let mut cases = vec![(String::new(), Policy::builder())];
    for choices in options {
        for (text, builder) in cases.clone() {
            cases
                .extend(choices.iter().map(|(more, set)| (format!("{text} {more}"), set(builder))));
        }
    }
    for (text, builder) in cases {
        assert_eq!(
            is_error(&crate::retry::policy(tokens(&text))),
            builder.build().is_err(),
            "{text}"
        );
    }
}

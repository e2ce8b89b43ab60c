//! Policies from TOML, JSON and environment variables.

use std::time::Duration;

use retry_core::{Jitter, Policy, policy};

const FULL: Policy = policy!(
    max = 5,
    base_ms = 50,
    factor = 1.5,
    max_delay_ms = 2000,
    jitter = full,
    budget_ms = 10_000
);

type Loaded = Result<Policy, String>;

fn from_toml(text: &str) -> Loaded {
    toml::from_str(text).map_err(|error| error.message().to_owned())
}

fn from_json(text: &str) -> Loaded {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

fn from_env(fields: &[(&str, &str)]) -> Loaded {
    let variable = |(name, value): &(&str, &str)| {
        (format!("RETRY_{}", name.to_uppercase()), value.trim_matches('"').to_owned())
    };
    let variables = fields.iter().map(variable).chain([("HOME".into(), "/".into())]);
    envy::prefixed("RETRY_").from_iter(variables).map_err(|error| error.to_string())
}

/// Loads fields, whose values are valid as both TOML and JSON, from all three sources.
fn load(fields: &[(&str, &str)]) -> [Loaded; 3] {
    let join = |assign: &str, separator: &str| {
        let entries = fields.iter().map(|(name, value)| format!("{name:?}{assign}{value}"));
        entries.collect::<Vec<_>>().join(separator)
    };
    [from_toml(&join("=", "\n")), from_json(&format!("{{{}}}", join(":", ","))), from_env(fields)]
}

fn assert_loads(fields: &[(&str, &str)], expected: Policy) {
    assert_eq!(load(fields), [Ok(expected), Ok(expected), Ok(expected)], "{fields:?}");
}

#[test]
fn every_field_loads_and_the_rest_have_defaults() {
    assert_loads(&[], Policy::DEFAULT);
    assert_loads(&[("forever", "true")], policy!(forever));
    assert_loads(&[("forever", "false"), ("max", "7")], policy!(max = 7));
    assert_loads(&[("factor", "3")], policy!(factor = 3));
    let all = [
        ("max", "5"),
        ("base_ms", "50"),
        ("factor", "1.5"),
        ("max_delay_ms", "2000"),
        ("jitter", r#""full""#),
        ("budget_ms", "10000"),
    ];
    assert_loads(&all, FULL);
}

#[test]
fn case_spaces_and_numbers_in_strings_make_no_difference() {
    let typed = [
        (" Max ", r#"" 5 ""#),
        ("baseMs", "50.0"),
        ("FACTOR", r#""'1.5' ""#),
        ("max-delay-ms", r#""+2000""#),
        ("Jitter", r#"" FULL ""#),
        ("budget ms", r#""10_000""#),
    ];
    assert_loads(&typed, FULL);
    for (yes, no) in [(r#"" True""#, r#""FALSE""#), ("1", "0"), (r#""yes""#, r#""off""#)] {
        assert_loads(&[("forever", yes)], policy!(forever));
        assert_loads(&[("forever", no)], Policy::DEFAULT);
    }
}

#[test]
fn null_is_a_field_left_out() {
    assert_eq!(
        from_json(r#"{"max": null, "forever": true, "budget_ms": null}"#),
        Ok(policy!(forever))
    );
}

#[test]
fn an_error_names_the_field_and_the_fault() {
    let cases: [(&[(&str, &str)], &str); 20] = [
        (
            &[("retries", "3")],
            "unknown field `retries`, expected one of `max`, `forever`, `base_ms`",
        ),
        (&[("base_ms", "1"), ("base-ms", "2")], "duplicate field `base_ms`"),
        (&[("max", "3"), ("forever", "true")], "`max` and `forever` contradict"),
        (&[("forever", "true"), ("max", "3")], "`max` and `forever` contradict"),
        (
            &[("max", "-1")],
            r#"`max` must be a whole number of attempts, from 1 to 4294967295, but is "-1""#,
        ),
        (&[("max", "2.5")], "`max` must be a whole number"),
        (&[("max", "4294967296")], "`max` must be a whole number"),
        (&[("max", "true")], "`max` must be a whole number"),
        (&[("max", "0")], "`max` counts the first attempt too"),
        (&[("base_ms", r#""200ms""#)], "`base_ms` must be a whole number of milliseconds"),
        (&[("base_ms", "-200")], "`base_ms` must be a whole number of milliseconds"),
        (&[("budget_ms", r#""""#)], "`budget_ms` must be a whole number of milliseconds"),
        (&[("budget_ms", r#""4,000""#)], "`budget_ms` must be a whole number of milliseconds"),
        (&[("budget_ms", r#""4.000""#)], "`budget_ms` must be a whole number of milliseconds"),
        (&[("budget_ms", "100")], "`base_ms` must be less than `budget_ms`"),
        (&[("factor", r#""1,5""#)], "`factor` must be a number"),
        (&[("factor", r#""NaN""#)], "`factor` must be a finite number"),
        (&[("max_delay_ms", "10")], "`max_delay_ms` must be at least `base_ms`"),
        (
            &[("jitter", r#""equal""#)],
            "`jitter` must be `spread`, `full`, `decorrelated` or `none`",
        ),
        (&[("forever", r#""maybe""#)], "`forever` must be `true` or `false`"),
    ];
    for (fields, expected) in cases {
        for error in load(fields).map(Result::unwrap_err) {
            assert!(error.contains(expected), "{fields:?}: {error}");
        }
    }
}

#[test]
fn a_value_of_the_wrong_shape_says_what_was_expected() {
    let cases = [
        (from_json(r#"{"max": [3]}"#), "expected `max` to be a whole number"),
        (from_toml("base_ms = { secs = 1 }"), "expected `base_ms` to be a whole number"),
        (from_json("3"), "expected a table of retry settings"),
        (from_json(r#"{"a\nb": 1}"#), r"unknown field `a\nb`"),
    ];
    for (loaded, expected) in cases {
        let error = loaded.unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_policy_may_be_part_of_larger_settings() {
    #[derive(Debug, serde::Deserialize)]
    struct Settings {
        jitter: Jitter,
        reads: Policy,
        #[serde(flatten)]
        rest: Policy,
    }

    let load = toml::from_str::<Settings>;
    let settings = load("jitter = ' None'\nmax = 2\n[reads]\nmax = 9").unwrap();
    assert_eq!(settings.jitter, Jitter::None);
    assert_eq!((settings.reads, settings.rest), (policy!(max = 9), policy!(max = 2)));
    assert!(load("jitter = 'none'\nmaxx = 2\n[reads]").unwrap_err().message().contains("`maxx`"));
    assert!(load("jitter = 'some'\n[reads]").unwrap_err().message().contains("`jitter` must be"));
}

#[test]
fn what_is_saved_loads_again() {
    let policies = [
        Policy::DEFAULT,
        FULL,
        policy!(forever, jitter = decorrelated),
        policy!(base_ms = 90_000, jitter = none),
        policy!(
            base = Duration::from_nanos(1),
            max_delay_ms = 5,
            budget = Duration::new(18_000_000_000, 999_999_999)
        ),
    ];
    for policy in policies {
        assert_eq!(from_toml(&toml::to_string(&policy).unwrap()), Ok(policy));
        assert_eq!(from_json(&serde_json::to_string(&policy).unwrap()), Ok(policy));
    }
}

#[test]
fn a_duration_is_a_string_with_a_unit() {
    let all = [
        ("max", "5"),
        ("base", r#""50ms""#),
        ("factor", "1.5"),
        ("maxDelay", r#""2s""#),
        ("jitter", r#""full""#),
        ("budget", r#""10 seconds""#),
    ];
    assert_loads(&all, FULL);
    for (text, micros) in [
        ("0s", 0),
        ("500us", 500),
        ("500µs", 500),
        ("0.25ms", 250),
        (" '250 MS' ", 250_000),
        ("1.5s", 1_500_000),
        ("1m 30s", 90_000_000),
        ("5M", 300_000_000),
    ] {
        let expected = Policy::builder().base(Duration::from_micros(micros)).build().unwrap();
        assert_loads(&[("base", &format!("\"{text}\""))], expected);
    }
}

#[test]
fn an_invalid_duration_names_the_field() {
    let values = [
        "250",
        "0",
        "1.5",
        r#""250""#,
        r#""""#,
        r#""-1s""#,
        r#""1,5s""#,
        r#""1m 30""#,
        r#""00:30""#,
        r#""soon""#,
        r#""18446744073709551615s 1000ms""#,
    ];
    for field in ["base", "max_delay", "budget"] {
        for value in values {
            for error in load(&[(field, value)]).map(Result::unwrap_err) {
                let expected = format!("`{field}` must be a duration with a unit");
                assert!(error.contains(&expected), "{value}: {error}");
            }
        }
        let ms_field = format!("{field}_ms");
        for error in load(&[(field, r#""1s""#), (&ms_field, "1000")]).map(Result::unwrap_err) {
            assert!(error.contains(&format!("`{field}` and `{ms_field}` are the same")), "{error}");
        }
    }
}

/// The fixtures were written by release 0.1.0.
#[test]
fn released_files_load_and_are_saved_unchanged() {
    const FOREVER: Policy =
        policy!(forever, base_ms = 90_000, max_delay_ms = u64::MAX / 2, jitter = decorrelated);
    for (name, expected) in [("default", Policy::DEFAULT), ("full", FULL), ("forever", FOREVER)] {
        let read_fixture = |extension| {
            let path = format!("tests/behaviour/fixtures/policy_{name}.{extension}");
            std::fs::read_to_string(path).unwrap()
        };
        let (toml, json) = (read_fixture("toml"), read_fixture("json"));
        assert_eq!([from_toml(&toml), from_json(&json)], [Ok(expected), Ok(expected)]);
        assert_eq!(toml::to_string(&expected).unwrap(), toml);
        assert_eq!(serde_json::to_string_pretty(&expected).unwrap(), json.trim_end());
    }
}

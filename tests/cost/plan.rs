use std::process::Command;

/// Runs the example, and checks its exit code and what it says, with runs of spaces made one.
#[track_caller]
fn assert_plan(flags: &str, code: i32, phrases: &[&str]) {
    let output = Command::new(env!("CARGO"))
        .args(["run", "--quiet", "--example", "plan", "--"])
        .args(flags.split(' '))
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{flags}\n{text}");
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases {
        assert!(words.contains(phrase), "{flags}: no {phrase:?} in\n{text}");
    }
}

#[test]
fn it_prints_both_cases() {
    assert_plan(
        "--max 3 --attempt-ms 500 --jitter None --arch ARM64 --outer 3",
        0,
        &["attempts 1 3", "GB-seconds 0.500 2.100", "million calls 6.87 28.20", "9 requests"],
    );
}

#[test]
fn a_15_s_policy_does_not_fit_a_10_s_timeout() {
    let policy = "--max 5 --base-ms 1000 --jitter none --attempt-ms 0 --function-timeout-ms";
    assert_plan(&format!("{policy} 10000"), 1, &["0.000 15.000", "does not fit the 10s timeout"]);
    assert_plan(&format!("{policy} 15002 --work-ms 1 --margin-ms 1"), 0, &["budget_ms = 15000"]);
    assert_plan(&format!("{policy} 15001 --work-ms 1 --margin-ms 1"), 1, &["budget_ms = 14999"]);
}

#[test]
fn forever_fits_a_spending_limit_only_with_the_budget_that_it_buys() {
    assert_plan("--forever --spend 0.0001", 1, &["attempts 1 no limit", "budget_ms = 5887"]);
    assert_plan("--forever --spend 0.0001 --budget-ms 5887", 0, &["fits $0.0001 a call"]);
}

#[test]
fn outer_layers_multiply_the_cost_that_a_spending_limit_is_compared_with() {
    let flags = "--max 3 --attempt-ms 500 --spend 0.00005";
    assert_plan(flags, 0, &["fits $0.00005 a call"]);
    let phrases = ["15 requests and $0.00020100 a call", "does not fit", "budget_ms = 87"];
    assert_plan(&format!("{flags} --outer 5"), 1, &phrases);
    assert_plan(&format!("{flags} --outer 5 --base-ms 10 --budget-ms 87"), 0, &["fits"]);
    assert_plan(&format!("{flags} --outer 3,2"), 1, &["$0.00024120", "no room for a retry"]);
}

#[test]
fn each_downstream_request_has_its_price() {
    let flags = "--jitter none --gb-second-price 0 --invocation-price 0 --request-price 0.01";
    let phrases = ["a call 0.01000000 0.03000000", "$0.06000000 a call", "budget_ms = 800"];
    assert_plan(&format!("{flags} --outer 2 --spend 0.05"), 1, &phrases);
}

#[test]
fn a_bad_flag_is_named() {
    assert_plan("--max 0", 2, &["`max` counts the first attempt too"]);
    assert_plan("--gb-second-price -1", 2, &["`gb_second` must be"]);
    assert_plan("--request-price -1", 2, &["`request` must be"]);
    assert_plan("--spend nan", 2, &["--spend", "at least 0"]);
}

#[test]
fn it_has_help() {
    assert_plan("--help", 0, &["--budget-ms", "--function-timeout-ms"]);
}

//! The guard, on a paused clock and under the real `lambda_runtime`.

use std::future::pending;
use std::time::Duration;

use futures_util::future::join_all;
use lambda_runtime::{Context, Diagnostic, LambdaEvent};
use retry_aws::lambda::{Guard, TimedOut};
use retry_core::{Class, retry, time_left};
use serde_json::{Value, json};

use crate::process::{
    Deadline, Function, build_child_command, get_unix_ms, is_child, parse_metric_lines,
};

#[retry(max = 3, base_ms = wait_ms, factor = 1, jitter = none)]
async fn fail_attempts(failure_count: &mut u32, wait_ms: u64) -> Result<(), Class> {
    if *failure_count == 0 {
        return Ok(());
    }
    *failure_count -= 1;
    Err(Class::Transient)
}

#[retry]
async fn wait_forever() -> Result<(), Class> {
    pending().await
}

async fn handle_event(event: LambdaEvent<String>) -> Result<Value, Diagnostic> {
    match event.payload.as_str() {
        "time_left" => {
            tokio::task::yield_now().await;
            return Ok(json!(time_left().map(|left| left.as_millis())));
        }
        "long_wait" => fail_attempts(&mut 9, 30_000).await.map_err(|_| "the real error")?,
        "retries" => {
            let (mut once, mut always) = (1, 9);
            let _ = fail_attempts(&mut 0, 0).await;
            let _ = tokio::join!(fail_attempts(&mut once, 100), fail_attempts(&mut always, 100));
        }
        "hang" => pending().await,
        "hanging_calls" => _ = join_all((0..10).map(|_| wait_forever())).await,
        // Unlike `panic!`, this prints nothing from the child process.
        _ => std::panic::resume_unwind(Box::new("injected panic")),
    }
    Ok(Value::Null)
}

/// The function of the test with this name, or `None` in the process that is the function.
async fn start_function(test: &str, guard: Guard) -> Option<Function> {
    if is_child() {
        lambda_runtime::run_concurrent(guard.wrap(handle_event)).await.unwrap();
        return None;
    }
    let mut command = build_child_command(&format!("lambda::{test}"));
    Some(Function::start(command.env("AWS_LAMBDA_MAX_CONCURRENCY", "2")).await)
}

#[tokio::test]
async fn the_runtime_answers_before_each_deadline() {
    let guard = Guard::new().margin(Duration::from_secs(2));
    let Some(function) = start_function("the_runtime_answers_before_each_deadline", guard).await
    else {
        return;
    };

    let error = function.invoke(json!("long_wait"), Deadline::In(20_000)).await.unwrap_err();
    assert_eq!(error["errorMessage"], "the real error");

    // One invocation hangs to its deadline while the others run beside it.
    let (hung, ()) = tokio::join!(function.invoke(json!("hang"), Deadline::In(3000)), async {
        let left = function.invoke(json!("time_left"), Deadline::In(600_000)).await.unwrap();
        assert!((500_000..=598_000).contains(&left.as_u64().unwrap()), "{left}");
        for emulated in [0, 600_000] {
            let left = function.invoke(json!("time_left"), Deadline::Raw(emulated)).await;
            assert_eq!(left, Ok(Value::Null));
        }
    });
    assert_eq!(hung.unwrap_err()["errorType"], "TimedOut");
    assert!(
        parse_metric_lines(&function.output().await).is_empty(),
        "metrics are billed, so they are off by default"
    );
}

#[tokio::test]
async fn every_invocation_prints_one_metric_line() {
    let guard = Guard::new().margin(Duration::from_mins(1)).with_metrics();
    let Some(function) = start_function("every_invocation_prints_one_metric_line", guard).await
    else {
        return;
    };
    function.invoke(json!("retries"), Deadline::In(60_000)).await.unwrap();
    function.invoke(json!("long_wait"), Deadline::In(20_000)).await.unwrap_err();
    function.invoke(json!("panic"), Deadline::In(60_000)).await.unwrap_err();
    function.invoke(json!("hang"), Deadline::Raw(get_unix_ms())).await.unwrap_err();
    function.invoke(json!("hanging_calls"), Deadline::Raw(get_unix_ms())).await.unwrap_err();
    let [retries, long_wait, panic, hang, hanging_calls] =
        &parse_metric_lines(&function.output().await)[..]
    else {
        panic!("expected five metric lines");
    };

    let counts = |line: &Value| {
        json!(["Calls", "Attempts", "Amplification", "GiveUps", "GiveUpReasons"].map(|n| &line[n]))
    };
    assert_eq!(counts(retries), json!([3, 6, 2.0, 1, { "attempts": 1 }]));
    assert_eq!(counts(long_wait), json!([1, 1, 1.0, 1, { "deadline": 1 }]));
    assert_eq!(counts(panic), json!([0, 0, null, 0, {}]));
    assert_eq!(counts(hang), counts(panic));
    assert_eq!(counts(hanging_calls), json!([10, 10, 1.0, 10, { "dropped": 10 }]));

    // Three waits of 100 ms, two of them at the same time.
    let waited = retries["WaitTime"].as_f64().unwrap();
    assert!((199.9..300.0).contains(&waited), "{waited}");
    assert!((retries["WaitGBSeconds"].as_f64().unwrap() - waited / 2000.0).abs() < 1e-9);

    for line in [retries, panic] {
        assert!(line["_aws"]["Timestamp"].as_u64().unwrap() > get_unix_ms() - 600_000);
        let directive = &line["_aws"]["CloudWatchMetrics"][0];
        assert_eq!(directive["Namespace"], "Retry");
        assert_eq!(line[directive["Dimensions"][0][0].as_str().unwrap()], "orders");
        for metric in directive["Metrics"].as_array().unwrap() {
            assert!(line[metric["Name"].as_str().unwrap()].is_number(), "{metric}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_margin_takes_at_most_half_and_a_hang_half_of_that() {
    for (margin, retries_end, dropped) in [(1000, 5000, 5500), (u64::MAX, 3000, 4500)] {
        let mut context = Context::default();
        // The wall clock runs on, so the seconds are many and compared roughly.
        context.deadline = get_unix_ms() + 6_000_000;
        let (started, mut left) = (tokio::time::Instant::now(), None);
        let result = Guard::new().margin(Duration::from_secs(margin)).run(&context, async {
            left = time_left();
            pending::<Result<(), TimedOut>>().await
        });
        result.await.unwrap_err();
        assert!(left.unwrap().as_secs().abs_diff(retries_end) < 100, "{left:?}");
        assert!(started.elapsed().as_secs().abs_diff(dropped) < 100);
    }
}

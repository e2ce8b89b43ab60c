//! Move tasks, which moto lacks, on a loopback server that follows the API model.

use retry_core::testing::Harness;

use super::*;
use crate::fake::make_error;
use crate::support;

fn build_task(started: u64, status: &str, moved: u64) -> Value {
    json!({
        "SourceArn": format!("{ARN}dlq"),
        "StartedTimestamp": started,
        "Status": status,
        "TaskHandle": (status == "RUNNING").then_some("handle"),
        "ApproximateNumberOfMessagesMoved": moved,
        "ApproximateNumberOfMessagesToMove": 30,
        "FailureReason": (status == "FAILED").then_some("CouldNotDetermineMessageSource"),
    })
}

/// Redrives against a server that gives `lists` in turn, and then the last one again.
async fn run_redrive(
    rate: Option<u32>,
    start: Reply,
    mut lists: Vec<Vec<Value>>,
) -> (Fake, Vec<u64>, Result<retry_aws::sqs::Progress, Error>) {
    let fake = Fake::new(move |action, request| match action {
        "StartMessageMoveTask" => start.clone(),
        "ListMessageMoveTasks" if lists.len() > 1 => {
            make_success(&json!({ "Results": lists.remove(0) }))
        }
        "ListMessageMoveTasks" => make_success(&json!({ "Results": lists[0] })),
        _ => reply_normally(action, request),
    });
    let client = aws_sdk_sqs::Client::new(&support::config(&fake.listen().await));
    let queue = Queue::connect(&client, &format!("{URL}q")).await.unwrap();
    let mut reports = Vec::new();
    let result = Harness::new().run(queue.redrive(rate, |p| reports.push(p.moved))).await;
    (fake, reports, result)
}

fn build_start_reply() -> Reply {
    make_success(&json!({ "TaskHandle": "handle" }))
}

#[tokio::test]
async fn progress_is_reported_for_the_new_task_and_not_an_old_one() {
    let old = build_task(1, "COMPLETED", 99);
    let lists = vec![
        vec![old.clone()],
        vec![old.clone()],
        vec![build_task(2, "RUNNING", 0), old.clone()],
        vec![build_task(2, "RUNNING", 20), old.clone()],
        vec![build_task(3, "RUNNING", 5), build_task(2, "COMPLETED", 30), old],
    ];
    let (fake, reports, result) = run_redrive(Some(50), build_start_reply(), lists).await;
    assert_eq!(reports, [0, 20, 30]);
    assert_eq!(result.map(|end| (end.total, end.done)).unwrap(), (Some(30), true));
    let start = json!({ "SourceArn": format!("{ARN}dlq"), "MaxNumberOfMessagesPerSecond": 50 });
    assert_eq!(fake.list_bodies("StartMessageMoveTask"), [start]);
}

#[tokio::test]
async fn a_running_task_is_followed_and_not_started_again() {
    let lists = vec![vec![build_task(1, "RUNNING", 10)], vec![build_task(1, "COMPLETED", 30)]];
    let (fake, reports, _) = run_redrive(None, build_start_reply(), lists).await;
    assert_eq!(reports, [30]);
    assert!(fake.list_bodies("StartMessageMoveTask").is_empty());
}

#[tokio::test]
async fn a_task_that_does_not_complete_is_an_error() {
    for (list, message) in [
        (vec![build_task(1, "FAILED", 4)], "after 4 messages: CouldNotDetermineMessageSource"),
        (vec![build_task(1, "CANCELLED", 7)], "after 7 messages: CANCELLED"),
        (vec![], "does not list it"),
    ] {
        let error = run_redrive(None, build_start_reply(), vec![vec![], list]).await.2.unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[tokio::test]
async fn a_start_that_may_have_worked_is_not_repeated() {
    let (fake, _, result) = run_redrive(None, make_error(500, "InternalError"), vec![vec![]]).await;
    assert_eq!(retry_core::Transient::classify(&result.unwrap_err()), Class::Uncertain);
    assert_eq!(fake.list_bodies("StartMessageMoveTask").len(), 1);
}

#[tokio::test]
async fn a_rate_out_of_range_is_refused_before_any_request() {
    for rate in [0, 501, u32::MAX] {
        let (fake, _, result) = run_redrive(Some(rate), build_start_reply(), vec![vec![]]).await;
        assert!(matches!(result, Err(Error::InvalidRate(_))));
        assert_eq!(fake.list_actions(), ["GetQueueAttributes"]);
    }
}

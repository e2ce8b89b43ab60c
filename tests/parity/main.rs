//! One table of scenarios, run through every front end. Each must give the same trace.

mod front_ends;
mod middleware;
mod scenarios;
mod service;

use std::sync::Arc;
use std::time::Duration;

use retry_core::testing::Harness;
use retry_core::{Class, Outcome, StopReason, retry_block, with_deadline};

use self::front_ends::FrontEnd;
use self::scenarios::{Scenario, list_scenarios};
use self::service::{Failure, Reply, Service};

/// Everything that a user can observe of one call.
#[derive(Debug, PartialEq)]
struct Trace {
    /// `None` if the call was dropped.
    reply: Option<Reply>,
    request_count: usize,
    events: Vec<(u32, Option<Class>, Outcome)>,
    /// Whether an enclosing call refuses to repeat it.
    is_effect: bool,
}

async fn record_trace(front_end: FrontEnd, scenario: &Scenario) -> Trace {
    let (service, harness) = (Arc::new(Service::new(scenario.replies)), Harness::new());
    let mut reply = None;
    let enclosing_call = retry_block!(max = 1, name = "enclosing", keep(reply), async {
        let deadline = scenario.deadline_ms.map(Duration::from_millis);
        let call = with_deadline(deadline, front_end.run_call(scenario, &service));
        reply = tokio::time::timeout(Duration::from_hours(1), call).await.ok();
        Reply::Err(Failure::Busy)
    });
    harness.run(enclosing_call).await.unwrap_err();
    let mut events = harness.events();
    let enclosing_outcome = events.pop().unwrap().outcome;
    let events = events
        .iter()
        .map(|event| (event.attempt, event.verdict.map(|verdict| verdict.class), event.outcome));
    Trace {
        reply,
        request_count: service.get_request_count(),
        events: events.collect(),
        is_effect: enclosing_outcome == Outcome::GaveUp { reason: StopReason::Uncertain },
    }
}

#[tokio::test(start_paused = true)]
async fn the_attribute_gives_the_expected_result() {
    for (scenario, expected) in list_scenarios() {
        let trace = record_trace(FrontEnd::Attribute, &scenario).await;
        let (mut waits_ms, mut stop_reason) = (Vec::new(), None);
        for (_, _, outcome) in trace.events {
            match outcome {
                Outcome::Retrying { wait } => waits_ms.push(wait.as_millis()),
                Outcome::GaveUp { reason } => stop_reason = Some(reason),
                _ => {}
            }
        }
        assert_eq!((&*waits_ms, stop_reason, trace.is_effect), expected, "{scenario:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn every_front_end_gives_the_same_trace() {
    for (scenario, _) in list_scenarios() {
        let expected = record_trace(FrontEnd::Attribute, &scenario).await;
        for front_end in FrontEnd::ALL.into_iter().filter(|it| it.supports_scenario(&scenario)) {
            assert_eq!(
                record_trace(front_end, &scenario).await,
                expected,
                "{front_end:?} {scenario:?}"
            );
        }
    }
}

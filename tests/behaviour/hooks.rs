//! `on_retry` and `on_give_up`.

use retry_core::{StopReason, policy, retry, retry_block, with_deadline};

use crate::support::*;

#[retry(
    base_ms = 100,
    jitter = none,
    on_retry = |error, attempt, wait| log.push(format!("{error} {attempt} {wait:?}")),
    on_give_up = |error, attempt, reason| log.push(format!("{error} {attempt} {reason}"))
)]
async fn call_with_log(service: &Service, log: &mut Vec<String>) -> Reply {
    service.send_request().await
}

#[tokio::test(start_paused = true)]
async fn hooks_see_the_error_the_attempt_and_what_follows() {
    let cases: [(_, &[&str]); 4] = [
        (Service::healthy(), &[]),
        (Service::recovering_after([Busy]), &["busy 1 100ms"]),
        (Service::failing_with(Invalid), &["invalid 1 permanent"]),
        (Service::failing_with(Busy), &["busy 1 100ms", "busy 2 200ms", "busy 3 attempts"]),
    ];
    for (service, expected) in cases {
        let mut log = Vec::new();
        let _ = call_with_log(&service, &mut log).await;
        assert_eq!(log, expected);
    }
}

#[test]
fn with_when_ok_a_hook_sees_the_whole_result() {
    let (service, mut seen) = (Service::with_script([None, Some(Busy), None]), Vec::new());
    let last = retry_block!(
        base_ms = 0,
        when_ok = |_| true,
        on_retry = |result| seen.push(result.copied().map_err(|fault| *fault)),
        on_give_up = |result| seen.push(result.copied().map_err(|fault| *fault)),
        { service.send_request_blocking() }
    );
    assert_eq!((last, seen), (Ok(3), vec![Ok(1), Err(Busy), Ok(3)]));
}

#[retry(
    policy = policy!(max = 2, base_ms = 100, jitter = none),
    budget_ms = budget,
    on_retry = |_| sleep_ms(hook_ms).await,
    on_give_up = |_, _, reason| told.push(reason)
)]
async fn slow_hook(
    service: &Service,
    budget: u64,
    hook_ms: u64,
    told: &mut Vec<StopReason>,
) -> Reply {
    service.send_request().await
}

#[tokio::test(start_paused = true)]
async fn the_wait_starts_when_on_retry_ends() {
    let service = Service::recovering_after([Busy]);
    assert_eq!(slow_hook(&service, 1000, 899, &mut vec![]).await, Ok(2));
    assert_eq!(service.get_arrival_times_ms(), [0, 999]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_on_retry_uses_up_the_budget_and_the_deadline() {
    for (budget, deadline, reason) in
        [(1000, 9000, StopReason::Budget), (9000, 1000, StopReason::Deadline)]
    {
        let (service, mut told) = (Service::recovering_after([Busy]), Vec::new());
        let call = with_deadline(ms(deadline), slow_hook(&service, budget, 900, &mut told));
        assert_eq!(collect_stop_reasons(call).await, (Err(Busy), vec![reason]));
        assert_eq!(
            (told, service.get_request_count(), service.get_elapsed_ms()),
            (vec![reason], 1, 900)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_its_hook_ends_is_exhausted_only_if_it_had_retried() {
    // The budget ends in the first hook, and in the second.
    for (budget, reason) in [(500, StopReason::Budget), (1000, StopReason::Nested)] {
        let inner = || {
            retry_block!(
                base_ms = 100,
                jitter = none,
                budget_ms = budget,
                on_retry = |_| sleep_ms(400).await,
                async { Reply::Err(Busy) }
            )
        };
        let (_, reasons) =
            collect_stop_reasons(retry_block!(max = 2, async { inner().await })).await;
        assert_eq!(reasons, [StopReason::Budget, reason, StopReason::Attempts]);
    }
}

//! `Attempt::mark_progress` and `Attempt::elapsed`.

use retry_core::testing::Harness;
use retry_core::{Policy, StopReason, policy, retry, retry_block};

use crate::support::*;

const POLICY: Policy = policy!(base_ms = 10, jitter = none);

/// Marks progress in the attempts whose numbers are in `advancing`.
#[retry(policy = policy, attempt = attempt, throttle = off)]
async fn transfer(policy: Policy, service: &Service, advancing: &[u32]) -> Reply {
    if advancing.contains(&attempt.number()) {
        attempt.mark_progress();
    }
    service.send_request().await
}

#[tokio::test(start_paused = true)]
async fn progress_restarts_the_attempt_limit_and_the_backoff() {
    let cases: [(&[u32], &[u64]); 5] = [
        (&[], &[10, 20]),
        (&[1], &[10, 20]),
        (&[2], &[10, 10, 20]),
        (&[3], &[10, 20, 10, 20]),
        (&[1, 2, 3, 4, 6], &[10, 10, 10, 10, 20, 10, 20]),
    ];
    for (advancing, expected) in cases {
        let harness = Harness::new().keep_waits();
        harness.run(transfer(POLICY, &Service::failing_with(Busy), advancing)).await.unwrap_err();
        assert_eq!(harness.waits(), expected.iter().copied().map(ms).collect::<Vec<_>>());
        let numbers = harness.events().into_iter().map(|event| event.attempt as usize);
        assert!(numbers.eq(1..=expected.len() + 1), "attempt numbers must not restart");
    }
}

#[tokio::test(start_paused = true)]
async fn progress_does_not_restart_the_budget_or_change_the_class() {
    let advancing: Vec<_> = (1..100).collect();
    let (policy, service) =
        (POLICY.to_builder().budget_ms(45).build().unwrap(), Service::failing_with(Busy));
    assert_eq!(
        collect_stop_reasons(transfer(policy, &service, &advancing)).await.1,
        [StopReason::Budget]
    );
    assert_eq!(service.get_arrival_times_ms(), [0, 10, 20, 30, 40]);

    let service = Service::recovering_after([Busy, Lost]);
    assert_eq!(
        collect_stop_reasons(transfer(POLICY, &service, &advancing)).await.1,
        [StopReason::Uncertain]
    );
}

#[tokio::test(start_paused = true)]
async fn progress_counts_in_an_attempt_that_times_out() {
    let result: Result<u32, Fault> =
        retry_block!(timeout_ms = 5, idempotent, attempt = attempt, async {
            attempt.mark_progress();
            if attempt.number() < 6 {
                std::future::pending::<()>().await;
            }
            Ok(attempt.number())
        })
        .await;
    assert_eq!(result, Ok(6));
}

#[tokio::test(start_paused = true)]
async fn elapsed_counts_from_the_first_poll_with_or_without_a_budget() {
    #[retry(policy = policy, attempt = attempt, keep(times))]
    async fn record_elapsed(policy: Policy, service: &Service, times: &mut Vec<u128>) -> Reply {
        let reply = service.send_request().await;
        times.push(attempt.elapsed().as_millis());
        reply
    }

    for policy in [POLICY, POLICY.to_builder().budget_ms(1000).build().unwrap()] {
        let (service, mut times) = (Service::failing_with(Busy).with_latency_ms(100), Vec::new());
        let call = record_elapsed(policy, &service, &mut times);
        tokio::time::sleep(ms(5000)).await;
        call.await.unwrap_err();
        assert_eq!(times, [100, 210, 330]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_throttle_counts_progress_as_a_success() {
    #[retry(attempt = attempt)]
    async fn receive_chunks(chunk_time_ms: u64) -> Result<u32, Fault> {
        tokio::time::sleep(ms(chunk_time_ms)).await;
        attempt.mark_progress();
        if attempt.number() < 10 { Err(Busy) } else { Ok(attempt.number()) }
    }

    for (call_count, chunk_time_ms) in [(50, 1), (200, 20), (200, 1000)] {
        let calls: tokio::task::JoinSet<_> =
            (0..call_count).map(|_| receive_chunks(chunk_time_ms)).collect();
        let failure_count = calls.join_all().await.iter().filter(|reply| reply.is_err()).count();
        assert_eq!(failure_count, 0, "{call_count} calls, {chunk_time_ms} ms for each chunk");
    }
}

#[tokio::test(start_paused = true)]
async fn the_nesting_limit_does_not_stop_a_retry_after_progress() {
    let service = Service::failing_with(Busy);
    let call = retry_block!(max = 2, attempt = attempt, async {
        let advancing: &[u32] = if attempt.number() == 1 { &[] } else { &[1, 2, 3] };
        transfer(POLICY, &service, advancing).await
    });
    let expected = [StopReason::Attempts, StopReason::Nested, StopReason::Attempts];
    assert_eq!(collect_stop_reasons(call).await.1, expected);
    assert_eq!(service.get_request_count(), 3 + 4);
}

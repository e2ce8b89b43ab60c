//! `timeout_ms` and `cancel`.

use std::io;

use retry_core::testing::Harness;
use retry_core::{Aborted, StopReason, retry, retry_block, with_deadline};
use tokio_util::sync::CancellationToken;

use crate::support::*;

const TIMED_OUT: Reply = Err(Fault::Aborted(Aborted::TimedOut));
const CANCELLED: Reply = Err(Fault::Aborted(Aborted::Cancelled));

#[retry(base_ms = 100, jitter = none, timeout_ms = 1000, budget_ms = budget, idempotent = repeat)]
async fn call_with_timeout(service: &Service, budget: u64, repeat: bool) -> Reply {
    service.send_request().await
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_repeated_only_if_idempotent() {
    let cases: [(_, _, &[u128], _); 2] = [
        (true, StopReason::Attempts, &[0, 1100, 2300], 3300),
        (false, StopReason::Uncertain, &[0], 1000),
    ];
    for (repeat, reason, arrivals, end) in cases {
        let service = Service::healthy().with_latency_ms(1001);
        assert_eq!(
            collect_stop_reasons(call_with_timeout(&service, u64::MAX, repeat)).await,
            (TIMED_OUT, vec![reason])
        );
        assert_eq!(
            (service.get_arrival_times_ms().as_slice(), service.get_elapsed_ms()),
            (arrivals, end)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_that_comes_with_the_timeout_wins() {
    assert_eq!(
        call_with_timeout(&Service::healthy().with_latency_ms(1000), u64::MAX, false).await,
        Ok(1)
    );
}

#[tokio::test(start_paused = true)]
async fn the_budget_or_the_deadline_cuts_a_timeout_short() {
    for (budget, deadline, reason) in
        [(1500, 9000, StopReason::Budget), (9000, 1500, StopReason::Deadline)]
    {
        let service = Service::healthy().with_latency_ms(5000);
        let call = with_deadline(ms(deadline), call_with_timeout(&service, budget, true));
        assert_eq!(collect_stop_reasons(call).await, (TIMED_OUT, vec![reason]));
        assert_eq!(
            (service.get_arrival_times_ms(), service.get_elapsed_ms()),
            (vec![0, 1100], 1500)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn no_classifier_makes_a_timeout_safe_to_repeat() {
    let service = Service::healthy().with_latency_ms(5000);
    let call = retry_block!(timeout_ms = 10, idempotent = false, when = |_| true, async {
        service.send_request().await
    });
    assert_eq!(collect_stop_reasons(call).await, (TIMED_OUT, vec![StopReason::Uncertain]));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_needs_no_place_in_the_list_of_on() {
    #[retry(on(io::Error), timeout_ms = 10, idempotent)]
    async fn erased(service: &Service) -> anyhow::Result<usize> {
        Ok(service.send_request().await?)
    }

    let service = Service::healthy().with_latency_ms(5000);
    assert_eq!(erased(&service).await.unwrap_err().downcast_ref(), Some(&Aborted::TimedOut));
    assert_eq!(service.get_request_count(), 3);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_timed_out_is_dropped_before_the_wait() {
    let lock = tokio::sync::Mutex::new(());
    let call = retry_block!(timeout_ms = 10, idempotent, async {
        let _held = lock.lock().await;
        std::future::pending::<Reply>().await
    });
    let (_, free) = tokio::join!(call, async {
        sleep_ms(11).await;
        lock.try_lock().is_ok()
    });
    assert!(free);
}

#[tokio::test(start_paused = true)]
async fn a_busy_attempt_cannot_starve_its_timeout() {
    let call = retry_block!(timeout_ms = 10, idempotent = false, async {
        for _ in 0..100_000 {
            tokio::task::consume_budget().await;
        }
        Ok(0)
    });
    let (reply, ()) = tokio::join!(biased; call, async {
        tokio::spawn(tokio::time::advance(ms(20))).await.unwrap();
    });
    assert_eq!(reply, TIMED_OUT);
}

#[retry(base_ms = base, jitter = none, cancel = token.cancelled(), when = |_| true)]
async fn cancellable(service: &Service, base: u64, token: &CancellationToken) -> Reply {
    service.send_request().await
}

#[tokio::test(start_paused = true)]
async fn cancel_ends_a_wait_and_never_an_attempt() {
    // Attempts run from 0 to 50 and from 150 to 200.
    let cases = [
        (Service::failing_with(Busy), 20, CANCELLED, 1, 50),
        (Service::failing_with(Busy), 70, CANCELLED, 1, 70),
        (Service::failing_with(Busy), 250, CANCELLED, 2, 250),
        (Service::healthy(), 20, Ok(1), 1, 50),
        (Service::recovering_after([Busy]), 170, Ok(2), 2, 200),
    ];
    for (service, cancel_at, expected, requests, end) in cases {
        let (service, token) = (service.with_latency_ms(50), CancellationToken::new());
        let started = service.get_elapsed_ms();
        let (reply, ()) = tokio::join!(cancellable(&service, 100, &token), async {
            sleep_ms(cancel_at).await;
            token.cancel();
        });
        assert_eq!(
            (reply, service.get_request_count(), service.get_elapsed_ms() - started),
            (expected, requests, end)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn cancel_beats_a_zero_wait_and_is_reported_without_an_attempt() {
    let (harness, service, token) =
        (Harness::new(), Service::failing_with(Busy), CancellationToken::new());
    token.cancel();
    assert_eq!(harness.run(cancellable(&service, 0, &token)).await, CANCELLED);
    assert_eq!((service.get_request_count(), harness.attempts()), (1, 1));
    assert_eq!(harness.stops(), [StopReason::Cancelled]);
}

#[tokio::test(start_paused = true)]
async fn one_cancel_future_spans_all_waits() {
    let (service, mut told) = (Service::failing_with(Busy), None);
    let call = retry_block!(
        forever,
        base_ms = 100,
        factor = 1,
        jitter = none,
        cancel = tokio::time::sleep(ms(250)),
        on_give_up = |error, attempt, reason| told = Some((*error, attempt, reason)),
        async { service.send_request().await }
    );
    assert_eq!(call.await, CANCELLED);
    assert_eq!(service.get_elapsed_ms(), 250);
    assert_eq!(told, Some((Aborted::Cancelled.into(), 3, StopReason::Cancelled)));
}

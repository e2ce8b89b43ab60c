//! A time limit from outside.

use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use retry_core::testing::Harness;
use retry_core::{StopReason, retry_block, time_left, with_deadline, with_deadline_blocking};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn no_wait_starts_that_would_reach_the_deadline() {
    use StopReason::{Attempts, Deadline};
    for (deadline, requests, reason) in
        [(0, 1, Deadline), (100, 1, Deadline), (101, 2, Deadline), (301, 3, Attempts)]
    {
        let service = Service::failing_with(Busy);
        let call = with_deadline(ms(deadline), call_with_three_attempts(&service));
        assert_eq!(collect_stop_reasons(call).await, (Err(Busy), vec![reason]));
        assert_eq!(service.get_request_count(), requests);

        let (harness, service) = (Harness::new(), Service::failing_with(Busy));
        let call =
            || with_deadline_blocking(ms(deadline), || call_blocking_with_three_attempts(&service));
        assert_eq!(harness.run_blocking(call), Err(Busy));
        assert_eq!((service.get_request_count(), harness.stops()), (requests, vec![reason]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_does_not_cancel_an_attempt() {
    let service = Service::healthy().with_latency_ms(500);
    let call =
        with_deadline(ms(100), async { (call_with_three_attempts(&service).await, time_left()) });
    assert_eq!(call.await, (Ok(1), Some(Duration::ZERO)));
}

#[tokio::test(start_paused = true)]
async fn the_earlier_of_two_deadlines_wins_and_the_outer_returns() {
    let cases = [(Some(ms(50)), 50), (Some(ms(500)), 100), (None, 100), (Some(Duration::MAX), 100)];
    for (inner, expected) in cases {
        let seen = with_deadline(ms(100), async {
            let inside = with_deadline(inner, async { time_left() }).await;
            [inside, with_deadline_blocking(inner, time_left), time_left()]
        });
        assert_eq!(seen.await, [expected, expected, 100].map(|left| Some(ms(left))));
    }
    assert_eq!(time_left(), None);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_counts_from_when_it_is_made() {
    let left = with_deadline(ms(100), async { time_left() });
    sleep_ms(30).await;
    assert_eq!(left.await, Some(ms(70)));
}

#[tokio::test(start_paused = true)]
async fn a_deadline_is_inherited_and_a_budget_is_not() {
    let service = Service::failing_with(Busy);
    let outer = || {
        retry_block!(max = 1, budget_ms = 50, async { call_with_three_attempts(&service).await })
    };
    outer().await.unwrap_err();
    assert_eq!(service.get_request_count(), 3);
    with_deadline(ms(50), outer()).await.unwrap_err();
    assert_eq!(service.get_request_count(), 3 + 1);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_never_reaches_a_sibling() {
    let (limited, free) =
        (Service::failing_with(Busy).with_latency_ms(10), Service::failing_with(Busy));
    let _ = tokio::join!(
        with_deadline(ms(200), call_with_three_attempts(&limited)),
        call_with_three_attempts(&free)
    );
    assert_eq!((limited.get_request_count(), free.get_request_count()), (2, 3));
}

#[tokio::test(start_paused = true)]
async fn a_spawned_task_has_only_the_deadline_that_it_is_given() {
    let seen = with_deadline(ms(100), async {
        sleep_ms(30).await;
        let left = time_left();
        let bare = tokio::spawn(async { time_left() });
        let carried = tokio::spawn(with_deadline(left, async { time_left() }));
        let blocking = tokio::task::spawn_blocking(move || with_deadline_blocking(left, time_left));
        [bare.await, carried.await, blocking.await].map(Result::unwrap)
    });
    assert_eq!(seen.await, [None, Some(ms(70)), Some(ms(70))]);
}

#[test]
fn a_deadline_follows_its_future_to_another_thread() {
    let mut call = pin!(with_deadline(Duration::ZERO, async {
        smol::future::yield_now().await;
        time_left()
    }));
    assert_eq!(poll_once(call.as_mut()), Poll::Pending);
    assert_eq!(time_left(), None);
    let moved = std::thread::scope(|scope| scope.spawn(|| (poll_once(call), time_left())).join());
    assert_eq!(moved.unwrap(), (Poll::Ready(Some(Duration::ZERO)), None));
}

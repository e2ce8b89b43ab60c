//! The circuit breaker, as an option of a call.

use std::sync::Arc;

use retry_core::BreakerState::{Closed, Open};
use retry_core::{Aborted, Breaker, Class, StopReason, breaker, retry, retry_block};
use tokio::time::timeout;

use crate::breaker::make_half_open;
use crate::support::*;

const REFUSED: Reply = Err(Fault::Aborted(Aborted::BreakerOpen));

#[retry(base_ms = 100, jitter = none, breaker = breaker)]
async fn call_with_breaker(service: &Service, breaker: &Breaker) -> Reply {
    service.send_request().await
}

#[tokio::test(start_paused = true)]
async fn the_call_that_opens_it_returns_its_real_error_and_the_next_is_refused() {
    let (service, breaker) = (Service::failing_with(Busy), breaker!(min_calls = 2));
    for expected in [Err(Busy), REFUSED] {
        let outcome = collect_stop_reasons(call_with_breaker(&service, &breaker)).await;
        assert_eq!(outcome, (expected, vec![StopReason::BreakerOpen]));
        assert_eq!((service.get_request_count(), service.get_elapsed_ms()), (2, 100));
    }
}

#[tokio::test(start_paused = true)]
async fn a_breaker_that_opens_during_a_wait_refuses_the_next_attempt() {
    let (service, breaker) = (Service::failing_with(Busy), Breaker::new());
    let (reply, ()) = tokio::join!(call_with_breaker(&service, &breaker), async {
        sleep_ms(50).await;
        breaker.open_for(ms(1000));
    });
    assert_eq!((reply, service.get_request_count()), (REFUSED, 1));
}

#[tokio::test(start_paused = true)]
async fn one_static_serves_async_and_blocking_functions() {
    static SEARCH: Breaker = breaker!(min_calls = 1);

    #[retry(breaker = SEARCH, when = |_| true)]
    fn call_blocking(service: &Service) -> Reply {
        service.send_request_blocking()
    }

    let service = Service::recovering_after([Busy]);
    assert_eq!(call_with_breaker(&service, &SEARCH).await, Err(Busy));
    assert_eq!((call_blocking(&service), service.get_request_count()), (REFUSED, 1));
}

#[tokio::test(start_paused = true)]
async fn each_attempt_counts_once() {
    // Two first-try successes, and a failure with its successful retry.
    let breaker = breaker!(min_calls = 5, failure_ratio = 0.4);
    let service = Service::with_script([None, None, Some(Busy), None, Some(Busy)]);
    for expected in [Ok(1), Ok(2), Ok(4), Err(Busy)] {
        assert_eq!(breaker.state(), Closed);
        assert_eq!(call_with_breaker(&service, &breaker).await, expected);
    }
    assert_eq!((breaker.state(), service.get_request_count()), (Open, 5));
}

#[tokio::test(start_paused = true)]
async fn of_ten_callers_one_probes_and_closes_it() {
    let breaker = Arc::new(make_half_open(Breaker::builder()).await);
    let service = Arc::new(Service::healthy().with_latency_ms(10));
    let calls = (0..10).map(|_| {
        let (service, breaker) = (Arc::clone(&service), Arc::clone(&breaker));
        retry_block!(breaker = breaker, async move { service.send_request().await })
    });
    let replies = calls.collect::<tokio::task::JoinSet<_>>().join_all().await;
    assert_eq!(replies, [&[REFUSED; 9][..], &[Ok(1)]].concat());
    assert_eq!(breaker.state(), Closed);
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_fails_is_not_retried() {
    for (fault, state) in [(Busy, Open), (Invalid, Closed)] {
        let (service, breaker) =
            (Service::recovering_after([fault]), make_half_open(Breaker::builder()).await);
        assert_eq!(call_with_breaker(&service, &breaker).await, Err(fault));
        assert_eq!((breaker.state(), breaker.admit().is_ok()), (state, state == Closed));
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_and_a_bad_value_are_failures_but_polling_is_not() {
    let service = Service::healthy().with_latency_ms(100);
    let breaker = breaker!(min_calls = 1, failure_ratio = 0.1);
    let polled = retry_block!(breaker = breaker, when_ok = |_| true, async {
        service.send_request_blocking()
    });
    assert_eq!((polled.await, breaker.state()), (Ok(3), Closed));

    let bad = retry_block!(breaker = breaker, when_ok = |_| Class::Transient, {
        service.send_request_blocking()
    });
    assert_eq!((bad, breaker.state()), (Ok(4), Open));

    let breaker = breaker!(min_calls = 1);
    let timed = retry_block!(breaker = breaker, timeout_ms = 10, idempotent, async {
        service.send_request().await
    });
    assert_eq!((timed.await, breaker.state()), (Err(Aborted::TimedOut.into()), Open));
}

#[tokio::test(start_paused = true)]
async fn attempts_that_hang_until_they_are_dropped_open_it() {
    struct Client {
        breaker: Breaker,
        request_count: u32,
    }

    impl Client {
        #[retry(breaker = self.breaker)]
        async fn hang(&mut self) -> Reply {
            self.count_request();
            std::future::pending().await
        }

        fn count_request(&mut self) {
            self.request_count += 1;
        }
    }

    let mut client = Client { breaker: Breaker::new(), request_count: 0 };
    for _ in 0..20 {
        timeout(ms(100), client.hang()).await.unwrap_err();
    }
    assert_eq!(timeout(ms(100), client.hang()).await, Ok(REFUSED));
    assert_eq!(client.request_count, 20);
}

#[tokio::test(start_paused = true)]
async fn calls_that_are_dropped_while_others_succeed_leave_it_closed() {
    let (fast, slow) =
        (Service::healthy().with_latency_ms(10), Service::healthy().with_latency_ms(1000));
    let breaker = Breaker::new();
    for _ in 0..50 {
        let losers =
            futures_util::future::join_all((0..30).map(|_| call_with_breaker(&slow, &breaker)));
        tokio::select! {
            biased;
            _ = losers => panic!("the slow calls ended first"),
            reply = call_with_breaker(&fast, &breaker) => reply.unwrap(),
        };
        sleep_ms(100).await;
    }
    assert_eq!((breaker.state(), slow.get_request_count()), (Closed, 50 * 30));
}

#[tokio::test(start_paused = true)]
async fn calls_that_are_dropped_during_a_wait_count_only_their_attempts() {
    let (service, breaker) = (Service::failing_with(Busy), breaker!(min_calls = 3));
    for expected in [Closed, Closed, Open] {
        let _ = timeout(ms(50), call_with_breaker(&service, &breaker)).await;
        assert_eq!(breaker.state(), expected);
    }
}

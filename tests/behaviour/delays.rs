//! The `delays` option.

use std::cell::Cell;
use std::iter::{from_fn, repeat, successors};
use std::time::Duration;

use retry_core::testing::Harness;
use retry_core::{StopReason, policy, retry, retry_block, with_deadline};

use crate::support::*;

#[retry(delays = delays, throttle = off)]
async fn call_with_delays(service: &Service, delays: impl IntoIterator<Item = Duration>) -> Reply {
    service.send_request().await
}

/// The waits of a blocking call that fails.
fn record_waits(call: impl FnOnce() -> Reply) -> Vec<Duration> {
    let harness = Harness::new();
    harness.run_blocking(call).unwrap_err();
    harness.waits()
}

#[tokio::test(start_paused = true)]
async fn the_end_of_the_schedule_ends_the_call() {
    let fibonacci = successors(Some((10, 10)), |&(a, b)| Some((b, a + b))).map(|pair| ms(pair.0));
    let cases: [(Vec<Duration>, &[u128]); 5] = [
        (vec![], &[0]),
        ([50, 0, 5].map(ms).into(), &[0, 50, 50, 55]),
        ((1..=4).map(|step| ms(10) * step).collect(), &[0, 10, 30, 60, 100]),
        (fibonacci.take(5).collect(), &[0, 10, 20, 40, 70, 120]),
        (vec![ms(3_600_000)], &[0, 3_600_000]),
    ];
    for (delays, expected) in cases {
        let service = Service::failing_with(Busy);
        let result = collect_stop_reasons(call_with_delays(&service, delays)).await;
        assert_eq!(result, (Err(Busy), vec![StopReason::Attempts]));
        assert_eq!(service.get_arrival_times_ms(), expected);
    }
}

#[test]
fn a_delay_is_exact_in_any_unit() {
    let delays = [Duration::from_nanos(1), ms(7), Duration::from_micros(1500), ms(u64::MAX)];
    assert_eq!(record_waits(|| retry_block!(delays = &delays, { Err(Busy) })), delays);
}

#[test]
fn the_expression_runs_once_and_a_success_takes_no_delay() {
    let (evaluation_count, delay_count) = (&Cell::new(0), &Cell::new(0));
    let make_delays = || {
        evaluation_count.set(evaluation_count.get() + 1);
        repeat(Duration::ZERO).inspect(|_| delay_count.set(delay_count.get() + 1))
    };
    let service = Service::recovering_after([Busy; 5]);
    assert_eq!(
        retry_block!(delays = make_delays(), throttle = off, { service.send_request_blocking() }),
        Ok(6)
    );
    assert_eq!((evaluation_count.get(), delay_count.get()), (1, 5));
}

#[test]
fn a_stated_limit_cap_or_jitter_applies() {
    let delays = [10, 100, 1000].map(ms);
    assert_eq!(record_waits(|| retry_block!(delays = delays, max = 3, { Err(Busy) })), delays[..2]);
    let waits = record_waits(|| retry_block!(delays = delays, max_delay_ms = 50, { Err(Busy) }));
    assert_eq!(waits, [10, 50, 50].map(ms));

    let waits = record_waits(|| retry_block!(delays = delays, jitter = full, { Err(Busy) }));
    assert!(waits.len() == 3 && waits != delays);
    assert!(waits.iter().zip(delays).all(|(wait, delay)| *wait <= delay));

    let policy = policy!(max = 3, base_ms = 1, factor = 9, max_delay_ms = 70, jitter = none);
    let waits = record_waits(|| retry_block!(delays = delays, policy = policy, { Err(Busy) }));
    assert_eq!(waits, [10, 70].map(ms));
}

#[tokio::test(start_paused = true)]
async fn classes_and_hints_apply() {
    for (fault, reason) in [(Invalid, StopReason::Permanent), (Lost, StopReason::Uncertain)] {
        let service = Service::failing_with(fault);
        let result = collect_stop_reasons(call_with_delays(&service, repeat(ms(1)))).await;
        assert_eq!(result, (Err(fault), vec![reason]));
    }
    let service = Service::with_script([Some(SlowDown(ms(120_000))), Some(SlowDown(ms(1)))]);
    call_with_delays(&service, [ms(10); 2]).await.unwrap_err();
    assert_eq!(service.get_arrival_times_ms(), [0, 120_000, 120_010]);
}

#[tokio::test(start_paused = true)]
async fn the_budget_and_the_deadline_end_an_infinite_schedule() {
    let service = Service::failing_with(Busy);
    let call = retry_block!(delays = repeat(ms(40)), budget_ms = 100, async {
        service.send_request_blocking()
    });
    assert_eq!(collect_stop_reasons(call).await.1, [StopReason::Budget]);
    assert_eq!(service.get_arrival_times_ms(), [0, 40, 80]);

    let call = with_deadline(ms(100), call_with_delays(&service, repeat(ms(40))));
    assert_eq!(collect_stop_reasons(call).await.1, [StopReason::Deadline]);
}

#[tokio::test(start_paused = true)]
async fn the_throttle_applies() {
    #[retry(delays = [ms(1); 3])]
    async fn call(service: &Service) -> Reply {
        service.send_request().await
    }

    let harness = Harness::new().keep_waits();
    let mut calls = tokio::task::JoinSet::new();
    let service = std::sync::Arc::new(Service::failing_with(Busy));
    for _ in 0..500 {
        let service = service.clone();
        calls.spawn(harness.run(async move { call(&service).await }));
        tokio::time::sleep(ms(1)).await;
    }
    calls.join_all().await;
    assert!(harness.stops().contains(&StopReason::Throttled));
}

#[test]
fn progress_restarts_a_schedule_that_is_not_clone() {
    let mut remaining = vec![ms(30), ms(20), ms(10)];
    let delays: Box<dyn Iterator<Item = Duration>> = Box::new(from_fn(move || remaining.pop()));
    let waits = record_waits(|| {
        retry_block!(delays = delays, attempt = attempt, {
            if [3, 6].contains(&attempt.number()) {
                attempt.mark_progress();
            }
            Err(Busy)
        })
    });
    assert_eq!(waits, [10, 20, 10, 20, 30, 10, 20, 30].map(ms));
}

#[test]
fn only_the_first_1024_delays_are_replayed() {
    let waits = record_waits(|| {
        retry_block!(delays = (1..=1030).map(ms), attempt = attempt, {
            if attempt.number() == 1029 {
                attempt.mark_progress();
            }
            Err(Busy)
        })
    });
    let expected: Vec<_> = (1..=1028).chain(1..=1024).chain(1029..=1030).map(ms).collect();
    assert_eq!(waits, expected);
}

#[tokio::test(start_paused = true)]
async fn a_call_with_borrowed_delays_can_be_spawned() {
    struct Client {
        delays_ms: Vec<u64>,
        delays: Vec<Duration>,
        service: Service,
    }

    impl Client {
        #[retry(delays = self.delays_ms.iter().map(|delay| ms(*delay)))]
        async fn call_with_closure(&self) -> Reply {
            self.service.send_request().await
        }

        #[retry(delays = self.delays.iter().filter(|delay| !delay.is_zero()), attempt = _attempt)]
        async fn call_with_replay(&self) -> Reply {
            self.service.send_request().await
        }
    }

    let service = Service::with_script([Some(Busy), None, Some(Busy), None]);
    let client = Client { delays_ms: vec![5], delays: vec![ms(7)], service };
    let task = tokio::spawn(async move {
        assert_eq!(
            (client.call_with_closure().await, client.call_with_replay().await),
            (Ok(2), Ok(4))
        );
        client.service.get_arrival_times_ms()
    });
    assert_eq!(task.await.unwrap(), [0, 5, 5, 12]);
}

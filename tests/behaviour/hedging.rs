//! A second attempt beside a slow one.

use std::cell::Cell;
use std::sync::Mutex;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use retry_core::request::{RequestGuard, RequestId, RequestOutcome};
use retry_core::testing::Harness;
use retry_core::{
    Breaker, BreakerState, Event, Outcome, StopReason, Throttle, policy, retry, retry_block,
    with_deadline,
};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

/// The latency in milliseconds and the fault of each attempt.
type Script = [(u64, Option<Fault>)];

/// Returns the number of the attempt that succeeded.
async fn run_script(script: &Script, attempt_number: u32) -> Reply {
    let (latency_ms, fault) = script[attempt_number as usize - 1];
    sleep(ms(latency_ms)).await;
    fault.map_or(Ok(attempt_number as usize), Err)
}

#[retry(max = max, base_ms = 100, factor = 1, jitter = none, idempotent, hedge_ms = 30, attempt = attempt)]
async fn call_hedged(max: u32, script: &Script) -> Reply {
    run_script(script, attempt.number()).await
}

#[tokio::test(start_paused = true)]
async fn the_first_success_or_permanent_failure_or_the_last_failure_decides() {
    let slow_down = Some(SlowDown(ms(5000)));
    let cases: [(u32, &Script, Reply, u128); 11] = [
        (3, &[(29, None)], Ok(1), 29),
        (3, &[(1000, None), (10, None)], Ok(2), 40),
        (3, &[(35, None), (10, None)], Ok(1), 35),
        (3, &[(1000, None), (10, Some(Busy))], Ok(1), 1000),
        (3, &[(40, Some(Lost)), (500, None)], Ok(2), 530),
        (3, &[(1000, None), (10, Some(Invalid))], Err(Invalid), 40),
        (2, &[(50, Some(Lost)), (10, Some(Busy))], Err(Lost), 50),
        // The third attempt is the last, so it has no hedge.
        (3, &[(50, Some(Busy)), (10, Some(Busy)), (500, None)], Ok(3), 650),
        (4, &[(50, Some(Busy)), (10, Some(Busy)), (500, None), (1, None)], Ok(4), 181),
        (3, &[(50, Some(Busy)), (10, slow_down), (1, None)], Ok(3), 5051),
        (1, &[(1000, None)], Ok(1), 1000),
    ];
    for (max, script, expected, expected_ms) in cases {
        let (start, harness) = (Instant::now(), Harness::new().keep_waits());
        let reply = harness.run(call_hedged(max, script)).await;
        assert_eq!((reply, start.elapsed().as_millis()), (expected, expected_ms), "{script:?}");
        assert_eq!(harness.attempts(), script.len(), "{script:?}");
        assert_eq!(harness.events().iter().filter(|event| event.is_first()).count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn events_tell_hedges_from_retries_and_name_the_winner() {
    use Outcome::{Hedging, Succeeded, Superseded};
    for (first_latency_ms, is_hedge_winner) in [(1000, true), (35, false)] {
        let harness = Harness::new().keep_waits();
        harness.run(call_hedged(3, &[(first_latency_ms, None), (10, None)])).await.unwrap();
        let events: Vec<_> = harness
            .events()
            .iter()
            .map(|event| (event.outcome, event.attempt, event.is_hedge))
            .collect();
        assert_eq!(
            events,
            [
                (Hedging, 2, true),
                (Superseded, 2, !is_hedge_winner),
                (Succeeded, 2, is_hedge_winner)
            ]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_ends_each_of_its_attempts_once() {
    use Outcome::{Dropped, Superseded};
    let (slow, failing) = ((1000, None), (40, Some(Busy)));
    for (script, is_hedge_superseded) in
        [([slow, slow], true), ([slow, failing], true), ([failing, slow], false)]
    {
        let harness = Harness::new().keep_waits();
        harness.run(timeout(ms(100), call_hedged(3, &script))).await.unwrap_err();
        let ends = harness.events().into_iter().filter(Event::ends_attempt);
        assert_eq!(
            ends.map(|event| (event.outcome, event.is_hedge)).collect::<Vec<_>>(),
            [(Superseded, is_hedge_superseded), (Dropped, !is_hedge_superseded)],
            "{script:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_hint_applies_when_the_other_attempt_times_out() {
    let rate_limited = (40, Some(SlowDown(ms(5000))));
    for script in [[(1000, None), rate_limited, (1, None)], [rate_limited, (1000, None), (1, None)]]
    {
        let harness = Harness::new().keep_waits();
        let call = retry_block!(
            idempotent,
            hedge_ms = 30,
            timeout_ms = 100,
            jitter = none,
            attempt = attempt,
            async { run_script(&script, attempt.number()).await }
        );
        assert_eq!(harness.run(call).await, Ok(3));
        assert_eq!(harness.waits(), [ms(5000)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hedge_counts_in_the_exponent_of_the_backoff() {
    const SCRIPT: &Script = &[(50, Some(Busy)), (10, Some(Busy)), (1, None)];
    for policy in
        [policy!(base_ms = 100, jitter = none), policy!(forever, base_ms = 100, jitter = none)]
    {
        let harness = Harness::new().keep_waits();
        let call =
            retry_block!(policy = policy, idempotent, hedge_ms = 30, attempt = attempt, async {
                run_script(SCRIPT, attempt.number()).await
            });
        assert_eq!(harness.run(call).await, Ok(3));
        assert_eq!(harness.waits(), [ms(200)]);
    }
}

/// Starts a call each millisecond, and returns how many attempts they made.
async fn count_attempts<F: Future + Send + 'static>(
    call_count: usize,
    call: impl Fn() -> F,
) -> usize {
    let (harness, mut tasks) = (Harness::new().keep_waits(), JoinSet::new());
    for _ in 0..call_count {
        let call = harness.run(call());
        tasks.spawn(async { drop(call.await) });
        sleep(ms(1)).await;
    }
    tasks.join_all().await;
    harness.attempts()
}

#[tokio::test(start_paused = true)]
async fn hedges_are_limited_to_a_tenth_of_the_calls_and_a_burst() {
    let call = || call_hedged(3, &[(100, None), (100, None)]);
    assert_eq!(count_attempts(10, call).await, 20);
    assert!((1090..=1110).contains(&count_attempts(1000, call).await));
}

#[tokio::test(start_paused = true)]
async fn neither_retries_nor_a_healthy_period_add_to_the_limit() {
    let harness = Harness::new().keep_waits();
    harness.run(call_hedged(200, &[(100, Some(Busy)); 200])).await.unwrap_err();
    let events = harness.events();
    assert_eq!(events.iter().filter(|event| event.outcome == Outcome::Hedging).count(), 10);

    count_attempts(2000, || call_hedged(3, &[(1, None)])).await;
    let attempt_count = count_attempts(100, || call_hedged(3, &[(100, None); 2])).await;
    assert!((115..=120).contains(&attempt_count), "{attempt_count}");
}

#[tokio::test(start_paused = true)]
async fn a_fan_out_hedges_up_to_a_tenth_of_its_calls() {
    const SLOW: &Script = &[(1000, None), (10, None)];
    for (slow_interval, expected_hedge_count) in [(50, 20), (10, 100), (1, 110)] {
        let call =
            |index| call_hedged(3, if index % slow_interval == 0 { SLOW } else { &SLOW[1..] });
        let replies = (0..1000).map(call).collect::<JoinSet<_>>().join_all().await;
        assert_eq!(replies.iter().filter(|&&reply| reply == Ok(2)).count(), expected_hedge_count);
        // Restores the burst.
        count_attempts(100, || call_hedged(3, &SLOW[1..])).await;
    }
}

#[tokio::test(start_paused = true)]
async fn hedging_two_percent_of_slow_requests_meets_the_latency_and_load_targets() {
    let mut rng = SmallRng::seed_from_u64(1);
    let mut tasks = JoinSet::new();
    let harness = Harness::new().keep_waits();
    for _ in 0..10_000 {
        let script = [(); 2].map(|()| (if rng.random_bool(0.02) { 1000 } else { 10 }, None));
        tasks.spawn(harness.run(async move {
            let start = Instant::now();
            call_hedged(3, &script).await.unwrap();
            start.elapsed()
        }));
        sleep(ms(1)).await;
    }
    let mut latencies = tasks.join_all().await;
    latencies.sort();
    assert_eq!(latencies[9989], ms(40), "p99.9");
    assert!(harness.attempts() <= 10_300);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_loser_counts_against_neither_the_breaker_nor_the_throttle() {
    let (breaker, throttle) =
        (Breaker::builder().min_calls(1).failure_ratio(0.01).build().unwrap(), Throttle::new());
    let call = async |script: &Script| {
        retry_block!(
            idempotent,
            hedge_ms = 30,
            breaker = breaker,
            throttle = throttle,
            attempt = attempt,
            async { run_script(script, attempt.number()).await }
        )
        .await
    };
    for _ in 0..50 {
        assert_eq!(call(&[(1000, None), (10, None)]).await, Ok(2));
        for _ in 0..9 {
            assert_eq!(call(&[(1, None)]).await, Ok(1));
        }
    }
    assert_eq!(breaker.state(), BreakerState::Closed);
}

#[tokio::test(start_paused = true)]
async fn there_is_no_hedge_while_the_breaker_is_not_closed_or_after_the_deadline() {
    const SCRIPT: &Script = &[(1000, None), (10, None)];
    let breaker = Breaker::new();
    breaker.open_for(ms(1));
    sleep(ms(2)).await;
    let probe =
        retry_block!(idempotent, hedge_ms = 30, breaker = breaker, attempt = attempt, async {
            run_script(SCRIPT, attempt.number()).await
        });
    assert_eq!(probe.await, Ok(1));
    assert_eq!(with_deadline(ms(20), call_hedged(3, SCRIPT)).await, Ok(1));
    let is_idempotent = std::hint::black_box(false);
    let write = retry_block!(idempotent = is_idempotent, hedge_ms = 30, attempt = attempt, async {
        run_script(SCRIPT, attempt.number()).await
    });
    assert_eq!(write.await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn there_is_no_hedge_while_the_throttle_is_engaged() {
    static THROTTLE: Throttle = Throttle::new();

    #[retry(idempotent, hedge = Duration::from_millis(30), throttle = THROTTLE, attempt = attempt)]
    async fn call(script: &Script) -> Reply {
        run_script(script, attempt.number()).await
    }

    const SLOW: &Script = &[(100, None), (10, None)];
    assert_eq!(call(SLOW).await, Ok(2));
    count_attempts(2000, || call(&[(1, Some(Busy)); 3])).await;
    assert_eq!(call(SLOW).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn both_attempts_have_the_same_keys() {
    let keys = Mutex::new(Vec::new());
    let call = retry_block!(idempotent, hedge_ms = 30, attempt = attempt, keep(keys), async {
        for index in 0..2 {
            let id = RequestId::new("table", "Transact", &[]);
            let (guard, key) = RequestGuard::start_write_with_generated_key(id).unwrap();
            keys.lock().unwrap().push((index, key, attempt.idempotency_key()));
            sleep(ms(40)).await;
            guard.finish(RequestOutcome::Applied);
        }
        Reply::Ok(0)
    });
    call.await.unwrap();
    let keys = keys.into_inner().unwrap();
    assert_eq!((keys.len(), keys[0], keys[2]), (4, keys[1], keys[3]));
    assert_ne!(keys[0].1, keys[2].1);
}

#[tokio::test(start_paused = true)]
async fn a_request_in_flight_is_an_effect_only_if_the_call_does_not_succeed() {
    for (timeout_ms, fault, stop) in [
        (2000, None, StopReason::Attempts),
        (2000, Some(Invalid), StopReason::Uncertain),
        (35, None, StopReason::Uncertain),
    ] {
        let hedged_call = retry_block!(idempotent, hedge_ms = 30, attempt = attempt, async {
            let _guard = (attempt.number() == 1).then(|| RequestGuard::start_write("POST"));
            run_script(&[(1000, None), (10, fault)], attempt.number()).await
        });
        let mut hedged_call = Some(hedged_call);
        let call = retry_block!(max = 1, keep(hedged_call), async {
            _ = timeout(ms(timeout_ms), hedged_call.take().unwrap()).await;
            Reply::Err(Busy)
        });
        assert_eq!(collect_stop_reasons(call).await.1.pop(), Some(stop));
    }
}

#[tokio::test(start_paused = true)]
async fn it_combines_with_other_options_and_owned_arguments() {
    struct Order {
        id: String,
    }

    #[retry(
        idempotent, hedge_ms = 30, timeout_ms = 100, when = |_| true, base_ms = 10, jitter = none, max = 4,
        cancel = std::future::pending::<()>(), sleep = sleep, attempt = attempt,
        on_retry = |_, attempt_count| *retried_after = attempt_count,
    )]
    async fn send(
        mut tags: Vec<u32>,
        order: Order,
        retried_after: &mut u32,
    ) -> Result<(Vec<u32>, String), Fault> {
        tags.push(attempt.number());
        run_script(&[(1000, None), (1000, None), (1, None)], attempt.number()).await?;
        Ok((tags, order.id))
    }

    let task = tokio::spawn(async {
        let (start, mut retried_after) = (Instant::now(), 0);
        let reply = send(vec![0], Order { id: "7".into() }, &mut retried_after).await;
        (reply, retried_after, start.elapsed())
    });
    assert_eq!(task.await.unwrap(), (Ok((vec![0, 3], "7".into())), 2, ms(151)));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_spawned_so_a_body_need_not_be_send() {
    let attempt_count = Cell::new(0);
    let call = retry_block!(idempotent, hedge_ms = 30, async {
        attempt_count.set(attempt_count.get() + 1);
        run_script(&[(1000, None), (10, None)], attempt_count.get()).await
    });
    assert_eq!(call.await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn a_hedge_does_not_use_up_a_delay() {
    const SCRIPT: &Script = &[(50, Some(Busy)), (10, Some(Busy)), (1, None)];
    let start = Instant::now();
    let call =
        retry_block!(idempotent, hedge_ms = 30, delays = [ms(7)], attempt = attempt, async {
            run_script(SCRIPT, attempt.number()).await
        });
    assert_eq!((call.await, start.elapsed()), (Ok(3), ms(58)));
}

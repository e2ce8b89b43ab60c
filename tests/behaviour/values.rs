//! Options whose values are known only at run time.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use retry_core::testing::Harness;
use retry_core::{Jitter, Policy, StopReason, policy, retry, retry_block, with_deadline};

use crate::support::*;

/// When a call with these options makes its attempts on a service that is down.
macro_rules! arrivals {
    ($($option:tt)*) => {{
        let service = Service::failing_with(Busy);
        let call = retry_block!(throttle = off, $($option)*, async { service.send_request().await });
        assert_eq!(call.await, Err(Busy));
        service.get_arrival_times_ms()
    }};
}

#[tokio::test(start_paused = true)]
async fn a_number_may_have_any_integer_type() {
    macro_rules! check {
        ($($integer:ty)*) => {$({
            let [max, base, factor, cap, budget]: [$integer; 5] = [9, 10, 3, 40, 100];
            let arrivals = arrivals!(
                max = max, base_ms = base, factor = factor, max_delay_ms = cap, budget_ms = budget,
                timeout_ms = budget, idempotent, jitter = none
            );
            assert_eq!(arrivals, [0, 10, 40, 80], stringify!($integer));
        })*};
    }
    check!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

    let (max, base, factor) = (NonZero::new(3_u8).unwrap(), &10, 1.5_f32);
    assert_eq!(arrivals!(max = max, base_ms = base, factor = factor, jitter = none), [0, 10, 25]);
    let factor = &1.5_f64;
    assert_eq!(arrivals!(factor = factor, jitter = none), [0, 200, 500]);
}

#[tokio::test(start_paused = true)]
async fn a_bad_number_becomes_the_nearest_that_works() {
    for bad in [0, -1, i128::MIN] {
        assert_eq!(arrivals!(max = bad), [0]);
        assert_eq!(arrivals!(base_ms = bad), [0, 0, 0]);
        assert_eq!(arrivals!(max_delay_ms = bad), [0, 0, 0]);
        assert_eq!(arrivals!(budget_ms = bad), [0]);
        assert_eq!(arrivals!(factor = bad, jitter = none), [0, 200, 400]);
        assert_eq!(arrivals!(forever, base_ms = bad, factor = 1, budget_ms = 3), [0, 1, 2]);
        assert_eq!(arrivals!(forever, max_delay_ms = bad, budget_ms = 300).len(), 300);
    }
    assert_eq!(arrivals!(factor = f64::NAN, jitter = none), [0, 200, 400]);
}

#[tokio::test(start_paused = true)]
async fn a_huge_number_saturates() {
    let huge = u128::MAX;
    assert_eq!(arrivals!(max = 1_u64 << 32, budget_ms = 700, jitter = none), [0, 200, 600]);
    assert_eq!(arrivals!(factor = huge, jitter = none), [0, 200, 60_200]);
    assert_eq!(arrivals!(budget_ms = huge, max_delay_ms = huge, jitter = none), [0, 200, 600]);
    assert_eq!(arrivals!(base_ms = huge, budget_ms = 1000), [0]);

    let service = Service::healthy().with_latency_ms(10);
    let timed = retry_block!(timeout_ms = huge, idempotent, async { service.send_request().await });
    assert_eq!(timed.await, Ok(1));
    let service = Service::failing_with(Busy);
    let endless = retry_block!(base_ms = huge, async { service.send_request().await });
    assert!(tokio::time::timeout(ms(86_400_000), endless).await.is_err());
    assert_eq!(service.get_request_count(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_expression_is_evaluated_once_a_call() {
    let evaluations = Cell::new(0);
    let counted = |value: u32| {
        evaluations.set(evaluations.get() + 1);
        value
    };
    let arrivals = arrivals!(
        max = counted(4),
        base_ms = counted(1),
        factor = counted(1),
        max_delay_ms = counted(1),
        budget_ms = counted(100),
        timeout_ms = counted(100),
        idempotent = counted(1) == 1
    );
    assert_eq!((arrivals.len(), evaluations.get()), (4, 7));
}

#[tokio::test(start_paused = true)]
async fn other_options_override_the_fields_of_a_policy() {
    const BASE: Policy = policy!(max = 4, base_ms = 10, jitter = none, budget_ms = 100);
    assert_eq!(arrivals!(policy = BASE), [0, 10, 30, 70]);
    assert_eq!(arrivals!(policy = BASE, max = 2), [0, 10]);
    assert_eq!(arrivals!(policy = BASE, base_ms = 30), [0, 30, 90]);
    assert_eq!(arrivals!(policy = BASE, factor = 1), [0, 10, 20, 30]);
    assert_eq!(arrivals!(policy = BASE, max_delay_ms = 15), [0, 10, 25, 40]);
    assert_eq!(arrivals!(policy = BASE, max_delay_ms = 5), [0, 5, 10, 15]);
    assert_eq!(arrivals!(policy = BASE, budget_ms = 30), [0, 10]);
    assert_eq!(arrivals!(policy = BASE, forever, factor = 1).len(), 10);
    assert_eq!(arrivals!(policy = policy!(forever), max = 2, jitter = Jitter::None), [0, 200]);
    let shared = Arc::new(BASE);
    assert_eq!(arrivals!(policy = shared), [0, 10, 30, 70]);
}

#[tokio::test(start_paused = true)]
async fn idempotent_may_depend_on_an_argument() {
    #[retry(idempotent = method == "GET")]
    async fn send(service: &Service, method: &str) -> Reply {
        service.send_request().await
    }

    assert_eq!(send(&Service::recovering_after([Lost]), "GET").await, Ok(2));
    assert_eq!(send(&Service::recovering_after([Lost]), "POST").await, Err(Lost));
}

#[retry(base_ms = 100, jitter = none, budget_ms = budget, attempt = attempt, keep(seen))]
async fn inspect(budget: u64, seen: &mut Vec<(u32, Option<Duration>)>) -> Reply {
    seen.push((attempt.number(), attempt.remaining()));
    Err(Busy)
}

#[tokio::test(start_paused = true)]
async fn an_attempt_knows_its_number_and_the_time_left() {
    let cases = [
        (1000, None, [1000, 900, 700].map(Some)),
        (1000, Some(500), [500, 400, 200].map(Some)),
        (500, Some(1000), [500, 400, 200].map(Some)),
        (u64::MAX, Some(500), [500, 400, 200].map(Some)),
        (u64::MAX, None, [None; 3]),
    ];
    for (budget, deadline, left) in cases {
        let mut seen = Vec::new();
        let call = inspect(budget, &mut seen);
        with_deadline(deadline.map(ms), call).await.unwrap_err();
        assert_eq!(seen, (1..).zip(left.map(|left| left.map(ms))).collect::<Vec<_>>());
    }
}

#[tokio::test(start_paused = true)]
async fn each_call_has_one_idempotency_key() {
    let mut keys = Vec::new();
    for _ in 0..2 {
        let call = retry_block!(attempt = attempt, keep(keys), async {
            keys.push(attempt.idempotency_key());
            Reply::Err(Busy)
        });
        call.await.unwrap_err();
    }
    assert_eq!(keys, [[keys[0]; 3], [keys[3]; 3]].concat());
    assert_ne!(keys[0], keys[3]);
    assert_eq!(keys[0].get_version_num(), 4);
}

#[test]
fn name_replaces_the_name_of_the_function() {
    #[retry(name = "orders.fetch")]
    fn named(service: &Service) -> Reply {
        service.send_request_blocking()
    }

    let harness = Harness::new();
    harness.run_blocking(|| named(&Service::healthy())).unwrap();
    assert_eq!(harness.events()[0].operation, "orders.fetch");
}

#[tokio::test(start_paused = true)]
async fn a_run_time_policy_is_throttled_like_any_other() {
    #[retry(policy = policy)]
    async fn fetch(policy: Policy) -> Reply {
        Err(Busy)
    }

    let ((), reasons) = collect_stop_reasons(async {
        for _ in 0..15 {
            let _ = tokio::join!(fetch(policy!(base_ms = 1)), fetch(policy!(base_ms = 1)));
        }
    })
    .await;
    assert_eq!(reasons.first(), Some(&StopReason::Attempts));
    assert!(reasons.contains(&StopReason::Throttled));
}

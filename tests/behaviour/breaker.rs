//! The circuit breaker, used alone.

use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use retry_core::BreakerState::{Closed, HalfOpen, Open};
use retry_core::testing::Harness;
use retry_core::{Aborted, Breaker, BreakerBuilder, breaker, retry_block};

use crate::support::*;

const OK: Reply = Ok(0);

fn record_replies(breaker: &Breaker, count: u32, reply: Reply) {
    for _ in 0..count {
        breaker.admit().unwrap().record(&reply);
    }
}

pub async fn make_half_open(settings: BreakerBuilder) -> Breaker {
    let breaker = settings.build().unwrap();
    breaker.open_for(ms(1));
    sleep_ms(1).await;
    breaker
}

#[tokio::test(start_paused = true)]
async fn by_default_half_of_twenty_attempts_open_it_for_five_seconds() {
    for (successes, failures) in [(0, 20), (10, 10), (15, 15)] {
        let breaker = Breaker::default();
        record_replies(&breaker, successes, OK);
        record_replies(&breaker, failures - 1, Err(Busy));
        assert_eq!((breaker.state(), breaker.open_left()), (Closed, None));
        record_replies(&breaker, 1, Err(Busy));
        assert_eq!((breaker.state(), breaker.open_left()), (Open, Some(ms(5000))));

        sleep_ms(4999).await;
        assert_eq!(breaker.admit().unwrap_err(), Aborted::BreakerOpen);
        assert_eq!(breaker.open_left(), Some(ms(1)));
        sleep_ms(1).await;
        assert_eq!((breaker.state(), breaker.open_left()), (HalfOpen, None));
    }
}

#[tokio::test(start_paused = true)]
async fn the_ratio_is_reached_exactly() {
    let breaker = breaker!(failure_ratio = 0.3, min_calls = 1);
    record_replies(&breaker, 7, OK);
    record_replies(&breaker, 2, Err(Busy));
    assert_eq!(breaker.state(), Closed);
    record_replies(&breaker, 1, Err(Busy));
    assert_eq!(breaker.state(), Open);
}

#[tokio::test(start_paused = true)]
async fn a_permanent_error_is_a_success_and_every_other_class_a_failure() {
    for fault in [Busy, Lost, SlowDown(ms(1))] {
        let breaker = breaker!(min_calls = 1);
        record_replies(&breaker, 100, Err(Invalid));
        record_replies(&breaker, 99, Err(fault));
        assert_eq!(breaker.state(), Closed);
        record_replies(&breaker, 1, Err(fault));
        assert_eq!(breaker.state(), Open);
    }
}

#[tokio::test(start_paused = true)]
async fn old_results_leave_the_window() {
    for start in [0, 300, 8000] {
        for (age, is_in_window) in
            [(0, true), (799, true), (800, false), (900, false), (1600, false)]
        {
            for (old, new, opens) in [(Err(Busy), 1, is_in_window), (OK, 2, !is_in_window)] {
                let breaker = breaker!(window_ms = 800, min_calls = 2, failure_ratio = 1.0);
                if start > 0 {
                    record_replies(&breaker, 1, OK);
                    sleep_ms(800 + start).await;
                }
                record_replies(&breaker, 1, old);
                sleep_ms(age).await;
                record_replies(&breaker, new, Err(Busy));
                assert_eq!(breaker.state() == Open, opens, "{old:?} at {start}, {age} ms ago");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_default_window_adds_up_ten_seconds() {
    for (interval, expected) in [(526, Open), (527, Closed)] {
        let breaker = Breaker::new();
        for _ in 0..20 {
            record_replies(&breaker, 1, Err(Busy));
            sleep_ms(interval).await;
        }
        assert_eq!(breaker.state(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn it_closes_when_every_probe_has_succeeded() {
    let breaker = make_half_open(Breaker::builder().probes(3)).await;
    let mut probes: Vec<_> = (0..10).filter_map(|_| breaker.admit().ok()).collect();
    assert_eq!(probes.len(), 3);
    while let Some(probe) = probes.pop() {
        assert_eq!(breaker.state(), HalfOpen);
        assert!(breaker.admit().is_err());
        probe.record(&OK);
    }
    assert_eq!(breaker.state(), Closed);
}

#[tokio::test(start_paused = true)]
async fn a_failed_probe_opens_it_again_and_invalidates_the_others() {
    let breaker = make_half_open(Breaker::builder().probes(3).open_ms(70)).await;
    let [failed, late_success, late_failure] = [(); 3].map(|()| breaker.admit().unwrap());
    failed.record(&Reply::Err(Busy));
    assert_eq!(breaker.open_left(), Some(ms(70)));

    sleep_ms(70).await;
    record_replies(&breaker, 2, OK);
    late_success.record(&OK);
    late_failure.record(&Reply::Err(Busy));
    assert_eq!(breaker.state(), HalfOpen);
    record_replies(&breaker, 1, OK);
    assert_eq!(breaker.state(), Closed);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_probe_frees_its_slot_and_a_permanent_error_closes_it() {
    let breaker = make_half_open(Breaker::builder().min_calls(1)).await;
    drop(breaker.admit().unwrap());
    assert_eq!(breaker.state(), HalfOpen);
    record_replies(&breaker, 1, Err(Invalid));
    assert_eq!(breaker.state(), Closed);
}

#[tokio::test(start_paused = true)]
async fn dropped_permits_are_failures_unless_an_attempt_succeeded_recently() {
    // The state is read at once, later within the window, or after the drops have left it.
    for (success_age_ms, read_delay_ms, drop_count, expected) in [
        (0, 0, 100, Closed),
        (1249, 0, 100, Closed),
        (1249, 5000, 100, Closed),
        (2500, 0, 18, Closed),
        (2500, 0, 19, Open),
        (2500, 5000, 19, Open),
        (2500, 10_000, 100, Closed),
    ] {
        let breaker = Breaker::new();
        record_replies(&breaker, 1, OK);
        let permits: Vec<_> = (0..drop_count).map(|_| breaker.admit().unwrap()).collect();
        sleep_ms(success_age_ms).await;
        drop(permits);
        sleep_ms(read_delay_ms).await;
        assert_eq!(breaker.state(), expected, "{success_age_ms}, {read_delay_ms}, {drop_count}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_breaker_inherits_no_drops() {
    for _ in 0..10 {
        let breaker = breaker!(min_calls = 2);
        drop(breaker.admit().unwrap());
        assert_eq!(breaker.state(), Closed);
        drop(breaker.admit().unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_hangs_does_not_keep_it_from_closing() {
    let breaker = make_half_open(Breaker::builder().open_ms(100)).await;
    assert_eq!(breaker.state(), HalfOpen);
    sleep_ms(30).await;
    let mut probes = Vec::new();
    for _ in 0..3 {
        probes.push(breaker.admit().unwrap());
        sleep_ms(99).await;
        assert!(breaker.admit().is_err());
        sleep_ms(1).await;
    }
    record_replies(&breaker, 1, OK);
    assert_eq!(breaker.state(), Closed);
}

#[tokio::test(start_paused = true)]
async fn it_closes_with_an_empty_window() {
    let breaker = breaker!(min_calls = 4, open_ms = 1);
    record_replies(&breaker, 5, OK);
    record_replies(&breaker, 5, Err(Busy));
    sleep_ms(1).await;
    record_replies(&breaker, 1, OK);
    record_replies(&breaker, 3, Err(Busy));
    assert_eq!(breaker.state(), Closed);
    record_replies(&breaker, 1, Err(Busy));
    assert_eq!(breaker.state(), Open);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_from_before_it_opened_changes_nothing() {
    let breaker = breaker!(min_calls = 1, open_ms = 100);
    let [first, second, third] = [(); 3].map(|()| breaker.admit().unwrap());
    record_replies(&breaker, 1, Err(Busy));
    sleep_ms(60).await;
    first.record(&Reply::Err(Busy));
    assert_eq!(breaker.open_left(), Some(ms(40)));
    sleep_ms(40).await;
    second.record(&Reply::Err(Busy));
    third.record(&OK);
    assert_eq!(breaker.state(), HalfOpen);
}

#[tokio::test(start_paused = true)]
async fn open_for_only_ever_lengthens() {
    let breaker = Breaker::new();
    let cases = [(0, None), (100, Some(100)), (50, Some(100)), (150, Some(150))];
    for (length, left) in cases {
        breaker.open_for(ms(length));
        assert_eq!(breaker.open_left(), left.map(ms));
    }
    breaker.open_for(Duration::MAX);
    assert_eq!(breaker.open_left(), Some(Duration::MAX));
}

#[tokio::test(start_paused = true)]
async fn every_listener_receives_each_change_and_may_use_the_breaker() {
    static BREAKER: Breaker = breaker!(min_calls = 1, open_ms = 10);
    let changes: [Arc<Mutex<Vec<_>>>; 3] = Default::default();
    for changes in changes.clone() {
        BREAKER.on_change(move |state| changes.lock().unwrap().push((state, BREAKER.state())));
    }
    BREAKER.open_for(Duration::ZERO);
    for reply in [Err(Busy), Err(Busy), OK, OK] {
        record_replies(&BREAKER, 1, reply);
        sleep_ms(10).await;
    }
    let expected = [Open, HalfOpen, Open, HalfOpen, Closed].map(|state| (state, state));
    assert!(changes.iter().all(|changes| *changes.lock().unwrap() == expected), "{changes:?}");
}

#[test]
fn each_check_names_its_setting_and_allows_the_nearest_good_value() {
    let new = Breaker::builder();
    let cases = [
        ("failure_ratio", new.failure_ratio(0.0), new.failure_ratio(0.001)),
        ("failure_ratio", new.failure_ratio(1.001), new.failure_ratio(1.0)),
        ("failure_ratio", new.failure_ratio(f64::NAN), new),
        ("min_calls", new.min_calls(0), new.min_calls(1)),
        ("window_ms", new.window_ms(0), new.window_ms(1)),
        ("open_ms", new.open_ms(0), new.open_ms(1)),
        ("probes", new.probes(0), new.probes(1)),
    ];
    for (setting, bad, good) in cases {
        assert_eq!(bad.build().unwrap_err().field(), setting);
        assert!(format!("{:?}", good.build().unwrap()).contains("closed: true"));
    }
}

#[test]
fn a_huge_skipped_wait_does_not_overflow_the_window() {
    let (breaker, service) = (Breaker::new(), Service::recovering_after([Busy]));
    let call =
        || retry_block!(base_ms = u64::MAX, breaker = breaker, { service.send_request_blocking() });
    assert_eq!(Harness::new().run_blocking(call), Ok(2));
}

fn run_on_64_threads<T: Send>(work: impl Fn() -> T + Sync) -> Vec<T> {
    let start = Barrier::new(64);
    let run = || {
        start.wait();
        work()
    };
    std::thread::scope(|scope| {
        [(); 64].map(|()| scope.spawn(run)).map(|t| t.join().unwrap()).into()
    })
}

#[test]
fn sixty_four_threads_lose_no_update() {
    const HOUR: u64 = 3_600_000;
    let breaker = breaker!(min_calls = 128_001, window_ms = HOUR, open_ms = HOUR);
    run_on_64_threads(|| {
        for _ in 0..1000 {
            record_replies(&breaker, 1, OK);
            record_replies(&breaker, 1, Err(Busy));
        }
    });
    assert_eq!(breaker.state(), Closed);
    record_replies(&breaker, 1, Err(Busy));
    assert_eq!(breaker.state(), Open);
}

#[test]
fn sixty_four_threads_share_the_probe_slots() {
    let breaker = breaker!(probes = 3, open_ms = 3_600_000);
    breaker.open_for(Duration::from_nanos(1));
    while breaker.state() == Open {}
    assert_eq!(run_on_64_threads(|| breaker.admit()).iter().flatten().count(), 3);
}

//! Duplicates, keys, steps and time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use retry_core::idempotency::{Error, Idempotency, MAX_KEY_BYTES};
use retry_core::{Class, mark_applied, retry_block, with_deadline};
use tokio::task::JoinSet;

use super::{
    MINUTE, advance_clock, assert_error, create_faulty_store, new_calls, new_store, run_with_value,
    start_call,
};

#[tokio::test]
async fn a_new_call_takes_two_requests_and_a_duplicate_one() {
    let store = create_faulty_store(&[]).await;
    let calls = Idempotency::new(store.clone(), "test");
    assert_eq!((run_with_value(&calls, "k", 1).await.unwrap(), store.take_request_count()), (1, 2));
    assert_eq!((run_with_value(&calls, "k", 2).await.unwrap(), store.take_request_count()), (1, 1));
    assert_eq!(
        (run_with_value(&calls, "other", 3).await.unwrap(), store.take_request_count()),
        (3, 2)
    );
}

#[tokio::test]
async fn twenty_concurrent_duplicates_run_once() {
    let (calls, runs) = (new_calls().await, Arc::new(AtomicU32::new(0)));
    let mut tasks = JoinSet::new();
    for _ in 0..20 {
        let (calls, runs) = (calls.clone(), Arc::clone(&runs));
        tasks.spawn(async move {
            let operation = || async {
                tokio::task::yield_now().await;
                Ok::<_, Class>(runs.fetch_add(1, Relaxed))
            };
            calls.run("k", &(), operation).await
        });
    }
    for outcome in tasks.join_all().await {
        assert!(matches!(outcome, Ok(0) | Err(Error::InProgress { .. })), "{outcome:?}");
    }
    assert_eq!(runs.load(Relaxed), 1);
}

#[tokio::test]
async fn a_duplicate_of_a_running_call_is_told_to_come_back() {
    let calls = new_calls().await;
    let first = start_call(&calls, Ok(1)).await;
    assert_error!(run_with_value(&calls, "k", 2).await, Error::InProgress { .. }, Class::Transient);
    assert_eq!(first.await.unwrap(), 1);
    assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 1);
}

#[tokio::test]
async fn another_payload_is_refused_whether_the_first_is_running_lapsed_or_done() {
    let calls = new_calls().await;
    let other = || calls.run("k", "other", || async { Ok::<_, Class>(2) });
    let first = start_call(&calls, Ok(1)).await;
    assert_error!(other().await, Error::PayloadMismatch, Class::Permanent);
    advance_clock(16 * MINUTE).await;
    assert_error!(other().await, Error::PayloadMismatch, Class::Permanent);
    assert_eq!(first.await.unwrap(), 1);
    assert_error!(other().await, Error::PayloadMismatch, Class::Permanent);
}

#[tokio::test]
async fn scopes_steps_and_keys_cannot_collide() {
    let store = new_store().await;
    let scope = |name| Idempotency::new(store.clone(), name);
    let locations = [
        (scope("a"), "b"),
        (scope("b"), "a"),
        (scope("a"), "B"),
        (scope("a"), "b\",\"c"),
        (scope("a\",\"b"), "c"),
        (scope("a").step("b"), "c"),
        (scope("a").step(""), "b"),
        (scope("a").step("b").step("c"), "d"),
        (scope("a").step("c").step("b"), "d"),
        (scope("a#b"), "c"),
        (scope("a"), "b#c"),
    ];
    for (value, (calls, key)) in (0..).zip(locations) {
        assert_eq!(run_with_value(&calls, key, value).await.unwrap(), value, "{calls:?} {key}");
    }
}

#[tokio::test]
async fn a_blank_or_overlong_key_is_refused() {
    let calls = new_calls().await;
    let longest = "k".repeat(MAX_KEY_BYTES - r#"["test",""]"#.len());
    assert_eq!(run_with_value(&calls, &longest, 1).await.unwrap(), 1);
    for key in ["", " \t", &format!("{longest}k")] {
        assert_error!(run_with_value(&calls, key, 1).await, Error::InvalidKey, Class::Permanent);
        assert!(!calls.release_in_doubt(key).await.unwrap());
    }
}

#[tokio::test]
async fn a_result_is_kept_for_the_retention_from_when_it_was_stored() {
    let store = new_store().await;
    let by_default = Idempotency::new(store.clone(), "default");
    let briefly = Idempotency::new(store, "brief").retention(5 * MINUTE).step("step");
    for (calls, retention) in [(by_default, 30 * 24 * 60 * MINUTE), (briefly, 5 * MINUTE)] {
        let first = start_call(&calls, Ok(1)).await;
        advance_clock(10 * MINUTE).await;
        first.await.unwrap();
        advance_clock(retention.saturating_sub(MINUTE)).await;
        assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 1);
        advance_clock(2 * MINUTE).await;
        assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 2);
    }
}

#[tokio::test]
async fn the_lease_is_the_longer_of_its_setting_and_the_deadline() {
    let store = new_store().await;
    for (setting, deadline, minutes) in [
        (None, None, 15),
        (None, Some(2), 2),
        (Some(5), None, 5),
        (Some(5), Some(2), 5),
        (Some(5), Some(30), 30),
    ] {
        let mut calls = Idempotency::new(store.clone(), format!("{setting:?} {deadline:?}"));
        if let Some(setting) = setting {
            calls = calls.lease(setting * MINUTE);
        }
        let deadline = deadline.map(|deadline| deadline * MINUTE);
        let _first = with_deadline(deadline, start_call(&calls, Ok(1))).await;
        advance_clock((minutes - 1) * MINUTE).await;
        let Err(Error::InProgress { lease_left }) = run_with_value(&calls, "k", 2).await else {
            panic!("the lease of {calls:?} ended early");
        };
        assert!(lease_left.abs_diff(MINUTE) < MINUTE / 2, "{lease_left:?}");
        advance_clock(2 * MINUTE).await;
        assert_error!(run_with_value(&calls, "k", 2).await, Error::InDoubt, Class::Permanent);
    }
}

#[tokio::test]
async fn endless_times_do_not_overflow() {
    let calls = new_calls().await.lease(Duration::MAX).retention(Duration::MAX);
    run_with_value(&calls, "k", 1).await.unwrap();
    advance_clock(1_000_000 * MINUTE).await;
    assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 1);
}

#[tokio::test]
async fn work_resumes_at_the_step_that_failed() {
    let calls = new_calls().await;
    let (charge, mail) = (calls.step("charge"), calls.step("mail"));
    let (mut charges, mut mails) = (0, 0);
    let result = retry_block!(base_ms = 1, async {
        let work = async {
            let charge = charge.run("k", &(), || async {
                charges += 1;
                mark_applied();
                Ok(charges)
            });
            let receipt = charge.await?;
            let mail = mail.run("k", &(), || async {
                mails += 1;
                if mails < 3 { Err(Class::Transient) } else { Ok(receipt) }
            });
            mail.await
        };
        calls.run("k", &(), || work).await
    });
    assert_eq!((result.await.unwrap(), charges, mails), (1, 1, 3));
}

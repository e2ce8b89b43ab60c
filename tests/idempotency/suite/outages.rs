//! Failures of the store itself.

use retry_core::idempotency::{Error, Idempotency};
use retry_core::testing::Harness;
use retry_core::{Class, retry_block};

use super::Fault::{self, Hang, LoseReply, Refuse};
use super::{
    MINUTE, advance_clock, assert_error, create_faulty_store, run_with_error, run_with_value,
};

const DOWN: Fault = Refuse(Class::Transient);

#[tokio::test]
async fn lost_replies_to_the_claim_and_the_result_change_nothing() {
    let store = create_faulty_store(&[LoseReply, Fault::None, LoseReply]).await;
    let calls = Idempotency::new(store.clone(), "test");
    assert_eq!((run_with_value(&calls, "k", 1).await.unwrap(), store.take_request_count()), (1, 4));
    assert_eq!((run_with_value(&calls, "k", 2).await.unwrap(), store.take_request_count()), (1, 1));
}

#[tokio::test]
async fn a_rejected_claim_is_retried_except_during_an_outage() {
    let store = create_faulty_store(&[]).await;
    for class in [Class::RateLimited, Class::Transient] {
        store.faults.lock().unwrap().extend([Refuse(class); 10]);
        let calls = Idempotency::new(store.clone(), class.as_str());
        for expected_count in [4, 1, 1] {
            assert_error!(run_with_value(&calls, "k", 1).await, Error::Store(_), class);
            assert_eq!(store.take_request_count(), expected_count);
        }
        advance_clock(MINUTE).await;
        assert_error!(run_with_value(&calls, "k", 1).await, Error::Store(_), class);
        assert_eq!(store.take_request_count(), 4);
        assert_eq!(
            (run_with_value(&calls, "k", 2).await.unwrap(), store.take_request_count()),
            (2, 2)
        );
    }
}

#[tokio::test]
async fn a_harness_records_the_waits_of_store_retries_and_nothing_else() {
    let store = create_faulty_store(&[Refuse(Class::RateLimited), LoseReply]).await;
    let (calls, harness) = (Idempotency::new(store, "test"), Harness::new());
    assert_eq!(harness.run(run_with_value(&calls, "k", 1)).await.unwrap(), 1);
    assert_eq!((harness.attempts(), harness.waits().len()), (3, 2));
    assert!(harness.events().iter().all(|event| event.operation == "idempotency_store"));
}

#[tokio::test]
async fn a_claim_that_is_never_answered_is_freed_by_the_next_call() {
    let store = create_faulty_store(&[LoseReply; 4]).await;
    let calls = Idempotency::new(store.clone(), "test");
    assert_error!(run_with_value(&calls, "k", 1).await, Error::Store(_), Class::Transient);
    assert_eq!(store.take_request_count(), 4);
    assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 2);
}

#[tokio::test]
async fn a_call_dropped_while_claiming_frees_the_key() {
    let store = create_faulty_store(&[Hang]).await;
    let calls = Idempotency::new(store.clone(), "test");
    store.drop_when_hung(run_with_value(&calls, "k", 1)).await;
    assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 2);
}

#[tokio::test]
async fn a_call_dropped_while_storing_keeps_its_result() {
    let store = create_faulty_store(&[Fault::None, Hang]).await;
    let calls = Idempotency::new(store.clone(), "test");
    store.drop_when_hung(run_with_value(&calls, "k", 1)).await;
    assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 1);
}

#[tokio::test]
async fn a_result_that_missed_the_store_is_returned_and_written_before_any_other_claim() {
    let store = create_faulty_store(&[&[Fault::None][..], &[DOWN; 8]].concat()).await;
    let calls = Idempotency::new(store.clone(), "test");
    assert_eq!((run_with_value(&calls, "k", 1).await.unwrap(), store.take_request_count()), (1, 5));
    advance_clock(16 * MINUTE).await;
    assert_error!(run_with_value(&calls, "k", 2).await, Error::Store(_), Class::Transient);
    assert_eq!(run_with_value(&calls, "k", 3).await.unwrap(), 1);
}

#[tokio::test]
async fn a_result_that_missed_the_store_is_an_effect_in_the_enclosing_call() {
    let calls =
        Idempotency::new(create_faulty_store(&[Fault::None, DOWN, DOWN, DOWN, DOWN]).await, "test");
    let mut attempts = 0;
    let _ = retry_block!(base_ms = 1, async {
        attempts += 1;
        run_with_value(&calls, "k", 1).await.unwrap();
        Err::<(), _>(Class::Transient)
    })
    .await;
    assert_eq!(attempts, 1);
}

#[tokio::test]
async fn a_release_that_missed_the_store_is_no_effect_and_is_made_by_the_next_call() {
    let calls =
        Idempotency::new(create_faulty_store(&[Fault::None, DOWN, DOWN, DOWN, DOWN]).await, "test");
    let result = retry_block!(base_ms = 1, attempt = attempt, async {
        match attempt.number() {
            1 => run_with_error(&calls, "k", Class::Transient).await,
            number => run_with_value(&calls, "k", number).await,
        }
    });
    assert_eq!(result.await.unwrap(), 2);
}

#[tokio::test]
async fn a_write_that_is_denied_does_not_hold_up_other_keys() {
    let never = Refuse(Class::Permanent);
    let calls = Idempotency::new(create_faulty_store(&[Fault::None, never, never]).await, "test");
    assert_eq!(run_with_value(&calls, "k", 1).await.unwrap(), 1);
    assert_eq!(run_with_value(&calls, "other", 2).await.unwrap(), 2);
    assert_eq!(run_with_value(&calls, "k", 3).await.unwrap(), 1);
}

#[tokio::test]
async fn no_work_starts_while_an_earlier_result_cannot_be_stored() {
    let calls = Idempotency::new(
        create_faulty_store(&[&[Fault::None][..], &[DOWN; 5]].concat()).await,
        "test",
    );
    assert_eq!(run_with_value(&calls, "k", 1).await.unwrap(), 1);
    assert_error!(run_with_value(&calls, "other", 2).await, Error::Store(_), Class::Transient);
    assert_eq!(run_with_value(&calls, "other", 3).await.unwrap(), 3);
}

#[tokio::test]
async fn an_outcome_is_retried_after_an_outage_in_an_earlier_attempt() {
    let store = create_faulty_store(&[DOWN, DOWN, DOWN, DOWN, Fault::None, DOWN]).await;
    let calls = Idempotency::new(store.clone(), "test");
    let result = retry_block!(base_ms = 1, async { run_with_value(&calls, "k", 1).await });
    assert_eq!(result.await.unwrap(), 1);
    let other_instance = Idempotency::new(store, "test");
    assert_eq!(run_with_value(&other_instance, "k", 2).await.unwrap(), 1);
}

#[tokio::test]
async fn a_key_is_reported_as_released_whichever_reply_is_lost() {
    let store = create_faulty_store(&[]).await;
    let calls = Idempotency::new(store.clone(), "test");
    for (key, faults) in [("first", [LoseReply, Fault::None]), ("second", [Fault::None, LoseReply])]
    {
        run_with_error(&calls, key, Class::Uncertain).await.unwrap_err();
        store.faults.lock().unwrap().extend(faults);
        assert!(calls.release_in_doubt(key).await.unwrap(), "{key}");
        assert_eq!(run_with_value(&calls, key, 2).await.unwrap(), 2);
    }
}

//! What becomes of the key when the operation does not succeed.

use retry_core::idempotency::{Error, Idempotency};
use retry_core::{Class, mark_applied, retry_block};
use tokio::task::yield_now;

use super::{
    MINUTE, Outcome, advance_clock, assert_error, new_calls, new_store, run_with_error,
    run_with_value, start_call,
};

#[tokio::test]
async fn a_failure_with_no_effect_frees_the_key() {
    let calls = new_calls().await;
    for class in [Class::Permanent, Class::Transient, Class::RateLimited] {
        assert_error!(run_with_error(&calls, "k", class).await, Error::Failed(_), class);
    }
    assert_eq!(run_with_value(&calls, "k", 1).await.unwrap(), 1);
}

#[tokio::test]
async fn an_uncertain_failure_holds_the_key_until_it_is_released() {
    let calls = new_calls().await;
    let failure = run_with_error(&calls, "k", Class::Uncertain).await;
    assert_error!(failure, Error::FailedInDoubt(Class::Uncertain), Class::Uncertain);
    advance_clock(60 * MINUTE).await;
    assert_error!(run_with_value(&calls, "k", 1).await, Error::InDoubt, Class::Permanent);

    assert!(calls.release_in_doubt("k").await.unwrap());
    assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 2);
    assert!(!calls.release_in_doubt("k").await.unwrap());
    assert_eq!(run_with_value(&calls, "k", 3).await.unwrap(), 2);
}

#[tokio::test]
async fn any_failure_after_an_effect_holds_the_key() {
    let calls = new_calls().await;
    for (class, reported) in [
        (Class::Permanent, Class::Permanent),
        (Class::Transient, Class::Uncertain),
        (Class::RateLimited, Class::Uncertain),
    ] {
        let failure: Outcome = calls
            .run(class.as_str(), &(), || async {
                for _ in 0..2 {
                    mark_applied();
                    yield_now().await;
                }
                Err(class)
            })
            .await;
        assert_error!(failure, Error::FailedInDoubt(_), reported);
        assert_error!(
            run_with_value(&calls, class.as_str(), 1).await,
            Error::InDoubt,
            Class::Permanent
        );
    }
}

#[tokio::test]
async fn a_siblings_effect_does_not_hold_the_key() {
    let calls = new_calls().await;
    let mut call = start_call(&calls, Err(Class::Transient)).await;
    mark_applied();
    assert_error!(call.as_mut().await, Error::Failed(_), Class::Transient);
}

#[tokio::test]
async fn an_effect_with_no_stored_result_reaches_the_enclosing_call() {
    let calls = new_calls().await;
    let mut attempts = 0;
    let _ = retry_block!(base_ms = 1, async {
        attempts += 1;
        run_with_error(&calls, "failed", Class::Uncertain).await.map_err(|_| Class::Transient)
    })
    .await;
    let _ = retry_block!(base_ms = 1, async {
        attempts += 1;
        drop(start_call(&calls, Ok(1)).await);
        Err::<(), _>(Class::Transient)
    })
    .await;
    assert_eq!(attempts, 2);
}

#[tokio::test]
async fn a_panic_holds_the_key_and_goes_on() {
    let store = new_store().await;
    let calls = Idempotency::new(store.clone(), "test");
    let task = tokio::spawn(async move {
        calls.run::<u32, Class, _>("k", &(), || async { panic!("a bug") }).await
    });
    assert_eq!(task.await.unwrap_err().into_panic().downcast_ref(), Some(&"a bug"));
    let elsewhere = Idempotency::new(store, "test");
    assert_error!(run_with_value(&elsewhere, "k", 1).await, Error::InDoubt, Class::Permanent);
}

#[tokio::test]
async fn a_dropped_call_holds_the_key_beyond_its_lease() {
    let calls = new_calls().await;
    drop(start_call(&calls, Ok(1)).await);
    advance_clock(16 * MINUTE).await;
    assert_error!(run_with_value(&calls.clone(), "k", 2).await, Error::InDoubt, Class::Permanent);
}

#[tokio::test]
async fn a_dropped_call_can_be_released_at_once() {
    let calls = new_calls().await;
    drop(start_call(&calls, Ok(1)).await);
    assert!(calls.release_in_doubt("k").await.unwrap());
    assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 2);
}

#[tokio::test]
async fn flush_tells_other_instances_of_every_dropped_call() {
    let store = new_store().await;
    let [here, there] = [(); 2].map(|()| Idempotency::new(store.clone(), "test"));
    drop((start_call(&here.step("a"), Ok(1)).await, start_call(&here.step("b"), Ok(1)).await));
    assert_error!(
        run_with_value(&there.step("a"), "k", 2).await,
        Error::InProgress { .. },
        Class::Transient
    );
    here.flush().await.unwrap();
    for step in ["a", "b"] {
        assert_error!(
            run_with_value(&there.step(step), "k", 2).await,
            Error::InDoubt,
            Class::Permanent
        );
    }
}

#[tokio::test]
async fn a_late_worker_cannot_undo_its_successor() {
    let calls = new_calls().await;
    for (late, reported) in [
        (Ok(1), "Superseded"),
        (Err(Class::Transient), "Failed(Transient)"),
        (Err(Class::Uncertain), "FailedInDoubt(Uncertain)"),
    ] {
        let calls = calls.step(reported);
        let stalled = start_call(&calls, late).await;
        advance_clock(16 * MINUTE).await;
        assert!(calls.release_in_doubt("k").await.unwrap());
        assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 2);
        assert_eq!(format!("{:?}", stalled.await.unwrap_err()), reported);
        assert_eq!(run_with_value(&calls, "k", 3).await.unwrap(), 2);
    }
}

#[tokio::test]
async fn a_late_result_is_stored_if_the_successor_failed() {
    let calls = new_calls().await.idempotent();
    let stalled = start_call(&calls, Ok(1)).await;
    advance_clock(16 * MINUTE).await;
    assert_error!(
        run_with_error(&calls, "k", Class::Transient).await,
        Error::Failed(_),
        Class::Transient
    );
    assert_eq!(stalled.await.unwrap(), 1);
    assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 1);
}

//! Which requests and nested calls leave the key of a failed operation in doubt.

use std::time::Duration;

use retry_core::idempotency::{Error, Idempotency, MemoryStore};
use retry_core::request::{RequestGuard, RequestId, RequestOutcome};
use retry_core::{Class, Transient, Verdict, retry_block};
use tokio::task::yield_now;
use tokio::time::timeout;

fn create_calls() -> Idempotency<MemoryStore> {
    Idempotency::new(MemoryStore::new(10), "test")
}

#[tokio::test(start_paused = true)]
async fn up_to_1024_requests_with_the_key_of_the_operation_release_it() {
    for (request_keys, is_released) in
        [(vec!["k", "other"], false), (vec!["k"; 1024], true), (vec!["k"; 1025], false)]
    {
        let operation = || async {
            for (index, key) in request_keys.iter().enumerate() {
                let id = RequestId::new("shop", &format!("/{index}"), &[]);
                let guard = RequestGuard::start_keyed_write(id, key.as_bytes()).unwrap();
                guard.finish(RequestOutcome::Applied);
                yield_now().await;
            }
            Err::<(), _>(Class::Transient)
        };
        let error = create_calls().run("k", &(), operation).await.unwrap_err();
        assert_eq!(matches!(error, Error::Failed(_)), is_released, "{}", request_keys.len());
    }
}

#[tokio::test(start_paused = true)]
async fn an_operation_that_is_dropped_during_a_backoff_is_released() {
    let calls = create_calls();
    let operation = || async {
        retry_block!(base_ms = 100, jitter = none, async { Err::<(), _>(Class::Transient) }).await
    };
    timeout(Duration::from_millis(50), calls.run("k", &(), operation)).await.unwrap_err();
    calls.run("k", &(), || async { Ok::<_, Class>(()) }).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_released_step_does_not_make_a_later_uncertain_failure_repeatable() {
    let calls = create_calls();
    let operation = || async {
        let fail = || async { Err::<(), _>(Class::Transient) };
        calls.step("reserve").run("k", &(), fail).await.unwrap_err();
        Err::<(), _>(Class::Uncertain)
    };
    assert!(matches!(calls.run("k", &(), operation).await, Err(Error::FailedInDoubt(_))));
}

#[test]
fn only_a_released_failure_is_safe_to_repeat() {
    let verdict = Verdict::new(Class::Transient).with_safe_repeat(true);
    assert!(Error::Failed(verdict).is_safe_to_repeat());
    assert!(!Error::FailedInDoubt(verdict).is_safe_to_repeat());
}

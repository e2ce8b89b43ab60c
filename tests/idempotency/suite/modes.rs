//! At most once and at least once, and the keys that an operator finds in doubt.

use std::future::pending;
use std::sync::Arc;

use retry_core::idempotency::{Error, Idempotency, Store};
use retry_core::request::{RequestGuard, RequestOutcome};
use retry_core::{Class, mark_applied, retry_block};
use tokio::sync::Notify;

use super::{
    MINUTE, Outcome, advance_clock, assert_error, create_faulty_store, new_calls, new_store,
    run_with_error, run_with_value, start_call,
};

/// An operation's steps before it fails or hangs.
#[derive(Clone, Copy, Debug)]
enum Scenario {
    Opaque,
    IdempotentCall,
    IdempotentCallAfterEffect,
    IdempotentStep,
    RepeatableRequest,
    UnrepeatableRequest,
    OpaqueAfterIdempotentCall,
}

impl Scenario {
    const ALL: [Self; 7] = [
        Self::Opaque,
        Self::IdempotentCall,
        Self::IdempotentCallAfterEffect,
        Self::IdempotentStep,
        Self::RepeatableRequest,
        Self::UnrepeatableRequest,
        Self::OpaqueAfterIdempotentCall,
    ];

    fn is_safe_to_repeat(self) -> bool {
        matches!(self, Self::IdempotentCall | Self::IdempotentStep | Self::RepeatableRequest)
    }

    async fn run(
        self,
        calls: &Idempotency<impl Store>,
        last_step: impl AsyncFn() -> Result<u32, Class>,
    ) -> Result<u32, Class> {
        let send = async |guard: RequestGuard| {
            let result = last_step().await;
            guard.finish(RequestOutcome::Unknown);
            result
        };
        let call = async || retry_block!(idempotent, max = 1, async { last_step().await }).await;
        match self {
            Self::Opaque => last_step().await,
            Self::IdempotentCall => call().await,
            Self::IdempotentCallAfterEffect => {
                mark_applied();
                call().await
            }
            Self::IdempotentStep => {
                let step = calls.step("inner").idempotent();
                step.run("k", &(), || last_step()).await.map_err(|_| Class::Uncertain)
            }
            Self::RepeatableRequest => send(RequestGuard::start_repeatable_write()).await,
            Self::UnrepeatableRequest => send(RequestGuard::start_write("charge")).await,
            Self::OpaqueAfterIdempotentCall => {
                retry_block!(idempotent, async { Ok::<_, Class>(()) }).await?;
                last_step().await
            }
        }
    }
}

async fn is_released(calls: &Idempotency<impl Store>) -> bool {
    match run_with_value(calls, "k", 2).await {
        Ok(2) => true,
        Err(Error::InDoubt) => false,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_failure_or_a_drop_releases_the_key_only_if_a_repeat_is_safe() {
    let base = new_calls().await;
    for scenario in Scenario::ALL {
        for (is_dropped, is_idempotent) in
            [(false, false), (true, false), (false, true), (true, true)]
        {
            let calls = base.step(format!("{scenario:?} {is_dropped} {is_idempotent}"));
            let calls = if is_idempotent { calls.idempotent() } else { calls };
            let hanging = Notify::new();
            let last_step = async || {
                if is_dropped {
                    hanging.notify_one();
                    pending::<()>().await;
                }
                Err(Class::Uncertain)
            };
            tokio::select! {
                result = calls.run("k", &(), || scenario.run(&calls, last_step)) => {
                    result.unwrap_err();
                }
                () = hanging.notified() => {}
            }
            let expected = is_idempotent || scenario.is_safe_to_repeat();
            assert_eq!(is_released(&calls).await, expected, "{calls:?}");
        }
    }
}

#[tokio::test]
async fn a_crashed_call_runs_again_only_if_both_calls_are_idempotent() {
    let base = new_calls().await;
    for modes in [[false, false], [false, true], [true, false], [true, true]] {
        let calls = base.step(format!("{modes:?}"));
        let [first, second] =
            modes.map(
                |is_idempotent| {
                    if is_idempotent { calls.clone().idempotent() } else { calls.clone() }
                },
            );
        std::mem::forget(start_call(&first, Ok(1)).await);
        assert_error!(
            run_with_value(&second, "k", 2).await,
            Error::InProgress { .. },
            Class::Transient
        );
        advance_clock(16 * MINUTE).await;
        assert_eq!(second.list_in_doubt().await.unwrap().is_empty(), modes == [true; 2]);
        assert_eq!(is_released(&second).await, modes == [true; 2], "{modes:?}");
    }
}

#[tokio::test]
async fn an_idempotent_run_replays_its_success_and_releases_its_key_after_a_panic() {
    let calls = new_calls().await.idempotent();
    let clone = calls.clone();
    let task =
        async move { clone.run::<u32, Class, _>("k", &(), || async { panic!("a bug") }).await };
    tokio::spawn(task).await.unwrap_err();
    assert_eq!(run_with_value(&calls, "k", 1).await.unwrap(), 1);
    assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 1);
}

#[tokio::test]
async fn a_released_idempotent_run_stops_the_retries_of_a_plain_call() {
    let (calls, mut attempt_count) = (new_calls().await.idempotent(), 0);
    let result: Outcome = retry_block!(base_ms = 1, async {
        attempt_count += 1;
        let operation = || async {
            mark_applied();
            Err(Class::Transient)
        };
        calls.run("k", &(), operation).await
    })
    .await;
    assert_error!(result, Error::Failed(_), Class::Transient);
    assert_eq!(attempt_count, 1);
}

#[tokio::test]
async fn a_plain_call_around_a_stored_or_replayed_success_is_not_an_effect() {
    let (calls, mut attempt_count) = (new_calls().await, 0);
    let result = retry_block!(base_ms = 1, async {
        attempt_count += 1;
        retry_block!(async { run_with_value(&calls, "k", 1).await }).await.unwrap();
        Err::<(), _>(Class::Transient)
    });
    result.await.unwrap_err();
    assert_eq!(attempt_count, 3);
}

#[tokio::test]
async fn the_keys_in_doubt_are_listed_and_released() {
    let store = Arc::new(new_store().await);
    let calls = Idempotency::new(Arc::clone(&store), "test");
    std::mem::forget(start_call(&calls, Ok(1)).await);
    run_with_value(&calls, "done", 1).await.unwrap();
    run_with_error(&calls, "a \"quoted\",key]", Class::Uncertain).await.unwrap_err();
    run_with_error(&calls.step("step"), "inner", Class::Uncertain).await.unwrap_err();
    run_with_error(&Idempotency::new(store, "test2"), "other", Class::Uncertain).await.unwrap_err();
    run_with_error(&calls.clone().retention(MINUTE), "expired", Class::Uncertain)
        .await
        .unwrap_err();

    advance_clock(2 * MINUTE).await;
    assert_eq!(calls.list_in_doubt().await.unwrap(), ["a \"quoted\",key]"]);
    assert_eq!(calls.step("step").list_in_doubt().await.unwrap(), ["inner"]);
    for key in ["k", "done", "absent"] {
        assert!(!calls.release_in_doubt(key).await.unwrap(), "{key}");
    }
    assert_eq!(run_with_value(&calls, "absent", 3).await.unwrap(), 3);

    advance_clock(14 * MINUTE).await;
    let keys = calls.list_in_doubt().await.unwrap();
    assert_eq!(keys, ["a \"quoted\",key]", "k"]);
    for key in keys {
        assert!(calls.release_in_doubt(&key).await.unwrap());
        assert_eq!(run_with_value(&calls, &key, 2).await.unwrap(), 2);
    }
    assert!(calls.list_in_doubt().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_store_with_four_methods_releases_a_crashed_call_but_cannot_list() {
    let calls = Idempotency::new(create_faulty_store(&[]).await, "test");
    std::mem::forget(start_call(&calls, Ok(1)).await);
    advance_clock(16 * MINUTE).await;
    assert!(!is_released(&calls).await);
    assert!(calls.list_in_doubt().await.unwrap_err().to_string().contains("list_unfinished"));
    assert!(calls.release_in_doubt("k").await.unwrap());
    assert!(is_released(&calls).await);
}

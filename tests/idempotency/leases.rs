//! A lease is renewed while its operation runs.

use std::time::Duration;

use retry_core::idempotency::{Error, Idempotency, MemoryStore};
use retry_core::{Class, with_deadline};
use tokio::task::coop::consume_budget;
use tokio::task::yield_now;
use tokio::time::{advance, sleep};

#[tokio::test(start_paused = true)]
async fn a_running_operation_keeps_its_key_for_many_leases() {
    let seconds = Duration::from_secs;
    for (lease, deadline, run_time) in [
        (None, None, seconds(7200)),
        (None, Some(seconds(3)), seconds(60)),
        (Some(seconds(1)), None, seconds(10)),
    ] {
        let calls = Idempotency::new(MemoryStore::new(1), "test").idempotent();
        let calls = lease.map_or(calls.clone(), |lease| calls.lease(lease));
        let operation = || async {
            sleep(run_time).await;
            Ok::<_, Class>(1)
        };
        let run_duplicate = || calls.run("k", &(), || async { Ok::<_, Class>(2) });
        let duplicates = async {
            for _ in 0..50 {
                sleep(run_time / 51).await;
                assert!(matches!(run_duplicate().await, Err(Error::InProgress { .. })));
            }
        };
        let first = with_deadline(deadline, calls.run("k", &(), operation));
        assert_eq!(tokio::join!(first, duplicates).0.unwrap(), 1);
        assert_eq!(run_duplicate().await.unwrap(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_operation_that_exhausts_the_cooperative_budget_keeps_its_key() {
    let calls = Idempotency::new(MemoryStore::new(1), "test").idempotent();
    let worker = calls.clone();
    tokio::spawn(async move {
        let operation = || async {
            loop {
                consume_budget().await;
            }
        };
        worker.run::<u32, Class, _>("k", &(), operation).await
    });
    for minute in 1..=60 {
        advance(Duration::from_mins(1)).await;
        yield_now().await;
        let duplicate = calls.run("k", &(), || async { Ok::<_, Class>(2) }).await;
        assert!(matches!(duplicate, Err(Error::InProgress { .. })), "{minute}: {duplicate:?}");
    }
}

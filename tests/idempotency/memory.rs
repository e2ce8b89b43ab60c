//! The bound of the in-memory store.

use std::time::Duration;

use retry_core::idempotency::{Error, Idempotency, MemoryStore};
use retry_core::{Class, Transient};
use tokio::time::{Instant, advance};

const HOUR: Duration = Duration::from_hours(1);

async fn run_with_value(
    calls: &Idempotency<MemoryStore>,
    key: &str,
    value: u8,
) -> Result<u8, Error<Class>> {
    calls.run(key, &(), || async { Ok(value) }).await
}

#[tokio::test(start_paused = true)]
async fn when_full_it_refuses_at_once_and_forgets_nothing() {
    let store = MemoryStore::new(2);
    let calls = Idempotency::new(store.clone(), "test");
    run_with_value(&calls, "a", 1).await.unwrap();
    run_with_value(&calls, "b", 2).await.unwrap();

    let start = Instant::now();
    let Err(Error::Store(full)) = run_with_value(&calls, "c", 3).await else {
        panic!("it was not full")
    };
    assert_eq!(full.to_string(), "the memory store is full, at 2 records");
    assert_eq!((full.classify(), start.elapsed()), (Class::Transient, Duration::ZERO));
    assert_eq!(run_with_value(&calls, "a", 9).await.unwrap(), 1);
    assert_eq!(run_with_value(&calls, "b", 9).await.unwrap(), 2);
    assert_eq!(format!("{store:?}"), "MemoryStore { records: 2, capacity: 2 }");
}

#[tokio::test(start_paused = true)]
async fn expired_and_released_records_make_room() {
    let long = Idempotency::new(MemoryStore::new(2), "test").retention(10 * HOUR);
    let short = long.clone().retention(HOUR);
    run_with_value(&long, "long", 1).await.unwrap();
    for round in 0..3 {
        short.run("failed", &(), || async { Err::<(), _>(Class::Transient) }).await.unwrap_err();
        run_with_value(&short, &format!("short-{round}"), 2).await.unwrap();
        advance(2 * HOUR).await;
    }
    assert_eq!(run_with_value(&long, "long", 9).await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_replaced_record_does_not_expire_its_successor() {
    let short = Idempotency::new(MemoryStore::new(1), "test").retention(HOUR);
    short.run("k", &(), || async { Err::<(), _>(Class::Uncertain) }).await.unwrap_err();
    short.release_in_doubt("k").await.unwrap();
    let long = short.retention(10 * HOUR);
    run_with_value(&long, "k", 1).await.unwrap();
    advance(2 * HOUR).await;
    assert_eq!(run_with_value(&long, "k", 2).await.unwrap(), 1);
}

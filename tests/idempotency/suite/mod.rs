//! What every store must do. The crate that includes this supplies `new_store` and `advance_clock`.

mod calls;
mod contract;
mod failures;
mod modes;
mod outages;
mod results;

use std::collections::VecDeque;
use std::future::pending;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use retry_core::Class;
use retry_core::idempotency::{Error, Idempotency, Record, Store, StoreError, Uuid};
use tokio::sync::oneshot;

use crate::{advance_clock, new_store};

const MINUTE: Duration = Duration::from_mins(1);

type Outcome = Result<u32, Error<Class>>;

/// Asserts that a result is an error of this shape and class.
macro_rules! assert_error {
    ($result:expr, $pattern:pat, $class:expr) => {{
        let error = $result.unwrap_err();
        assert!(matches!(error, $pattern), "{error:?}");
        assert_eq!(retry_core::Transient::classify(&error), $class, "{error:?}");
    }};
}
use assert_error;

async fn new_calls() -> Idempotency<impl Store> {
    Idempotency::new(new_store().await, "test")
}

/// A call whose operation, if it runs, gives `value`.
async fn run_with_value(calls: &Idempotency<impl Store>, key: &str, value: u32) -> Outcome {
    calls.run(key, &(), || async { Ok(value) }).await
}

async fn run_with_error(calls: &Idempotency<impl Store>, key: &str, class: Class) -> Outcome {
    calls.run(key, &(), || async { Err(class) }).await
}

/// A call for the key "k" whose operation has started, and ends with `result` once polled again.
async fn start_call(
    calls: &Idempotency<impl Store>,
    result: Result<u32, Class>,
) -> Pin<Box<impl Future<Output = Outcome>>> {
    let (started, has_started) = oneshot::channel();
    let (resume, resumed) = oneshot::channel();
    let mut call = Box::pin(calls.run("k", &(), move || async move {
        started.send(()).unwrap();
        resumed.await.unwrap();
        result
    }));
    tokio::select! {
        outcome = &mut call => panic!("the operation did not start: {outcome:?}"),
        _ = has_started => resume.send(()).unwrap(),
    }
    call
}

#[derive(Clone, Copy)]
enum Fault {
    None,
    /// The request fails with this class, and does nothing.
    Refuse(Class),
    LoseReply,
    /// The request is applied, and never answered.
    Hang,
}

/// A store that counts its requests, and meets a list of faults.
#[derive(Clone)]
struct FaultyStore<S> {
    store: S,
    faults: Arc<Mutex<VecDeque<Fault>>>,
    requests: Arc<AtomicU32>,
    hanging: Arc<tokio::sync::Notify>,
}

async fn create_faulty_store(faults: &[Fault]) -> FaultyStore<impl Store + Clone + use<>> {
    FaultyStore {
        store: new_store().await,
        faults: Arc::new(Mutex::new(faults.iter().copied().collect())),
        requests: Arc::default(),
        hanging: Arc::default(),
    }
}

impl<S> FaultyStore<S> {
    /// The requests since this was last asked.
    fn take_request_count(&self) -> u32 {
        self.requests.swap(0, Relaxed)
    }

    /// Drops `call` once one of its requests hangs.
    async fn drop_when_hung(&self, call: impl Future<Output = Outcome>) {
        tokio::select! {
            outcome = pin!(call) => panic!("no request hung: {outcome:?}"),
            () = self.hanging.notified() => {}
        }
    }

    async fn send<T>(
        &self,
        request: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.requests.fetch_add(1, Relaxed);
        let fault = self.faults.lock().unwrap().pop_front();
        match fault.unwrap_or(Fault::None) {
            Fault::None => request.await,
            Fault::Refuse(class) => Err(StoreError::new(class, "refused")),
            Fault::LoseReply => request.await.and(Err(StoreError::new(Class::Uncertain, "lost"))),
            Fault::Hang => {
                request.await?;
                self.hanging.notify_one();
                pending().await
            }
        }
    }
}

impl<S: Store> Store for FaultyStore<S> {
    async fn claim(
        &self,
        key: &str,
        claim: &Record,
        now: u64,
    ) -> Result<Option<Record>, StoreError> {
        self.send(self.store.claim(key, claim, now)).await
    }

    async fn complete(&self, key: &str, record: &Record) -> Result<bool, StoreError> {
        self.send(self.store.complete(key, record)).await
    }

    async fn release(&self, key: &str, token: Uuid) -> Result<(), StoreError> {
        self.send(self.store.release(key, token)).await
    }

    async fn release_in_doubt(&self, key: &str) -> Result<bool, StoreError> {
        self.send(self.store.release_in_doubt(key)).await
    }
}

//! An error type, and a dependency that fails for a while.

use std::fmt::Debug;
use std::sync::Mutex;

use retry_core::testing::Harness;
use retry_core::{Aborted, Transient};

#[derive(Debug, PartialEq, thiserror::Error, Transient)]
pub enum Fault {
    #[error("busy")]
    #[transient]
    Busy,
    #[error("invalid")]
    Invalid,
    #[error(transparent)]
    #[transient(transparent)]
    Aborted(#[from] Aborted),
}

pub type R<T = ()> = Result<T, Fault>;

/// Fails its first calls, and records what each one sent.
#[derive(Debug)]
pub struct Flaky {
    failures: usize,
    sent: Mutex<Vec<String>>,
}

impl Flaky {
    pub fn new(failures: usize) -> Self {
        Self { failures, sent: Mutex::default() }
    }

    pub fn once() -> Self {
        Self::new(1)
    }

    pub fn call(&self) -> R {
        self.send_blocking(())
    }

    pub fn send_blocking(&self, request: impl Debug) -> R {
        let mut sent = self.sent.lock().unwrap();
        sent.push(format!("{request:?}"));
        if sent.len() > self.failures { Ok(()) } else { Err(Fault::Busy) }
    }

    pub async fn send(&self, request: impl Debug) -> R {
        tokio::task::yield_now().await;
        self.send_blocking(request)
    }

    pub fn sent(&self) -> Vec<String> {
        self.sent.lock().unwrap().clone()
    }
}

/// Not `Clone`.
#[derive(Debug, PartialEq)]
pub struct Unique(pub u8);

/// Runs `future` to its end, with waits skipped.
pub fn run<T>(future: impl Future<Output = T>) -> T {
    smol::block_on(Harness::new().run(future))
}

/// [`run`], for a future that could be spawned.
pub fn run_send<T>(future: impl Future<Output = T> + Send) -> T {
    run(future)
}

pub fn run_blocking<T>(work: impl FnOnce() -> T) -> T {
    Harness::new().run_blocking(work)
}

/// Checks that `call` recovers from one failure, having sent `request` both times.
#[track_caller]
pub fn assert_sends_twice(request: &str, call: impl FnOnce(&Flaky) -> R) {
    let flaky = Flaky::once();
    assert_eq!(run_blocking(|| call(&flaky)), Ok(()));
    assert_eq!(flaky.sent(), [request, request]);
}

/// Checks that `call` gives `value` after one failure.
#[track_caller]
pub fn assert_recovers<T: Debug + PartialEq>(value: T, call: impl FnOnce(&Flaky) -> R<T>) {
    let flaky = Flaky::once();
    assert_eq!(run_blocking(|| call(&flaky)), Ok(value));
    assert_eq!(flaky.sent().len(), 2);
}

/// Defines a function twice: as `plain::NAME`, the oracle, and as `retried::NAME`.
macro_rules! define_plain_and_retried {
    ($($function:tt)*) => {
        mod plain {
            use super::*;
            $($function)*
        }
        mod retried {
            use super::*;
            #[retry_core::retry]
            $($function)*
        }
    };
}

pub(crate) use define_plain_and_retried;

//! The work that is retried. The optimiser cannot see that it succeeds.

use std::hint::black_box;
use std::task::Poll;

use retry_core::{Aborted, Transient};

#[derive(Clone, Copy, Debug, Transient)]
pub enum Error {
    #[transient]
    Busy,
    Invalid,
}

impl Error {
    /// The predicate that peers are given.
    #[expect(clippy::trivially_copy_pass_by_ref, reason = "the signature that peers ask for")]
    pub fn is_busy(&self) -> bool {
        matches!(self, Self::Busy)
    }
}

impl From<Aborted> for Error {
    fn from(_: Aborted) -> Self {
        Self::Invalid
    }
}

pub type Answer = Result<u64, Error>;

#[inline(never)]
pub fn compute(input: u64) -> Answer {
    match black_box(input) {
        u64::MAX => Err(black_box(Error::Busy)),
        other => Ok(other),
    }
}

pub trait Operation: 'static {
    const NAME: &str;

    fn run(input: u64) -> impl Future<Output = Answer> + Send;
}

pub struct Ready;

impl Operation for Ready {
    const NAME: &str = "ready at once";

    async fn run(input: u64) -> Answer {
        compute(input)
    }
}

pub struct Yields;

impl Operation for Yields {
    const NAME: &str = "yields first";

    async fn run(input: u64) -> Answer {
        yield_once().await;
        compute(input)
    }
}

pub struct Large;

impl Operation for Large {
    const NAME: &str = "holds 2 KiB across a yield";

    async fn run(input: u64) -> Answer {
        let mut buffer = [input; 256];
        black_box(&mut buffer);
        yield_once().await;
        compute(buffer[100])
    }
}

fn yield_once() -> impl Future<Output = ()> {
    let mut has_yielded = false;
    std::future::poll_fn(move |cx| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

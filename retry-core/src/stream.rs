//! A stream that reopens from a cursor after a failure.
//!
//! See [the guide](crate::guide::streams).

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};
use pin_project_lite::pin_project;

use crate::call::config::CallConfig;
use crate::call::driver::Driver;
use crate::call::operation::Operation;
use crate::context::attempt_id::AttemptId;
use crate::model::policy::Policy;
use crate::model::site::Site;
use crate::model::transient::Transient;
use crate::model::verdict::Verdict;

/// The items of the streams that `open` returns, as one stream. It appears as `name` in logs and
/// metrics.
///
/// `open(&cursor)` opens a stream at `cursor`, and `advance(&mut cursor, &item)` runs just before
/// each item is yielded. If opening or reading fails, the stream is dropped and reopened after the
/// policy's wait. That includes [`Uncertain`](crate::Class::Uncertain) failures, so `open` must be
/// safe to repeat.
///
/// Each item restarts the attempt limit and the backoff, and not the budget. When the call gives
/// up, it yields its last error and ends.
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use futures_util::{TryStreamExt, stream};
/// use retry_core::{policy, stream::resume};
///
/// /// Loses its connection after each row.
/// async fn read_rows(offset: u32) -> Result<impl stream::Stream<Item = Result<u32, Error>>, Error> {
///     let rows = [Ok(offset), Err(ErrorKind::ConnectionReset.into())];
///     Ok(stream::iter(rows.into_iter().filter(move |_| offset < 5)))
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let rows = resume("rows", policy!(max = 2), 0, |&offset| read_rows(offset), |offset, _| *offset += 1);
/// assert_eq!(rows.try_collect::<Vec<_>>().await.unwrap(), [0, 1, 2, 3, 4]);
/// # }
/// ```
pub fn resume<Cursor, Open, Advance, F, S, T, E>(
    name: &'static str,
    policy: Policy,
    cursor: Cursor,
    open: Open,
    advance: Advance,
) -> impl FusedStream<Item = Result<T, E>>
where
    Open: FnMut(&Cursor) -> F,
    Advance: FnMut(&mut Cursor, &T),
    F: Future<Output = Result<S, E>>,
    S: Stream<Item = Result<T, E>>,
    E: Transient,
{
    resume_with_site(Site::intern(name), policy, cursor, open, advance)
}

/// [`resume`], with the throttle and nesting limit of `site`.
pub(crate) fn resume_with_site<Cursor, Open, Advance, F, S, T, E>(
    site: &'static Site,
    policy: Policy,
    cursor: Cursor,
    mut open: Open,
    advance: Advance,
) -> impl FusedStream<Item = Result<T, E>>
where
    Open: FnMut(&Cursor) -> F,
    Advance: FnMut(&mut Cursor, &T),
    F: Future<Output = Result<S, E>>,
    S: Stream<Item = Result<T, E>>,
    E: Transient,
{
    let start_attempt = move |cursor: &Cursor| StreamAttempt::Opening { future: open(cursor) };
    let operation = StreamOperation { site, policy, cursor, start_attempt };
    ResumedStream { driver: Some(Driver::new(operation)), advance }
}

pin_project! {
    struct ResumedStream<O: Operation, Advance> {
        // `None` once the call has ended.
        #[pin]
        driver: Option<Driver<O>>,
        advance: Advance,
    }
}

impl<Cursor, Start, Advance, F, S, T, E> Stream
    for ResumedStream<StreamOperation<Cursor, Start>, Advance>
where
    Start: FnMut(&Cursor) -> StreamAttempt<F, S, E>,
    Advance: FnMut(&mut Cursor, &T),
    F: Future<Output = Result<S, E>>,
    S: Stream<Item = Result<T, E>>,
    E: Transient,
{
    type Item = Result<T, E>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut this = self.project();
        let Some(mut driver) = this.driver.as_mut().as_pin_mut() else { return Poll::Ready(None) };
        loop {
            let progress = ready!(driver.as_mut().poll_progress(|attempt| attempt.poll_item(cx)));
            if let Some((item, operation)) = progress {
                (this.advance)(&mut operation.cursor, &item);
                return Poll::Ready(Some(Ok(item)));
            }
            // The driver records the attempt that has ended, waits, and starts the next.
            if let Poll::Ready(result) = driver.as_mut().poll(cx) {
                this.driver.set(None);
                return Poll::Ready(result.err().map(Err));
            }
            if !driver.is_attempt_running() {
                return Poll::Pending;
            }
        }
    }
}

impl<O: Operation, Advance> FusedStream for ResumedStream<O, Advance>
where
    Self: Stream,
{
    fn is_terminated(&self) -> bool {
        self.driver.is_none()
    }
}

struct StreamOperation<Cursor, Start> {
    site: &'static Site,
    policy: Policy,
    cursor: Cursor,
    start_attempt: Start,
}

impl<Cursor, Start, A, E> Operation for StreamOperation<Cursor, Start>
where
    Start: FnMut(&Cursor) -> A,
    A: Future<Output = Result<(), E>>,
    E: Transient,
{
    type Output = Result<(), E>;
    type Future = A;

    #[inline]
    fn get_config(&self) -> CallConfig<'_> {
        CallConfig::new(self.site).with_policy(&self.policy).with_idempotent(true)
    }

    fn start_attempt(&mut self, _: AttemptId) -> A {
        (self.start_attempt)(&self.cursor)
    }

    fn classify(&mut self, output: &Self::Output) -> Option<Verdict> {
        output.as_ref().err().map(Verdict::of)
    }
}

pin_project! {
    /// Opens one stream and reads it to its end.
    #[project = StreamAttemptProjection]
    enum StreamAttempt<F, S, E> {
        Opening { #[pin] future: F },
        Reading { #[pin] stream: S },
        Ended { error: Option<E> },
    }
}

impl<F, S, T, E> StreamAttempt<F, S, E>
where
    F: Future<Output = Result<S, E>>,
    S: Stream<Item = Result<T, E>>,
{
    /// The next item, or `None` once the attempt has ended.
    #[inline]
    fn poll_item(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        loop {
            let next_state = match self.as_mut().project() {
                StreamAttemptProjection::Opening { future } => match ready!(future.poll(cx)) {
                    Ok(stream) => Self::Reading { stream },
                    Err(error) => Self::Ended { error: Some(error) },
                },
                StreamAttemptProjection::Reading { stream } => match ready!(stream.poll_next(cx)) {
                    Some(Ok(item)) => return Poll::Ready(Some(item)),
                    end => Self::Ended { error: end.and_then(Result::err) },
                },
                StreamAttemptProjection::Ended { .. } => return Poll::Ready(None),
            };
            self.set(next_state);
        }
    }
}

/// The attempt's result. `poll_item` does the work, and registers the waker.
impl<F, S, E> Future for StreamAttempt<F, S, E> {
    type Output = Result<(), E>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project() {
            StreamAttemptProjection::Ended { error } => {
                Poll::Ready(error.take().map_or(Ok(()), Err))
            }
            _ => Poll::Pending,
        }
    }
}

//! Carries the context into a spawned task, and its effects back.

use std::sync::Arc;

use super::capture::Capture;
use super::frame::Frame;
use super::reports::{Report, push_report};
use super::scoped::Scope;
use super::stack::{FrameSlot, select_frames};
use super::tasks::TaskLink;

/// Makes a future that will be spawned behave as part of the current attempt.
///
/// It keeps the deadline, the observers and the test harness, and the enclosing calls see its
/// [effects](crate::mark_applied). If it is still running when the attempt ends, that is an effect.
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use retry_core::{mark_applied, propagate_context, retry_block};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let mut attempt_count = 0;
/// let call = retry_block!(async {
///     attempt_count += 1;
///     tokio::spawn(propagate_context(async { mark_applied() })).await?;
///     Err::<(), Error>(ErrorKind::ConnectionRefused.into())
/// });
/// assert!(call.await.is_err());
/// assert_eq!(attempt_count, 1);
/// # }
/// ```
pub fn propagate_context<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    TaskScope::new().wrap(future)
}

/// [`propagate_context`] for a closure that another thread will run.
///
/// ```
/// use std::time::Duration;
/// use retry_core::{propagate_context_blocking, time_left, with_deadline_blocking};
///
/// let thread = with_deadline_blocking(Duration::from_secs(60), || {
///     std::thread::spawn(propagate_context_blocking(time_left))
/// });
/// assert!(thread.join().unwrap().is_some());
/// ```
pub fn propagate_context_blocking<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let mut scope = TaskScope::new();
    move || scope.run(work)
}

struct TaskScope {
    frames: Vec<FrameSlot>,
    capture: Capture,
    link: TaskLink,
}

impl TaskScope {
    fn new() -> Self {
        let frames = select_frames(Frame::clone_for_task).map(Some).map(FrameSlot::new).collect();
        let link = TaskLink::default();
        push_report(Report::Task(Arc::clone(&link)));
        Self { frames, capture: Capture::default(), link }
    }
}

impl Scope for TaskScope {
    type Saved = <Capture as Scope>::Saved;

    fn enter(&mut self) -> Self::Saved {
        self.frames.iter_mut().for_each(FrameSlot::push);
        self.capture.enter()
    }

    fn exit(&mut self, saved: &Self::Saved) {
        self.capture.exit(saved);
        self.frames.iter_mut().rev().for_each(FrameSlot::pop);
    }
}

impl Drop for TaskScope {
    fn drop(&mut self) {
        self.link.get_or_init(|| self.capture.take_task_effects());
    }
}

//! Who receives events.

use std::cell::Cell;
use std::sync::Arc;

use crate::context::frame::Frame;
use crate::context::scoped::Scope;
use crate::context::stack::{FrameSlot, get_subscribed_sites, select_frames};
use crate::model::event::Event;
use crate::model::listeners::Listeners;

static GLOBAL_OBSERVERS: Listeners<dyn Fn(&Event) + Send + Sync> = Listeners::new();

/// Calls `observer` with every event inside `future`, first-try successes included.
///
/// A spawned task is inside only with [`propagate_context`](crate::propagate_context).
/// Calls that an observer makes itself reach no observer.
///
/// ```
/// use retry_core::{observe, retry};
///
/// #[retry]
/// async fn ping() -> std::io::Result<()> {
///     Ok(())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
/// observe(|event| println!("{}: {:?}", event.operation, event.outcome), ping()).await
/// # }
/// ```
pub fn observe<F: IntoFuture>(
    observer: impl Fn(&Event) + Send + Sync + 'static,
    future: F,
) -> impl Future<Output = F::Output> {
    FrameSlot::new(Some(Frame::Observer(Arc::new(observer)))).wrap(future)
}

/// [`observe`] for blocking code.
pub fn observe_blocking<T>(
    observer: impl Fn(&Event) + Send + Sync + 'static,
    work: impl FnOnce() -> T,
) -> T {
    FrameSlot::new(Some(Frame::Observer(Arc::new(observer)))).run(work)
}

/// Calls `observer` with every event in the process from now on, blocking functions included.
pub fn observe_all(observer: impl Fn(&Event) + Send + Sync + 'static) {
    GLOBAL_OBSERVERS.add(Box::new(observer));
}

/// False if no observer or frame needs the event of a first-try success.
#[inline]
pub(crate) fn may_be_observed() -> bool {
    !get_subscribed_sites().is_empty() | !GLOBAL_OBSERVERS.is_empty()
}

/// Replaces [`emit_event`] for a first-try success that is not observed.
#[inline]
#[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
pub(crate) fn count_unobserved_success(operation: &'static str) {
    #[cfg(feature = "metrics")]
    super::metrics::count_first_attempt(operation);
}

pub(crate) fn emit_event(event: &Event) {
    #[cfg(feature = "tracing")]
    super::log::log_event(event);
    #[cfg(feature = "metrics")]
    super::metrics::record_event(event);
    let is_scoped = !get_subscribed_sites().is_empty();
    if (is_scoped || !GLOBAL_OBSERVERS.is_empty())
        && let Some(_guard) = ReentrancyGuard::acquire()
    {
        GLOBAL_OBSERVERS.iter().for_each(|observer| observer(event));
        if is_scoped {
            let observers = select_frames(|frame| match frame {
                Frame::Observer(observer) => Some(Arc::clone(observer)),
                _ => None,
            });
            observers.for_each(|observer| observer(event));
        }
    }
}

thread_local! {
    static IS_OBSERVING: Cell<bool> = const { Cell::new(false) };
}

/// Prevents unbounded recursion when an observer calls a retrying function.
struct ReentrancyGuard;

impl ReentrancyGuard {
    fn acquire() -> Option<Self> {
        if IS_OBSERVING.replace(true) { None } else { Some(Self) }
    }
}

impl Drop for ReentrancyGuard {
    fn drop(&mut self) {
        IS_OBSERVING.set(false);
    }
}

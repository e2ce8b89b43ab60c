//! One timer for the waits that end in the same millisecond.
//!
//! In an outage, thousands of calls wait at once. A timer each costs several cache misses in the
//! runtime's timer wheel, where a shared one costs a push onto a list.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use super::clock::RuntimeId;
use super::timer::{BoxedTimer, poll_unconstrained};
use crate::model::time::Instant;

/// The first waits of each millisecond have their own timers, which end exactly on time.
const MIN_WAIT_COUNT: u32 = 16;
const SLOT_COUNT: usize = 256;

/// The waits of this thread that end in one millisecond.
#[derive(Clone, Default)]
struct Slot {
    /// The millisecond, counted from the table's origin.
    tick: u64,
    wait_count: u32,
    timer: Weak<SharedTimer>,
}

thread_local! {
    /// The origin, and the slots by tick.
    static SLOTS: RefCell<Option<(Instant, Vec<Slot>)>> = const { RefCell::new(None) };
}

struct SharedTimer {
    /// Dropped with the last wait, which cancels it.
    _sleep: BoxedTimer,
    runtime: RuntimeId,
    deadline: Instant,
    wakers: Arc<WakerList>,
}

/// `None` once the timer has fired.
struct WakerList(Mutex<Option<Vec<Waker>>>);

impl WakerList {
    fn lock(&self) -> MutexGuard<'_, Option<Vec<Waker>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Wake for WakerList {
    fn wake(self: Arc<Self>) {
        let wakers = self.lock().take();
        wakers.into_iter().flatten().for_each(Waker::wake);
    }
}

/// One call's wait on a shared timer.
pub(crate) struct SharedWait {
    timer: Arc<SharedTimer>,
    waker_index: Option<u32>,
}

impl SharedWait {
    /// A wait that ends up to a millisecond after `deadline`, or `None` if few others end then.
    pub(crate) fn join(now: Instant, deadline: Instant) -> Option<Self> {
        let join_slot = |slots: &RefCell<Option<(Instant, Vec<Slot>)>>| {
            let mut slots = slots.try_borrow_mut().ok()?;
            let (origin, slots) =
                slots.get_or_insert_with(|| (now, vec![Slot::default(); SLOT_COUNT]));
            let tick = u64::try_from(deadline.checked_duration_since(*origin)?.as_millis()).ok()?;
            let slot = &mut slots[usize::try_from(tick).ok()? % SLOT_COUNT];
            if slot.tick != tick {
                *slot = Slot { tick, ..Slot::default() };
            }
            slot.wait_count = slot.wait_count.saturating_add(1);
            (slot.wait_count > MIN_WAIT_COUNT)
                .then(|| slot.get_or_start_timer(deadline, *origin))?
        };
        Some(Self { timer: SLOTS.try_with(join_slot).ok()??, waker_index: None })
    }

    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let mut wakers = self.timer.wakers.lock();
        let Some(wakers) = wakers.as_mut() else { return Poll::Ready(()) };
        if let Some(index) = self.waker_index {
            wakers[index as usize].clone_from(cx.waker());
        } else {
            self.waker_index = u32::try_from(wakers.len()).ok();
            wakers.push(cx.waker().clone());
        }
        Poll::Pending
    }
}

impl Slot {
    fn get_or_start_timer(
        &mut self,
        deadline: Instant,
        origin: Instant,
    ) -> Option<Arc<SharedTimer>> {
        let runtime = RuntimeId::get_current()?;
        let deadline = match self.timer.upgrade().filter(|timer| timer.runtime == runtime) {
            Some(timer) if timer.deadline >= deadline => return Some(timer),
            // The clock is running, so later waits will end later still.
            Some(_) => origin.checked_add(Duration::from_millis(self.tick + 1))?,
            // On a paused clock, every wait has exactly this deadline.
            None => deadline,
        };
        let mut sleep = BoxedTimer::start(deadline)?;
        let wakers = Arc::new(WakerList(Mutex::new(Some(Vec::new()))));
        let waker = Waker::from(Arc::clone(&wakers));
        if poll_unconstrained(sleep.get_sleep()?, &mut Context::from_waker(&waker)).is_ready() {
            return None;
        }
        let timer = Arc::new(SharedTimer { _sleep: sleep, runtime, deadline, wakers });
        self.timer = Arc::downgrade(&timer);
        Some(timer)
    }
}

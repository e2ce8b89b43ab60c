//! The thread's stack of frames.
//!
//! A frame is on the stack only while its future is being polled, so it follows a task across
//! threads and never reaches a sibling, on any executor.

use std::cell::{Cell, RefCell};

use super::frame::Frame;
use crate::model::site::SiteSet;

thread_local! {
    static FRAMES: RefCell<Vec<Frame>> = const { RefCell::new(Vec::new()) };
    static SUBSCRIBED_SITES: Cell<SiteSet> = const { Cell::new(SiteSet::EMPTY) };
}

/// The sites whose successes any frame subscribes to.
#[inline]
pub(crate) fn get_subscribed_sites() -> SiteSet {
    SUBSCRIBED_SITES.get()
}

/// Passes the frames to `visit`, outermost first. It must not run users' code.
pub(crate) fn with_frames<T>(visit: impl FnOnce(&mut [Frame]) -> Option<T>) -> Option<T> {
    // A call made by another thread-local's destructor may find this one destroyed.
    FRAMES.try_with(|frames| visit(&mut frames.borrow_mut())).ok()?
}

/// What `select` takes from each frame. The stack is not borrowed between items.
pub(crate) fn select_frames<T>(select: impl Fn(&Frame) -> Option<T>) -> impl Iterator<Item = T> {
    (0..).map_while(move |index| with_frames(|frames| frames.get(index).map(&select))).flatten()
}

/// Holds a frame while it is off the stack.
#[derive(Default)]
pub(crate) struct FrameSlot {
    pub(crate) frame: Option<Frame>,
    /// Set while the frame is on the stack.
    outer_subscribed_sites: Option<SiteSet>,
}

impl FrameSlot {
    pub(crate) fn new(frame: Option<Frame>) -> Self {
        Self { frame, outer_subscribed_sites: None }
    }

    /// Moves the frame onto the stack. A [`pop`](Self::pop) must follow, even after a panic.
    pub(crate) fn push(&mut self) {
        let _ = FRAMES.try_with(|frames| {
            if let Some(frame) = self.frame.take() {
                let sites = get_subscribed_sites().union(frame.get_subscribed_sites());
                self.outer_subscribed_sites = Some(SUBSCRIBED_SITES.replace(sites));
                frames.borrow_mut().push(frame);
            }
        });
    }

    pub(crate) fn pop(&mut self) {
        if let Some(sites) = self.outer_subscribed_sites.take() {
            SUBSCRIBED_SITES.set(sites);
            self.frame = FRAMES.with_borrow_mut(Vec::pop);
        }
    }
}

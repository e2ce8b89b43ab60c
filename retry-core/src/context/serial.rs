//! The counter that attributes an event to the attempts around it.
//!
//! Each event takes the next number of a thread-local counter. Whatever is numbered between the
//! start and the end of one poll happened inside the polled future. So an attempt that sees no
//! change has nothing to do, and an event reaches every enclosing call and no sibling.

use std::cell::Cell;

/// A position in this thread's sequence of events.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Serial(u64);

impl Serial {
    pub(crate) const ZERO: Self = Self(0);
}

/// An event that carries no data.
#[derive(Clone, Copy)]
pub(crate) enum Signal {
    /// Any signal or report, so that a poll with only effects checks nothing else.
    Any,
    /// A step that is safe to repeat failed with an unknown outcome.
    RepeatableStepFailed,
    /// A step that is safe to repeat was dropped.
    RepeatableStepDropped,
    /// A write request may have been applied.
    WriteSent,
    /// A keyed request was not sent, because it conflicts with another attempt's.
    KeyRefused,
}

thread_local! {
    static LATEST_SERIAL: Cell<Serial> = const { Cell::new(Serial::ZERO) };
    static SIGNALS: [Cell<Serial>; 5] = const { [const { Cell::new(Serial::ZERO) }; 5] };
}

#[inline]
pub(crate) fn get_latest_serial() -> Serial {
    LATEST_SERIAL.get()
}

#[inline]
pub(crate) fn increment_serial() -> Serial {
    let serial = Serial(get_latest_serial().0 + 1);
    LATEST_SERIAL.set(serial);
    serial
}

impl Signal {
    pub(crate) fn raise(self) {
        let serial = increment_serial();
        SIGNALS
            .with(|signals| [self, Self::Any].map(|signal| signals[signal as usize].set(serial)));
    }

    #[inline]
    pub(crate) fn is_raised_since(self, start: Serial) -> bool {
        SIGNALS.with(|signals| signals[self as usize].get() > start)
    }
}

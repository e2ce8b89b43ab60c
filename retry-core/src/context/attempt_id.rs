//! Distinguishes the attempts of a call, of which two can be in flight.

/// The most attempts that a call has in flight.
pub(crate) const SLOT_COUNT: usize = 2;

/// One attempt of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttemptId {
    /// From 1.
    pub(crate) number: u32,
    /// Below [`SLOT_COUNT`], and different for attempts that are in flight together.
    pub(crate) slot: u8,
}

impl AttemptId {
    pub(crate) const FIRST: Self = Self { number: 1, slot: 0 };
}

/// A value for each attempt in flight. A new attempt starts from the default.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PerAttempt<T>([(u32, T); SLOT_COUNT]);

impl<T: Copy + Default> PerAttempt<T> {
    pub(super) fn get(&self, attempt: AttemptId) -> T {
        let (number, value) = self.0[usize::from(attempt.slot)];
        if number == attempt.number { value } else { T::default() }
    }

    pub(super) fn set(&mut self, attempt: AttemptId, value: T) {
        self.0[usize::from(attempt.slot)] = (attempt.number, value);
    }
}

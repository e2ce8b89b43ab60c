//! The latest effect of each kind on this thread.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::serial::{Serial, Signal, increment_serial};
use crate::model::effect::{Cause, Effect, EffectKind};

/// Held by an error: whether a write of an enclosing call may have been applied.
pub(crate) type PossibleWriteFlag = Arc<AtomicBool>;

/// The latest effect of one kind, and when it was reported.
#[derive(Clone, Copy)]
pub(crate) struct EffectSlot(Serial, &'static Effect);

thread_local! {
    static EFFECTS: [Cell<EffectSlot>; EffectKind::COUNT] = const {
        [const { Cell::new(EffectSlot(Serial::ZERO, &Effect::NONE)) }; _]
    };
}

/// Records that the running attempt has had an effect which must not happen twice.
///
/// From here on its failures count as [`Uncertain`](crate::Class::Uncertain), in every enclosing
/// retrying call too, so only `idempotent` functions run again. Call it on the task that runs the
/// attempt, or inside [`propagate_context`](crate::propagate_context); outside any attempt it does
/// nothing.
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use retry_core::{mark_applied, retry};
///
/// #[retry]
/// fn check_out(charges: &mut u32) -> Result<(), Error> {
///     *charges += 1;
///     mark_applied();
///     Err(ErrorKind::ConnectionRefused.into()) // the receipt could not be mailed
/// }
///
/// let mut charges = 0;
/// assert!(check_out(&mut charges).is_err());
/// assert_eq!(charges, 1);
/// ```
pub fn mark_applied() {
    report_effect(&const { Effect::new("mark_applied", Cause::MarkApplied) });
}

/// Reports `effect` to every enclosing call.
#[inline]
pub(crate) fn report_effect(effect: &'static Effect) {
    restore_slot(effect.get_kind(), EffectSlot(increment_serial(), effect));
}

#[inline]
pub(crate) fn save_slot(kind: EffectKind) -> EffectSlot {
    EFFECTS.with(|slots| slots[kind as usize].get())
}

/// Hides the effects of `kind` that were reported after `slot` was saved.
#[inline]
pub(crate) fn restore_slot(kind: EffectKind, slot: EffectSlot) {
    EFFECTS.with(|slots| slots[kind as usize].set(slot));
}

/// The most restrictive effect that was reported after `start`.
#[inline]
pub(crate) fn find_effect_since(start: Serial) -> Option<&'static Effect> {
    EFFECTS
        .with(|slots| slots.iter().map(Cell::get).rfind(|slot| slot.0 > start))
        .map(|slot| slot.1)
}

pub(super) type EffectSlots = [EffectSlot; EffectKind::COUNT];

pub(super) fn save_slots() -> EffectSlots {
    EFFECTS.with(|slots| slots.each_ref().map(Cell::get))
}

/// One effect of each kind.
#[derive(Default)]
pub(crate) struct EffectSet {
    by_kind: [Option<&'static Effect>; EffectKind::COUNT],
    /// A write request, repeatable or not, may have been applied.
    pub(crate) has_possible_write: bool,
    /// The flag of the latest error, which a call on another task cannot read from the reports.
    pub(crate) latest_error: Option<PossibleWriteFlag>,
}

impl EffectSet {
    pub(super) fn insert(&mut self, effect: &'static Effect) {
        self.by_kind[effect.get_kind() as usize] = Some(effect);
    }

    pub(super) fn contains(&self, kind: EffectKind) -> bool {
        self.by_kind[kind as usize].is_some()
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.extend(other.by_kind.into_iter().flatten());
        self.has_possible_write |= other.has_possible_write;
        self.latest_error = other.latest_error.clone().or(self.latest_error.take());
    }

    /// Reports the effects to every enclosing call.
    pub(crate) fn report_effects(&self) {
        self.by_kind.into_iter().flatten().for_each(report_effect);
        if self.has_possible_write {
            Signal::WriteSent.raise();
        }
    }

    /// Takes the effects that were reported after `saved_slots` was saved, hiding them from the
    /// enclosing calls.
    pub(super) fn take_since(&mut self, saved_slots: &EffectSlots) {
        EFFECTS.with(|slots| {
            for (slot, saved_slot) in slots.iter().zip(saved_slots) {
                let EffectSlot(serial, effect) = slot.replace(*saved_slot);
                if serial != saved_slot.0 {
                    self.insert(effect);
                }
            }
        });
    }
}

impl Extend<&'static Effect> for EffectSet {
    fn extend<I: IntoIterator<Item = &'static Effect>>(&mut self, effects: I) {
        effects.into_iter().for_each(|effect| self.insert(effect));
    }
}

//! The state of one attempt, and what its end means for the enclosing calls.

use super::config::CallConfig;
use crate::context::effects::{EffectSlot, report_effect};
use crate::context::serial::Serial;
use crate::limits::breaker::circuit::Probe;
use crate::model::effect::{Effect, EffectKind};

/// The part of an attempt's state that a success seldom has.
#[derive(Default)]
pub(super) struct AttemptState {
    pub(super) role: AttemptRole,
    pub(super) probe: Option<Probe>,
    /// In the latest poll, a step that is safe to repeat failed with an unknown outcome.
    pub(super) has_repeatable_failure: bool,
    /// In the latest poll, a step that is safe to repeat was dropped.
    pub(super) has_repeatable_drop: bool,
    /// The attempt has made progress, so the nesting limit does not stop its retry.
    pub(super) has_progress: bool,
}

/// Which attempt is being polled or recorded.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum AttemptRole {
    /// The only one in flight.
    #[default]
    Single,
    /// The earlier of two.
    Hedged,
    Hedge,
}

/// The context at the start of one poll of an attempt.
#[derive(Clone, Copy)]
pub(super) struct PollStart {
    pub(super) serial: Serial,
    /// An idempotent call hides its writes from the enclosing calls by restoring this.
    pub(super) outer_write: Option<EffectSlot>,
}

/// The most restrictive effect inside an attempt. It is one pointer, held outside the call's
/// allocation, so that a success with nested calls allocates nothing.
#[derive(Clone, Copy)]
pub(super) struct AttemptEffect(&'static Effect);

impl AttemptEffect {
    pub(super) const NONE: Self = Self(&Effect::NONE);

    pub(super) fn merge(&mut self, effect: &'static Effect) {
        if self.get_kind() < effect.get_kind() {
            self.0 = effect;
        }
    }

    /// The effect, if it forbids repeating the attempt.
    pub(super) fn get_unrepeatable(self) -> Option<&'static Effect> {
        (self.get_kind() > EffectKind::Repeatable).then_some(self.0)
    }

    /// Whether the attempt sent requests and all of them were repeatable.
    #[inline]
    pub(super) fn is_repeatable(self) -> bool {
        self.get_kind() == EffectKind::Repeatable
    }

    /// Tells the enclosing calls that the call has succeeded.
    #[inline]
    pub(super) fn report_success(self, config: CallConfig<'_>) {
        if config.is_idempotent {
            if self.get_kind() == EffectKind::Write {
                report_effect(&Effect::REPEATABLE_REQUEST);
            }
        } else if !self.is_repeatable() {
            report_effect(&config.site.write_effect);
        }
    }

    #[inline]
    fn get_kind(self) -> EffectKind {
        self.0.get_kind()
    }
}

//! How time settings are stored, and which of their two forms a builder was given.

use std::time::Duration;

const NANOS_PER_MS: u32 = 1_000_000;
const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// The length of one tick. The backoff arithmetic is on `u64` ticks, which are half the size of a
/// `Duration` and cheaper to multiply. `u64::MAX` ticks is the same time in both units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum TimeUnit {
    #[default]
    Millisecond,
    Nanosecond,
}

impl TimeUnit {
    #[inline]
    pub(crate) const fn to_duration(self, ticks: u64) -> Duration {
        match self {
            Self::Nanosecond if ticks < u64::MAX => Duration::from_nanos(ticks),
            _ => Duration::from_millis(ticks),
        }
    }

    /// Rounds up, and saturates.
    #[inline]
    pub(crate) const fn to_ticks(self, duration: Duration) -> u64 {
        let (ticks_per_second, subsecond_ticks) = match self {
            Self::Millisecond => (1000, duration.subsec_nanos().div_ceil(NANOS_PER_MS)),
            Self::Nanosecond => (NANOS_PER_SECOND, duration.subsec_nanos()),
        };
        duration.as_secs().saturating_mul(ticks_per_second).saturating_add(subsecond_ticks as u64)
    }
}

/// Whether `duration` has a fraction of a millisecond, and fits in `u64` nanoseconds.
#[inline]
pub(crate) const fn needs_nanoseconds(duration: Duration) -> bool {
    !duration.subsec_nanos().is_multiple_of(NANOS_PER_MS)
        && duration.as_secs() < u64::MAX / NANOS_PER_SECOND
}

/// Which setters of one time setting were called: `NAME_ms`, and `NAME` with a `Duration`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TimeForms {
    pub(crate) has_ms: bool,
    pub(crate) has_duration: bool,
}

impl TimeForms {
    pub(crate) const NONE: Self = Self { has_ms: false, has_duration: false };
}

/// Returns a `ConfigError` if both forms of the setting `$field` were given.
macro_rules! require_one_form {
    ($forms:expr, $field:ident) => {
        $crate::model::config_error::require!(
            !($forms.has_ms && $forms.has_duration),
            $field,
            concat!("and `", stringify!($field), "_ms` are the same setting; remove one")
        );
    };
}

pub(crate) use require_one_form;

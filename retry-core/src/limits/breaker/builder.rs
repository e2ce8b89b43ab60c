//! A breaker's settings.

use std::time::Duration;

use crate::model::config_error::{ConfigError, require};
use crate::model::time_unit::{TimeForms, require_one_form};

/// Makes a [`Breaker`](crate::Breaker) for a `static`, from the settings of [`BreakerBuilder`]. A bad setting is a
/// compile error.
///
/// ```
/// static SEARCH: retry_core::Breaker = retry_core::breaker!(min_calls = 50, open_ms = 2000);
/// ```
#[macro_export]
macro_rules! breaker {
    ($($setting:ident = $value:expr),* $(,)?) => {
        const { $crate::Breaker::builder().name(::core::concat!(::core::module_path!(), ":", ::core::line!()))$(.$setting($value))*.__build_const() }
    };
}

/// The settings of a [`Breaker`](crate::Breaker), not checked yet.
///
/// Each time has two setters, for a `Duration` and for milliseconds. Calling both is an error.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct BreakerBuilder {
    pub(super) name: &'static str,
    pub(super) failure_ratio: f64,
    pub(super) min_calls: u32,
    pub(super) window: Duration,
    window_forms: TimeForms,
    pub(super) open: Duration,
    open_forms: TimeForms,
    pub(super) probes: u32,
}

impl BreakerBuilder {
    pub(super) const DEFAULT: Self = Self {
        name: "unnamed",
        failure_ratio: 0.5,
        min_calls: 20,
        window: Duration::from_secs(10),
        window_forms: TimeForms::NONE,
        open: Duration::from_secs(5),
        open_forms: TimeForms::NONE,
        probes: 1,
    };

    /// Its name in logs and metrics. The default is `"unnamed"`, and in
    /// [`breaker!`](crate::breaker) the module and line.
    pub const fn name(mut self, name: &'static str) -> Self {
        self.name = name;
        self
    }

    /// The share of attempts that must fail for it to open. The default is 0.5.
    pub const fn failure_ratio(mut self, ratio: f64) -> Self {
        self.failure_ratio = ratio;
        self
    }

    /// The fewest attempts in the window that can open it. The default is 20.
    pub const fn min_calls(mut self, calls: u32) -> Self {
        self.min_calls = calls;
        self
    }

    /// The length of the sliding window, which moves in steps of an eighth. The default is 10 s.
    pub const fn window(mut self, duration: Duration) -> Self {
        self.window = duration;
        self.window_forms.has_duration = true;
        self
    }

    /// [`window`](Self::window) in milliseconds.
    pub const fn window_ms(mut self, ms: u64) -> Self {
        self.window = Duration::from_millis(ms);
        self.window_forms.has_ms = true;
        self
    }

    /// How long it stays open before it admits probes. The default is 5 s.
    pub const fn open(mut self, duration: Duration) -> Self {
        self.open = duration;
        self.open_forms.has_duration = true;
        self
    }

    /// [`open`](Self::open) in milliseconds.
    pub const fn open_ms(mut self, ms: u64) -> Self {
        self.open = Duration::from_millis(ms);
        self.open_forms.has_ms = true;
        self
    }

    /// How many probes it admits, all of which must succeed for it to close. The default is 1.
    ///
    /// While probes hang, one more is admitted every `open`.
    pub const fn probes(mut self, probes: u32) -> Self {
        self.probes = probes;
        self
    }

    pub(super) const fn check(self) -> Result<(), ConfigError> {
        require!(
            self.failure_ratio > 0.0 && self.failure_ratio <= 1.0,
            failure_ratio,
            "must be above 0 and at most 1"
        );
        require!(self.min_calls > 0, min_calls, "must be at least 1");
        require_one_form!(self.window_forms, window);
        require!(
            !(self.window.is_zero() && self.window_forms.has_ms),
            window_ms,
            "must be at least 1"
        );
        require!(!self.window.is_zero(), window, "must not be zero");
        require_one_form!(self.open_forms, open);
        require!(!(self.open.is_zero() && self.open_forms.has_ms), open_ms, "must be at least 1");
        require!(!self.open.is_zero(), open, "must not be zero");
        require!(self.probes > 0, probes, "must be at least 1, or the breaker could never close");
        Ok(())
    }
}

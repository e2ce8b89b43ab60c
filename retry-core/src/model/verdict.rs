//! The facts about one failure, without the error itself.

use std::time::Duration;

use super::class::Class;
use super::transient::Transient;

/// The results of every [`Transient`] method for one failure, without the error itself.
///
/// Changing its `class` never clears [`may_have_applied`](Transient::may_have_applied). Changing
/// it from `Uncertain` to `Transient` or `RateLimited` declares the step
/// [safe to repeat](Transient::is_safe_to_repeat).
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use retry_core::{Class, Transient, Verdict};
///
/// let mut verdict = Verdict::of(&Error::from(ErrorKind::TimedOut));
/// verdict.class = Class::Permanent;
/// assert!(verdict.may_have_applied());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// See [`Transient::classify`].
    pub class: Class,
    /// See [`Transient::retry_after`].
    pub retry_after: Option<Duration>,
    /// See [`Transient::category`].
    pub category: Option<&'static str>,
    /// See [`Transient::http_status`].
    pub http_status: Option<u16>,
    may_have_applied: bool,
    repeat_safety: RepeatSafety,
    pub(crate) origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum RepeatSafety {
    Safe,
    Unsafe,
    /// The class was `Uncertain`, so replacing it with a retryable class declares a repeat safe.
    ByClass,
}

/// What a verdict was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Failure,
    /// A value that is not ready yet, which is not a failure of the dependency.
    Polling,
    /// An adapter that could not start an attempt, so the dependency did not answer.
    NotStarted,
    /// An error that holds none of the types in `on(..)`.
    Unmatched,
}

impl Verdict {
    pub(crate) const UNMATCHED: Self =
        Self { origin: Origin::Unmatched, ..Self::new(Class::Permanent) };

    pub(crate) const NOT_STARTED: Self = Self {
        origin: Origin::NotStarted,
        ..Self::new(Class::Permanent).with_category("ServiceFailed")
    };

    /// A class, with nothing else known.
    #[must_use]
    #[inline]
    pub const fn new(class: Class) -> Self {
        let is_uncertain = matches!(class, Class::Uncertain);
        Self {
            class,
            retry_after: None,
            category: None,
            http_status: None,
            may_have_applied: is_uncertain,
            repeat_safety: if is_uncertain { RepeatSafety::ByClass } else { RepeatSafety::Unsafe },
            origin: Origin::Failure,
        }
    }

    /// The verdict of `error`'s own [`Transient`] implementation.
    pub fn of<E: Transient + ?Sized>(error: &E) -> Self {
        let mut verdict = Self::new(error.classify());
        verdict.retry_after = error.retry_after();
        verdict.category = error.category();
        verdict.http_status = error.http_status();
        verdict.may_have_applied |= error.may_have_applied();
        if error.is_safe_to_repeat() {
            verdict.repeat_safety = RepeatSafety::Safe;
        }
        verdict
    }

    /// Sets whether the step [may have applied](Transient::may_have_applied). An uncertain one
    /// always may have.
    #[must_use]
    pub const fn with_possible_effect(mut self, is_possible: bool) -> Self {
        let is_uncertain = matches!(self.class, Class::Uncertain);
        self.may_have_applied = is_possible || is_uncertain;
        if !is_uncertain && matches!(self.repeat_safety, RepeatSafety::ByClass) {
            self.repeat_safety = RepeatSafety::Unsafe;
        }
        self
    }

    /// Sets whether the step is [safe to repeat](Transient::is_safe_to_repeat).
    #[must_use]
    pub const fn with_safe_repeat(mut self, is_safe: bool) -> Self {
        self.repeat_safety = if is_safe { RepeatSafety::Safe } else { RepeatSafety::Unsafe };
        self
    }

    /// Sets the server's hint.
    #[must_use]
    pub fn with_retry_after(mut self, hint: impl Into<Option<Duration>>) -> Self {
        self.retry_after = hint.into();
        self
    }

    /// Sets the category.
    #[must_use]
    pub const fn with_category(mut self, category: &'static str) -> Self {
        self.category = Some(category);
        self
    }

    /// Sets the HTTP status.
    #[must_use]
    pub fn with_http_status(mut self, status: impl Into<Option<u16>>) -> Self {
        self.http_status = status.into();
        self
    }

    /// True if a repeat could apply the step twice, so that only an `idempotent` call may retry.
    #[inline]
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.class == Class::Uncertain || (self.may_have_applied && !self.is_safe_to_repeat())
    }
}

#[diagnostic::do_not_recommend]
impl Transient for Verdict {
    #[inline]
    fn classify(&self) -> Class {
        self.class
    }

    #[inline]
    fn may_have_applied(&self) -> bool {
        self.may_have_applied || self.class == Class::Uncertain
    }

    #[inline]
    fn is_safe_to_repeat(&self) -> bool {
        match self.repeat_safety {
            RepeatSafety::Safe => true,
            RepeatSafety::Unsafe => false,
            RepeatSafety::ByClass => matches!(self.class, Class::Transient | Class::RateLimited),
        }
    }

    fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    fn category(&self) -> Option<&'static str> {
        self.category
    }

    fn http_status(&self) -> Option<u16> {
        self.http_status
    }
}

/// What a classifier may return: a `bool`, a [`Class`], a class and a hint, or a [`Verdict`].
///
/// ```
/// use retry_core::{Class, IntoVerdict};
///
/// assert_eq!(true.into_verdict().class, Class::Transient);
/// assert_eq!(false.into_verdict().class, Class::Permanent);
/// ```
#[diagnostic::on_unimplemented(
    message = "a classifier must return `bool`, `Class`, `(Class, Duration)` or `Verdict`, found `{Self}`",
    label = "does not implement `IntoVerdict`",
    note = "the hint may also be an `Option<Duration>`"
)]
pub trait IntoVerdict {
    /// Whether this type means polling when `when_ok` returns it.
    #[doc(hidden)]
    const IS_POLLING: bool = false;

    /// Converts the classifier's result.
    fn into_verdict(self) -> Verdict;
}

#[diagnostic::do_not_recommend]
impl IntoVerdict for bool {
    const IS_POLLING: bool = true;

    #[inline]
    fn into_verdict(self) -> Verdict {
        Verdict::new(if self { Class::Transient } else { Class::Permanent })
    }
}

#[diagnostic::do_not_recommend]
impl IntoVerdict for Class {
    #[inline]
    fn into_verdict(self) -> Verdict {
        Verdict::new(self)
    }
}

#[diagnostic::do_not_recommend]
impl<H: Into<Option<Duration>>> IntoVerdict for (Class, H) {
    fn into_verdict(self) -> Verdict {
        Verdict::new(self.0).with_retry_after(self.1)
    }
}

#[diagnostic::do_not_recommend]
impl IntoVerdict for Verdict {
    #[inline]
    fn into_verdict(self) -> Verdict {
        self
    }
}

//! The error of a call that ends without one of its own.

use std::{fmt, io};

use super::class::Class;
use super::transient::Transient;

/// Why `timeout`, `cancel` or `breaker` ended an attempt or a call.
///
/// A function that uses one of those options needs `E: From<Aborted>`, or the `on_abort` option.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aborted {
    /// The attempt ran out of time and was dropped. It is [`Class::Uncertain`].
    TimedOut,
    /// The `cancel` future finished before the next attempt. It is [`Class::Permanent`].
    Cancelled,
    /// The breaker refused the attempt. It is [`Class::Transient`].
    BreakerOpen,
}

impl Aborted {
    const fn describe(self) -> (Class, &'static str) {
        match self {
            Self::TimedOut => (Class::Uncertain, "TimedOut"),
            Self::Cancelled => (Class::Permanent, "Cancelled"),
            Self::BreakerOpen => (Class::Transient, "BreakerOpen"),
        }
    }
}

impl fmt::Display for Aborted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TimedOut => "the attempt timed out",
            Self::Cancelled => "the call was cancelled",
            Self::BreakerOpen => "the circuit breaker is open",
        })
    }
}

#[diagnostic::do_not_recommend]
impl Transient for Aborted {
    fn classify(&self) -> Class {
        self.describe().0
    }

    fn category(&self) -> Option<&'static str> {
        Some(self.describe().1)
    }
}

impl From<Aborted> for io::Error {
    fn from(aborted: Aborted) -> Self {
        // Not `Interrupted` for a cancel: `read_exact` and `write_all` loop on that kind.
        let kind = match aborted {
            Aborted::TimedOut => io::ErrorKind::TimedOut,
            Aborted::Cancelled | Aborted::BreakerOpen => io::ErrorKind::Other,
        };
        Self::new(kind, aborted)
    }
}

/// `From<Aborted>`, with a message that says why it is needed.
#[diagnostic::on_unimplemented(
    message = "`timeout`, `cancel` and `breaker` need `{Self}: From<Aborted>`",
    label = "this can end a call that has no error of its own",
    note = "add a variant such as `Aborted(#[from] retry_core::Aborted)`",
    note = "for an error type from another crate, add `on_abort = |aborted| ..`"
)]
pub trait FromAborted {
    /// `From::from`.
    fn from_aborted(aborted: Aborted) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<Aborted>> FromAborted for E {
    fn from_aborted(aborted: Aborted) -> Self {
        aborted.into()
    }
}

//! Finds an error that `#[error(transparent)]` removes from the source chain.
//!
//! A transparent wrapper forwards `source` to the error that it hides. So a search sets a
//! thread-local probe and calls the wrapper's `source`, and the hidden error answers from its own.

use std::cell::Cell;
use std::error::Error;

use crate::model::transient::Transient;
use crate::model::verdict::Verdict;

/// Classifies an error if it has one particular type.
pub type Matcher = fn(&(dyn Error + 'static)) -> Option<Verdict>;

#[derive(Clone, Copy)]
pub(super) enum Probe {
    Idle,
    OneType(Matcher),
    AnyType,
    Found(Verdict),
}

thread_local! {
    static PROBE: Cell<Probe> = const { Cell::new(Probe::Idle) };
}

/// The verdict of the error that answers `probe`: `error` itself, or one that it hides.
pub(super) fn run_probe(error: &(dyn Error + 'static), probe: Probe) -> Option<Verdict> {
    let outer_probe = PROBE.replace(probe);
    _ = error.source();
    match PROBE.replace(outer_probe) {
        Probe::Found(verdict) => Some(verdict),
        _ => None,
    }
}

/// Call it from [`Error::source`], so that `on(..)` finds `error` behind `#[error(transparent)]`
/// and an `io::Error` that wraps it takes its class. This library's errors all do.
///
/// ```
/// use std::{error::Error, fmt, io};
/// use retry_core::{Class, Transient};
///
/// #[derive(Debug, Transient)]
/// #[transient]
/// struct Busy;
/// # impl fmt::Display for Busy {
/// #     fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result { f.write_str("busy") }
/// # }
///
/// impl Error for Busy {
///     fn source(&self) -> Option<&(dyn Error + 'static)> {
///         retry_core::expose_error(self);
///         None
///     }
/// }
///
/// assert_eq!(io::Error::other(Busy).classify(), Class::Transient);
/// ```
pub fn expose_error<E: Error + Transient + 'static>(error: &E) {
    answer_probe(error, Some(error));
}

/// `classified` is `None` for a generic error whose `Error` impl cannot require `Transient`.
pub(crate) fn answer_probe(error: &(dyn Error + 'static), classified: Option<&dyn Transient>) {
    // Idle meanwhile, since classifying an error may walk its sources.
    let probe = PROBE.replace(Probe::Idle);
    let verdict = match probe {
        Probe::OneType(matcher) => matcher(error),
        Probe::AnyType => classified.map(Verdict::of),
        Probe::Idle | Probe::Found(_) => None,
    };
    PROBE.set(verdict.map_or(probe, Probe::Found));
}

//! The chain of errors behind an error.

use std::error::Error;
use std::io;

/// A chain longer than this is taken to be a cycle.
const MAX_DEPTH: usize = 1024;

/// `error` and its sources, with the payload of each `io::Error`, which `source` skips.
///
/// ```
/// use std::io::Error;
/// use retry_core::{Aborted, walk_sources};
///
/// let error = Error::other(Aborted::TimedOut);
/// assert!(walk_sources(&error).any(|source| source.is::<Aborted>()));
/// ```
pub fn walk_sources<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    let next = |error: &&'a (dyn Error + 'static)| match error.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|payload| payload as _),
        None => (*error).source(),
    };
    std::iter::successors(Some(error), next).take(MAX_DEPTH)
}

/// Every `E` in the chain of `error`.
pub(crate) fn find_sources<'a, E: Error + 'static>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a E> {
    walk_sources(error).filter_map(|source| source.downcast_ref())
}

//! Finds the types of `on(..)` in an error's sources.

use std::error::Error;
use std::io;

use super::probe::{Matcher, Probe, run_probe};
use super::sources::walk_sources;
use crate::model::aborted::Aborted;
use crate::model::transient::Transient;
use crate::model::verdict::Verdict;

/// The matcher for `E`.
pub fn classify_as<E: Error + Transient + 'static>(
    error: &(dyn Error + 'static),
) -> Option<Verdict> {
    match error.downcast_ref::<E>() {
        Some(error) => Some(Verdict::of(error)),
        None => E::downcast_equivalent(error).map(Verdict::of),
    }
}

/// The verdict of the first error in the chain that has one of the types in `on(..)`, or else
/// that of a nested call's `timeout`, which is none of the body's own error types.
pub fn classify_sources(error: &(dyn Error + 'static), matchers: &[Matcher]) -> Verdict {
    find_verdict(error, matchers)
        .or_else(|| find_verdict(error, &[classify_timeout]))
        .unwrap_or(Verdict::UNMATCHED)
}

fn classify_timeout(error: &(dyn Error + 'static)) -> Option<Verdict> {
    error
        .downcast_ref::<Aborted>()
        .filter(|aborted| **aborted == Aborted::TimedOut)
        .map(Verdict::of)
}

fn find_verdict(error: &(dyn Error + 'static), matchers: &[Matcher]) -> Option<Verdict> {
    let classify_link = |error| {
        let probe = |&matcher| run_probe(error, Probe::OneType(matcher));
        let verdict = matchers.iter().find_map(|matcher| matcher(error));
        verdict.or_else(|| matchers.iter().find_map(probe))
    };
    // An `io::Error` of kind `Other` only wraps its payload, which takes precedence.
    let is_wrapper = |error: &(dyn Error + 'static)| {
        error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::Other)
    };
    walk_sources(error)
        .filter(|error| !is_wrapper(*error))
        .find_map(classify_link)
        .or_else(|| walk_sources(error).find_map(classify_link))
}

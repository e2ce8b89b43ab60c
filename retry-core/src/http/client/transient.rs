//! `Transient` for reqwest's error and for ours. In `on(..)`, each matches the other.

use std::error::Error as StdError;
use std::time::Duration;

use super::classify::{DECODE, REDIRECT, classify_error};
use super::error::Error;
use super::version::reqwest;
use crate::model::class::Class;
use crate::model::transient::Transient;

/// A request that was never sent is `Transient`; a lost response or truncated body is `Uncertain`; a
/// bad certificate or URL, a redirect loop or an undecodable body is `Permanent`.
///
/// The error holds no method, no headers and no trace of a redirect. `http::send` sees all three.
#[diagnostic::do_not_recommend]
impl Transient for reqwest::Error {
    fn classify(&self) -> Class {
        classify_error(self).class
    }

    fn may_have_applied(&self) -> bool {
        let verdict = classify_error(self);
        verdict.may_have_applied() || matches!(verdict, REDIRECT | DECODE)
    }

    fn category(&self) -> Option<&'static str> {
        classify_error(self).category
    }

    fn http_status(&self) -> Option<u16> {
        self.status().map(Into::into)
    }

    fn downcast_equivalent<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a dyn Transient> {
        error.downcast_ref::<Error>().map(|error| error as _)
    }
}

#[diagnostic::do_not_recommend]
impl Transient for Error {
    fn classify(&self) -> Class {
        self.get_verdict().class
    }

    fn may_have_applied(&self) -> bool {
        self.get_verdict().may_have_applied()
    }

    fn is_safe_to_repeat(&self) -> bool {
        self.get_verdict().is_safe_to_repeat()
    }

    fn retry_after(&self) -> Option<Duration> {
        self.get_verdict().retry_after
    }

    fn category(&self) -> Option<&'static str> {
        self.get_verdict().category
    }

    fn http_status(&self) -> Option<u16> {
        self.get_verdict().http_status
    }

    fn downcast_equivalent<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a dyn Transient> {
        error.downcast_ref::<reqwest::Error>().map(|error| error as _)
    }
}

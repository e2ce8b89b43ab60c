//! Each setting of a layer is a type, so one that is not used costs nothing and adds no bound.

use std::error::Error;

use super::shared::Shared;
use crate::call::handle::Call;
use crate::classify::classifier::{classify_error, classify_value};
use crate::classify::matcher::classify_sources;
use crate::classify::probe::Matcher;
use crate::limits::breaker::circuit::Breaker;
use crate::model::aborted::FromAborted;
use crate::model::transient::Transient;
use crate::model::verdict::{IntoVerdict, Verdict};

#[diagnostic::on_unimplemented(
    message = "the layer cannot copy a `{Request}` for a second attempt",
    note = "make it `Clone`, or give the layer `.replay(|request: &{Request}| ..)`"
)]
pub trait Replay<Request> {
    fn copy_request(&self, request: &Request) -> Option<Request>;
}

#[diagnostic::do_not_recommend]
impl<Request: Clone> Replay<Request> for () {
    #[inline]
    fn copy_request(&self, request: &Request) -> Option<Request> {
        Some(request.clone())
    }
}

#[diagnostic::do_not_recommend]
impl<Request, F: Fn(&Request) -> Option<Request>> Replay<Request> for F {
    #[inline]
    fn copy_request(&self, request: &Request) -> Option<Request> {
        self(request)
    }
}

pub trait Idempotence<Request> {
    fn is_idempotent(&self, request: &Request) -> bool;
}

impl<Request> Idempotence<Request> for bool {
    #[inline]
    fn is_idempotent(&self, _: &Request) -> bool {
        *self
    }
}

impl<Request, F: Fn(&Request) -> bool> Idempotence<Request> for F {
    #[inline]
    fn is_idempotent(&self, request: &Request) -> bool {
        self(request)
    }
}

#[diagnostic::on_unimplemented(
    message = "the layer cannot classify errors of type `{E}`",
    note = "for your own type, add `#[derive(Transient)]`",
    note = "for `BoxError` or anyhow, name the types to look for: `.on::<std::io::Error>()`",
    note = "for a client's error, enable its feature of `retry-core`, such as `reqwest` (0.13), `reqwest-012` (0.12) or `tonic` (0.14)",
    note = "for any type, pass a classifier: `.classify_with(|error: &{E}| ..)`"
)]
pub trait When<E> {
    fn classify_error(&self, error: &E) -> Verdict;
}

#[diagnostic::do_not_recommend]
impl<E: Transient> When<E> for () {
    fn classify_error(&self, error: &E) -> Verdict {
        Verdict::of(error)
    }
}

#[diagnostic::do_not_recommend]
impl<E, A: IntoVerdict, F: Fn(&E) -> A> When<E> for F {
    fn classify_error(&self, error: &E) -> Verdict {
        self(error).into_verdict()
    }
}

/// A classifier whose result is completed with what the error says of itself.
#[derive(Debug)]
pub struct Refine<F, E> {
    pub(super) classify: F,
    pub(super) get_own_verdict: fn(&E) -> Option<Verdict>,
}

impl<F: Clone, E> Clone for Refine<F, E> {
    fn clone(&self) -> Self {
        Self { classify: self.classify.clone(), get_own_verdict: self.get_own_verdict }
    }
}

#[diagnostic::do_not_recommend]
impl<E, A: IntoVerdict, F: Fn(&E) -> A> When<E> for Refine<F, E> {
    fn classify_error(&self, error: &E) -> Verdict {
        classify_error(error, (self.get_own_verdict)(error), &self.classify)
    }
}

/// An error that is known either to implement `Transient` or not to. A generic method cannot test
/// for a trait, so `Kind` selects the impl, and is inferred.
#[diagnostic::on_unimplemented(
    message = "`when` needs an error that implements `Transient`, or a boxed error, found `{Self}`",
    note = "for any other error type, use `classify_with` in place of `when`"
)]
pub trait OwnVerdict<Kind> {
    fn get_own_verdict(&self) -> Option<Verdict>;
}

#[diagnostic::do_not_recommend]
impl<E: Transient> OwnVerdict<Verdict> for E {
    fn get_own_verdict(&self) -> Option<Verdict> {
        Some(Verdict::of(self))
    }
}

#[diagnostic::do_not_recommend]
impl<E: AsRef<dyn Error + Send + Sync>> OwnVerdict<()> for E {
    fn get_own_verdict(&self) -> Option<Verdict> {
        None
    }
}

/// The types to look for in an erased error.
#[derive(Clone, Debug, Default)]
pub struct On(pub(super) Vec<Matcher>);

impl From<()> for On {
    fn from((): ()) -> Self {
        Self::default()
    }
}

#[diagnostic::do_not_recommend]
impl<E: AsRef<dyn Error + Send + Sync>> When<E> for On {
    fn classify_error(&self, error: &E) -> Verdict {
        classify_sources(error.as_ref(), &self.0)
    }
}

pub trait WhenOk<Response> {
    fn classify_response(&self, response: &Response) -> Option<Verdict>;
}

impl<Response> WhenOk<Response> for () {
    #[inline]
    fn classify_response(&self, _: &Response) -> Option<Verdict> {
        None
    }
}

impl<Response, A: IntoVerdict, F: Fn(&Response) -> A> WhenOk<Response> for F {
    #[inline]
    fn classify_response(&self, response: &Response) -> Option<Verdict> {
        classify_value(response, self)
    }
}

pub trait Guard<E> {
    #[inline]
    fn get_breaker(&self) -> Option<&Breaker> {
        None
    }

    #[inline]
    fn admit(&self, _: &mut Call) -> Result<(), E> {
        Ok(())
    }
}

impl<E> Guard<E> for () {}

impl<E: FromAborted> Guard<E> for Shared<Breaker> {
    #[inline]
    fn get_breaker(&self) -> Option<&Breaker> {
        Some(self)
    }

    #[inline]
    fn admit(&self, call: &mut Call) -> Result<(), E> {
        call.admit(Some(self)).map_err(|aborted| call.abort_with_error(aborted, E::from_aborted))
    }
}

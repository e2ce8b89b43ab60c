//! The layer and its settings.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::boxed::BoxRetryLayer;
use super::rules::Rules;
use super::settings::{self, Idempotence, On, OwnVerdict, Refine};
use super::shared::Shared;
use crate::call::config::CallConfig;
use crate::call::handle::Call;
use crate::classify::matcher::classify_as;
use crate::limits::breaker::circuit::Breaker;
use crate::limits::throttle::selection::{Throttle, Throttling};
use crate::model::policy::Policy;
use crate::model::site::Site;
use crate::model::transient::Transient;
use crate::model::verdict::{IntoVerdict, Verdict};

/// Retries the requests of a tower service.
///
/// By default a request is replayed with `Clone`, an error is classified by its [`Transient`]
/// impl, every response is accepted, and an uncertain failure is not repeated. The type parameters
/// hold what replaces those defaults, and are inferred. To name the type, use
/// [`boxed`](Self::boxed).
///
/// A request that is not idempotent is an [effect](crate::mark_applied) for enclosing calls if it
/// succeeds, is dropped in flight or has an unknown outcome.
///
/// ```
/// use retry_core::{policy, tower::RetryLayer};
///
/// let layer = RetryLayer::new("search", policy!(max = 4))
///     .idempotent_if(|request: &String| request.starts_with("GET "))
///     .on::<std::io::Error>();
/// ```
#[derive(Clone)]
#[must_use]
pub struct RetryLayer<Replay = (), Idempotent = bool, When = (), WhenOk = (), Guard = ()> {
    site: &'static Site,
    policy: Policy,
    hedge_delay: Option<Duration>,
    throttle: Option<Shared<Throttle>>,
    replay: Replay,
    idempotent: Idempotent,
    when: When,
    when_ok: WhenOk,
    guard: Guard,
}

impl RetryLayer {
    /// A layer that appears as `name` in logs and metrics.
    ///
    /// It has a [`Throttle`] of its own, which its clones and all of their services share.
    pub fn new(name: &'static str, policy: Policy) -> Self {
        Self {
            site: Site::intern(name),
            policy,
            hedge_delay: None,
            throttle: Some(Arc::new(Throttle::new()).into()),
            replay: (),
            idempotent: false,
            when: (),
            when_ok: (),
            guard: (),
        }
    }
}

/// Struct update syntax, which cannot change a type parameter.
macro_rules! update {
    ($layer:ident, $field:ident: $value:expr, $($kept:ident),+) => {
        RetryLayer {
            site: $layer.site,
            policy: $layer.policy,
            hedge_delay: $layer.hedge_delay,
            throttle: $layer.throttle,
            $field: $value,
            $($kept: $layer.$kept),+
        }
    };
}

impl<R, I, W, V, G> RetryLayer<R, I, W, V, G> {
    /// Declares that every request is safe to repeat after an [uncertain](crate::Class::Uncertain)
    /// failure.
    pub fn idempotent(self) -> RetryLayer<R, bool, W, V, G> {
        update!(self, idempotent: true, replay, when, when_ok, guard)
    }

    /// Decides for each request whether it is safe to repeat after an uncertain failure.
    pub fn idempotent_if<Request, F>(self, decide: F) -> RetryLayer<R, F, W, V, G>
    where
        F: Fn(&Request) -> bool,
    {
        update!(self, idempotent: decide, replay, when, when_ok, guard)
    }

    /// Copies a request before it is sent, in place of `Clone`. One that gives `None`, such as a
    /// stream, is sent once.
    pub fn replay<Request, F>(self, copy: F) -> RetryLayer<F, I, W, V, G>
    where
        F: Fn(&Request) -> Option<Request>,
    {
        update!(self, replay: copy, idempotent, when, when_ok, guard)
    }

    /// Classifies errors, in place of [`Transient`] and of any earlier [`on`](Self::on).
    ///
    /// It returns a `bool` (true means safe to repeat), a [`Class`](crate::Class), a class and a
    /// hint, or a [`Verdict`]. As with the attribute's `when`, the error's own hint and possible
    /// effect still count. The error must implement `Transient`, or be a `BoxError`, or anyhow's
    /// or eyre's.
    pub fn when<E, A, F, Kind>(self, classify: F) -> RetryLayer<R, I, Refine<F, E>, V, G>
    where
        E: OwnVerdict<Kind>,
        F: Fn(&E) -> A,
        A: IntoVerdict,
    {
        let when = Refine { classify, get_own_verdict: E::get_own_verdict };
        update!(self, when: when, replay, idempotent, when_ok, guard)
    }

    /// [`when`](Self::when) for any error type. The result is all that the layer knows of the
    /// error, so return [`Uncertain`](crate::Class::Uncertain) if the request may have applied.
    pub fn classify_with<E, A, F>(self, classify: F) -> RetryLayer<R, I, F, V, G>
    where
        F: Fn(&E) -> A,
        A: IntoVerdict,
    {
        update!(self, when: classify, replay, idempotent, when_ok, guard)
    }

    /// Looks for `E` in the source chain of an erased error, such as a `BoxError`. Call it once for
    /// each type: the first match in the chain decides, and an error with none is permanent.
    pub fn on<E: Error + Transient + 'static>(self) -> RetryLayer<R, I, On, V, G>
    where
        W: Into<On>,
    {
        let mut types = self.when.into();
        types.0.push(classify_as::<E>);
        update!(self, when: types, replay, idempotent, when_ok, guard)
    }

    /// Also retries responses, such as a 503. The last response is returned.
    ///
    /// It returns what [`when`](Self::when) does, and `Permanent` or `false` accepts the response. A
    /// `bool` means polling, which the throttle and the breaker do not count as a failure.
    pub fn when_ok<Response, A, F>(self, classify: F) -> RetryLayer<R, I, W, F, G>
    where
        F: Fn(&Response) -> A,
        A: IntoVerdict,
    {
        update!(self, when_ok: classify, replay, idempotent, when, guard)
    }

    /// Checks a `&'static Breaker` or an `Arc<Breaker>` before each attempt. The service's error
    /// then needs `From<Aborted>`, which `BoxError` and `io::Error` have.
    pub fn breaker(
        self,
        breaker: impl Into<Shared<Breaker>>,
    ) -> RetryLayer<R, I, W, V, Shared<Breaker>> {
        update!(self, guard: breaker.into(), replay, idempotent, when, when_ok)
    }

    /// Sends an idempotent request a second time if the first is still running after `delay`, as
    /// the attribute's `hedge` does.
    pub fn hedge(self, delay: Duration) -> Self {
        Self { hedge_delay: Some(delay), ..self }
    }

    /// [`hedge`](Self::hedge) in milliseconds.
    pub fn hedge_ms(self, delay_ms: u64) -> Self {
        self.hedge(Duration::from_millis(delay_ms))
    }

    /// Replaces the layer's own throttle with a `&'static Throttle` or an `Arc<Throttle>`.
    pub fn throttle(self, throttle: impl Into<Shared<Throttle>>) -> Self {
        Self { throttle: Some(throttle.into()), ..self }
    }

    /// Gives every request all of its attempts, however futile recent retries have been.
    pub fn throttle_off(self) -> Self {
        Self { throttle: None, ..self }
    }

    /// Erases the types of the settings, so that the layer and its service can be named.
    pub fn boxed<Request, Response, E>(self) -> BoxRetryLayer<Request, Response, E>
    where
        Self: Rules<Request, Response, E> + Send + Sync + 'static,
    {
        BoxRetryLayer(Arc::new(self))
    }
}

impl<Request, Response, E, R, I, W, V, G> Rules<Request, Response, E> for RetryLayer<R, I, W, V, G>
where
    R: settings::Replay<Request>,
    I: Idempotence<Request>,
    W: settings::When<E>,
    V: settings::WhenOk<Response>,
    G: settings::Guard<E>,
{
    #[inline]
    fn get_config(&self) -> CallConfig<'_> {
        let throttle = self.throttle.as_deref().map_or(Throttling::Off, Throttling::Shared);
        let config = CallConfig::new(self.site).with_policy(&self.policy).with_throttle(throttle);
        self.guard.get_breaker().map_or(config, |breaker| config.with_breaker(breaker))
    }

    #[inline]
    fn copy_request(&self, request: &Request) -> Option<Request> {
        self.replay.copy_request(request)
    }

    #[inline]
    fn is_idempotent(&self, request: &Request) -> bool {
        self.idempotent.is_idempotent(request)
    }

    #[inline]
    fn get_hedge_delay(&self) -> Option<Duration> {
        self.hedge_delay
    }

    #[inline]
    fn admit(&self, call: &mut Call) -> Result<(), E> {
        self.guard.admit(call)
    }

    #[inline]
    fn classify(&self, result: &Result<Response, E>) -> Option<Verdict> {
        match result {
            Ok(response) => self.when_ok.classify_response(response),
            Err(error) => Some(self.when.classify_error(error)),
        }
    }
}

impl<R, I, W, V, G> fmt::Debug for RetryLayer<R, I, W, V, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryLayer")
            .field("name", &self.site.get_name())
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}

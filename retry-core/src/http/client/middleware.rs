//! Retries the requests of a `ClientWithMiddleware`.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::Extensions;
use reqwest::{Body, Request, Response};
use reqwest_middleware::{Middleware, Next, Result};

use super::error::Error;
use super::exchange::Exchange;
use super::redirect::RedirectDetector;
use super::request::{RequestKind, RequestSummary};
use crate::call::config::CallConfig;
use crate::call::driver::Driver;
use crate::call::operation::Operation;
use crate::classify::classifier::{classify_error, classify_value};
use crate::classify::delegate::impl_transient;
use crate::context::attempt_id::AttemptId;
use crate::http::hint::retry_after;
use crate::limits::throttle::selection::Throttling;
use crate::model::class::Class;
use crate::model::policy::Policy;
use crate::model::site::Site;
use crate::model::verdict::{IntoVerdict, Verdict};

/// Another middleware may fail before or after the request is sent.
const MIDDLEWARE_FAILED: Verdict =
    Verdict::new(Class::Permanent).with_category("Middleware").with_possible_effect(true);

type RequestPredicate = dyn Fn(&Request) -> bool + Send + Sync;
/// Takes a result and its default verdict, which is `None` for a success.
type Classifier = dyn Fn(&Result<Response>, Option<Verdict>) -> Option<Verdict> + Send + Sync;

/// Retries the requests of a `ClientWithMiddleware`, with the classes, hints, effects and keys of
/// [`send`](crate::http::send).
///
/// It returns the last attempt's result unchanged, so an error status is still an `Ok` response. A
/// request whose body cannot be cloned is sent once.
///
/// ```
/// use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
/// use retry_core::{http::RetryMiddleware, policy};
///
/// fn add_retries(client: reqwest::Client) -> ClientWithMiddleware {
///     ClientBuilder::new(client).with(RetryMiddleware::new("orders", policy!(max = 4))).build()
/// }
/// ```
#[derive(Clone)]
#[must_use]
pub struct RetryMiddleware {
    site: &'static Site,
    policy: Policy,
    is_throttled: bool,
    hedge_delay: Option<Duration>,
    is_idempotent: Option<Arc<RequestPredicate>>,
    classifier: Option<Arc<Classifier>>,
}

impl RetryMiddleware {
    /// A middleware that appears as `name` in logs and metrics. Those with one name share a throttle.
    pub fn new(name: &'static str, policy: Policy) -> Self {
        let site = Site::intern(name);
        Self {
            site,
            policy,
            is_throttled: true,
            hedge_delay: None,
            is_idempotent: None,
            classifier: None,
        }
    }

    /// Declares the requests that match `predicate` safe to repeat whatever their method, as
    /// [`send_idempotent`](crate::http::send_idempotent) does.
    pub fn idempotent_if(
        self,
        predicate: impl Fn(&Request) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { is_idempotent: Some(Arc::new(predicate)), ..self }
    }

    /// Classifies each attempt's result, successes included. `None` keeps the default class.
    ///
    /// The server's hint still applies, and a write that may have been applied is still not repeated.
    pub fn when<V: IntoVerdict>(
        self,
        classify: impl Fn(&Result<Response>) -> Option<V> + Send + Sync + 'static,
    ) -> Self {
        let classifier = move |result: &Result<Response>, default_verdict: Option<Verdict>| match (
            classify(result),
            default_verdict,
        ) {
            (None, _) => default_verdict,
            (Some(verdict), None) => classify_value(result, |_| verdict).map(|verdict| {
                let hint =
                    result.as_ref().ok().and_then(|response| retry_after(response.headers()));
                verdict.with_retry_after(verdict.retry_after.max(hint))
            }),
            (Some(verdict), _) => Some(classify_error(result, default_verdict, |_| verdict)),
        };
        Self { classifier: Some(Arc::new(classifier)), ..self }
    }

    /// Sends a repeatable request a second time if the first is still running after `delay`, as
    /// the attribute's `hedge` does.
    pub fn hedge(self, delay: Duration) -> Self {
        Self { hedge_delay: Some(delay), ..self }
    }

    /// [`hedge`](Self::hedge) in milliseconds.
    pub fn hedge_ms(self, delay_ms: u64) -> Self {
        self.hedge(Duration::from_millis(delay_ms))
    }

    /// Gives every request all of its attempts, however futile recent retries have been.
    pub fn throttle_off(self) -> Self {
        Self { is_throttled: false, ..self }
    }
}

impl fmt::Debug for RetryMiddleware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("RetryMiddleware");
        debug.field("name", &self.site.get_name()).field("policy", &self.policy);
        debug.finish_non_exhaustive()
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait::async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait::async_trait(?Send))]
impl Middleware for RetryMiddleware {
    async fn handle(
        &self,
        mut request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        let is_declared = self.is_idempotent.as_ref().is_some_and(|predicate| predicate(&request));
        let kind = if is_declared { RequestKind::DeclaredIdempotent } else { RequestKind::Write };
        let summary = RequestSummary::new(&request, kind);
        // Without it, the request can always be cloned.
        let mut streamed_body = request.body_mut().take_if(|body| body.as_bytes().is_none());
        let call = MiddlewareCall {
            middleware: self,
            hedge_delay: self.hedge_delay.filter(|_| summary.kind != RequestKind::Write),
            is_replayable: streamed_body.is_none(),
            extensions: &mut *extensions,
            send: |extensions| {
                send_attempt(&request, streamed_body.take(), &summary, extensions, next.clone())
            },
        };
        let output = Driver::new(call).await;
        *extensions = output.extensions;
        output.result
    }
}

struct MiddlewareCall<'a, S> {
    middleware: &'a RetryMiddleware,
    hedge_delay: Option<Duration>,
    /// False if the body is a stream.
    is_replayable: bool,
    extensions: &'a mut Extensions,
    send: S,
}

struct AttemptOutput {
    result: Result<Response>,
    verdict: Option<Verdict>,
    /// Each attempt owns a clone, since its future cannot borrow from the call.
    extensions: Extensions,
}

impl<S, F> Operation for MiddlewareCall<'_, S>
where
    S: FnMut(Extensions) -> F,
    F: Future<Output = AttemptOutput>,
{
    type Output = AttemptOutput;
    type Future = F;

    #[inline]
    fn get_config(&self) -> CallConfig<'_> {
        let RetryMiddleware { site, policy, is_throttled, .. } = self.middleware;
        let policy = if self.is_replayable { policy } else { &Policy::SINGLE_ATTEMPT };
        let config = CallConfig::new(site).with_policy(policy);
        if *is_throttled { config } else { config.with_throttle(Throttling::Off) }
    }

    fn get_hedge_delay(&self) -> Option<Duration> {
        self.hedge_delay
    }

    fn start_attempt(&mut self, _: AttemptId) -> F {
        (self.send)(self.extensions.clone())
    }

    fn classify(&mut self, output: &AttemptOutput) -> Option<Verdict> {
        let verdict = match &self.middleware.classifier {
            Some(classify) => classify(&output.result, output.verdict),
            None => output.verdict,
        };
        if verdict.is_some() {
            self.extensions.clone_from(&output.extensions);
        }
        verdict
    }
}

/// Clones `request`, and reports the clone to the enclosing calls.
fn start_exchange<'a>(
    request: &Request,
    streamed_body: Option<Body>,
    summary: &'a RequestSummary,
) -> Result<(Request, Exchange<'a>)> {
    let mut request = request.try_clone().expect("the body is absent or buffered");
    if streamed_body.is_some() {
        *request.body_mut() = streamed_body;
    }
    let (request, detector) = RedirectDetector::install_for_middleware(request)?;
    let exchange = Exchange::start(&request, summary, detector);
    Ok((request, exchange.map_err(reqwest_middleware::Error::middleware)?))
}

async fn send_attempt(
    request: &Request,
    streamed_body: Option<Body>,
    summary: &RequestSummary,
    mut extensions: Extensions,
    next: Next<'_>,
) -> AttemptOutput {
    let (request, mut exchange) = match start_exchange(request, streamed_body, summary) {
        Ok(started) => started,
        Err(error) => {
            let verdict = Some(classify_middleware_error(&error));
            return AttemptOutput { result: Err(error), verdict, extensions };
        }
    };
    let result = exchange.run(next.run(request, &mut extensions)).await;
    let verdict = match &result {
        Ok(response) => exchange.finish_with_response(response),
        Err(reqwest_middleware::Error::Reqwest(error)) => Some(exchange.finish_with_error(error)),
        Err(reqwest_middleware::Error::Middleware(_)) => Some(MIDDLEWARE_FAILED),
    };
    let verdict = verdict.map(|verdict| summary.adjust_verdict(verdict));
    AttemptOutput { result, verdict, extensions }
}

fn classify_middleware_error(error: &reqwest_middleware::Error) -> Verdict {
    match error {
        reqwest_middleware::Error::Reqwest(error) => Verdict::of(error),
        reqwest_middleware::Error::Middleware(error) => {
            error.downcast_ref::<Error>().map_or(MIDDLEWARE_FAILED, Verdict::of)
        }
    }
}

impl_transient! {
    /// A reqwest error or an [`http::Error`](Error) keeps its class. Any other is `Permanent`.
    reqwest_middleware::Error => classify_middleware_error
}

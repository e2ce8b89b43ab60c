//! The service, and its future.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use pin_project_lite::pin_project;
use tower_layer::Layer;
use tower_service::Service;

use super::boxed::BoxRetryLayer;
use super::layer::RetryLayer;
use super::rules::Rules;
use crate::call::config::CallConfig;
use crate::call::driver::Driver;
use crate::call::handle::Call;
use crate::call::operation::Operation;
use crate::context::attempt_id::AttemptId;
use crate::context::effects::report_effect;
use crate::model::effect::Effect;
use crate::model::policy::Policy;
use crate::model::verdict::Verdict;

/// A service that retries, made by a [`RetryLayer`].
///
/// It is ready when the inner service is. Later attempts go to a clone of that service, and each
/// waits for the clone's `poll_ready`.
#[derive(Clone, Debug)]
pub struct Retry<S, L = RetryLayer> {
    inner: S,
    layer: Arc<L>,
}

impl<S, R, I, W, V, G> Layer<S> for RetryLayer<R, I, W, V, G>
where
    Self: Clone,
{
    type Service = Retry<S, Self>;

    fn layer(&self, inner: S) -> Self::Service {
        Retry { inner, layer: Arc::new(self.clone()) }
    }
}

impl<S, Request, Response, E> Layer<S> for BoxRetryLayer<Request, Response, E> {
    type Service = Retry<S, Self>;

    fn layer(&self, inner: S) -> Self::Service {
        Retry { inner, layer: Arc::new(self.clone()) }
    }
}

impl<S, L, Request> Service<Request> for Retry<S, L>
where
    S: Service<Request> + Clone,
    L: Rules<Request, S::Response, S::Error>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = RetryFuture<S, L, Request>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Request) -> Self::Future {
        let is_idempotent = self.layer.is_idempotent(&request);
        if is_idempotent {
            report_effect(&Effect::REPEATABLE_REQUEST);
        }
        let spare = self.layer.copy_request(&request).map(|copy| (self.inner.clone(), copy));
        let driver = Driver::start(
            self.layer.get_config().with_idempotent(is_idempotent),
            |call| self.layer.admit(call).is_ok(),
            // The first attempt goes to the original, which holds whatever `poll_ready` reserved.
            || self.inner.call(request),
            || ServiceCall { spare, is_idempotent, layer: Arc::clone(&self.layer) },
        );
        RetryFuture { driver }
    }
}

pin_project! {
    /// The response of a [`Retry`]. Dropping it stops the attempt or the wait.
    #[must_use = "futures do nothing unless polled"]
    pub struct RetryFuture<S, L, Request>
    where
        S: Service<Request>,
        S: Clone,
        L: Rules<Request, S::Response, S::Error>,
    {
        #[pin]
        driver: Driver<ServiceCall<S, L, Request>>,
    }
}

impl<S, L, Request> Future for RetryFuture<S, L, Request>
where
    S: Service<Request> + Clone,
    L: Rules<Request, S::Response, S::Error>,
{
    type Output = Result<S::Response, S::Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().driver.poll(cx)
    }
}

impl<S, L, Request> fmt::Debug for RetryFuture<S, L, Request>
where
    S: Service<Request> + Clone,
    L: Rules<Request, S::Response, S::Error>,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryFuture").finish_non_exhaustive()
    }
}

struct ServiceCall<S, L, Request> {
    /// What the next attempt needs. Without it, the policy allows no other attempt.
    spare: Option<(S, Request)>,
    is_idempotent: bool,
    layer: Arc<L>,
}

impl<S, L, Request> Operation for ServiceCall<S, L, Request>
where
    S: Service<Request> + Clone,
    L: Rules<Request, S::Response, S::Error>,
{
    type Output = Result<S::Response, S::Error>;
    type Future = S::Future;

    #[inline]
    fn get_config(&self) -> CallConfig<'_> {
        let config = self.layer.get_config().with_idempotent(self.is_idempotent);
        if self.spare.is_some() { config } else { config.with_policy(&Policy::SINGLE_ATTEMPT) }
    }

    #[inline]
    fn get_hedge_delay(&self) -> Option<Duration> {
        self.layer.get_hedge_delay().filter(|_| self.is_idempotent)
    }

    #[inline]
    fn admit(&self, call: &mut Call) -> Result<(), Self::Output> {
        self.layer.admit(call).map_err(Err)
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Output>> {
        let (service, _) = self.spare.as_mut().expect("a retry has a spare request");
        let readiness = ready!(service.poll_ready(cx));
        // A service whose `poll_ready` has failed must not be used again.
        Poll::Ready(readiness.inspect_err(|_| self.spare = None).map_err(Err))
    }

    fn cancel_ready(&mut self) {
        // A clone does not inherit a reservation.
        if let Some((service, _)) = &mut self.spare {
            *service = service.clone();
        }
    }

    fn start_attempt(&mut self, id: AttemptId) -> S::Future {
        // `call` starts the first attempt, so the call has ended and its state has been reset.
        assert!(id != AttemptId::FIRST, "`RetryFuture` polled after completion");
        let (mut service, request) = self.spare.take().expect("a retry has a spare request");
        let copy = self.layer.copy_request(&request);
        let attempt = service.call(request);
        self.spare = copy.map(|copy| (service, copy));
        attempt
    }

    #[inline]
    fn classify(&mut self, output: &Self::Output) -> Option<Verdict> {
        self.layer.classify(output)
    }
}

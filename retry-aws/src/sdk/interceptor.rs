//! The SDK hooks that turn its retries off and report its requests to the enclosing calls.

use std::fmt;

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::{
    BeforeSerializationInterceptorContextMut, BeforeSerializationInterceptorContextRef,
    BeforeTransmitInterceptorContextMut, BeforeTransmitInterceptorContextRef,
    FinalizerInterceptorContextMut,
};
use aws_smithy_runtime_api::client::orchestrator::Metadata;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::{ConfigBag, Storable, StoreReplace};
use aws_smithy_types::retry::RetryConfig;
use retry_core::request::{RequestGuard, RequestOutcome};

use super::outcome::find_outcome;
use super::reads::is_read;
use super::safety::RepeatSafety;
use super::token::TokenSource;

/// Turns the SDK's own retries off, and reports each request to the enclosing retrying calls.
///
/// | request | an enclosing call that is not `idempotent` |
/// |---|---|
/// | a read | may repeat it |
/// | a write with an idempotency token | may repeat it; a token that the SDK generated stays the same |
/// | any other operation | stops retrying, unless the request was rejected or not sent |
///
/// [`client!`](crate::client) adds it to a client. Add it yourself to a config that you customize:
///
/// ```
/// # #[cfg(feature = "sqs")]
/// fn connect(config: &aws_config::SdkConfig) -> aws_sdk_sqs::Client {
///     let builder = aws_sdk_sqs::config::Builder::from(config).use_fips(true);
///     let builder = builder.interceptor(retry_aws::sdk::RetryInterceptor::new());
///     aws_sdk_sqs::Client::from_conf(builder.build())
/// }
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct RetryInterceptor;

impl RetryInterceptor {
    /// An interceptor for the config builder of any service.
    #[must_use]
    pub const fn new() -> Self {
        Self
    }
}

impl Intercept for RetryInterceptor {
    fn name(&self) -> &'static str {
        "RetryInterceptor"
    }

    fn modify_before_serialization(
        &self,
        context: &mut BeforeSerializationInterceptorContextMut<'_>,
        components: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        disable_retries(config);
        let mut state = RequestState::default();
        state.token_source = TokenSource::inspect_input(context.input(), components);
        config.interceptor_state().store_put(state);
        Ok(())
    }

    fn read_before_serialization(
        &self,
        context: &BeforeSerializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(state) = find_state(config) {
            state.token_source.compare_input(context.input());
        }
        Ok(())
    }

    // The token must be final before the request is compressed, checksummed and signed.
    fn modify_before_retry_loop(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let operation = config.load::<Metadata>().cloned();
        let operation = operation.unwrap_or_else(|| Metadata::new("request", "AWS"));
        // There is a guard already if the client has this interceptor twice.
        let Some(state) = find_state(config).filter(|state| state.guard.is_none()) else {
            return Ok(());
        };
        let request = context.request_mut();
        let (guard, safety) = if is_read(&operation, request.method()) {
            (RequestGuard::start_read(), Some(RepeatSafety::NoEffect))
        } else if let Some(guard) = state.token_source.start_keyed_write(&operation, request)? {
            (guard, Some(RepeatSafety::Keyed))
        } else {
            let name = format!("{} {}", operation.service(), operation.name());
            (RequestGuard::start_write(&name), None)
        };
        (state.guard, state.safety) = (Some(guard), safety);
        Ok(())
    }

    fn read_before_transmit(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(state) = find_state(config) {
            state.is_sent = true;
        }
        Ok(())
    }

    fn modify_before_completion(
        &self,
        context: &mut FinalizerInterceptorContextMut<'_>,
        components: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let Some(state) = find_state(config) else { return Ok(()) };
        let Some(guard) = state.guard.take() else { return Ok(()) };
        let (outcome, safety) = if state.is_sent {
            (find_outcome(context.inner(), components), state.safety)
        } else {
            (RequestOutcome::NotApplied, Some(RepeatSafety::NoEffect))
        };
        guard.finish(outcome);
        if let Some(safety) = safety {
            safety.attach(context);
        }
        Ok(())
    }
}

/// For the clients of this crate's own stores: turns the SDK's retries off, and reports nothing
/// even if the client has a [`RetryInterceptor`].
#[cfg(any(feature = "dynamodb", feature = "sqs"))]
#[derive(Debug)]
pub(crate) struct InternalRequests;

#[cfg(any(feature = "dynamodb", feature = "sqs"))]
impl Intercept for InternalRequests {
    fn name(&self) -> &'static str {
        "InternalRequests"
    }

    // This hook follows the one that stores the state, whatever the order of the interceptors.
    fn read_before_serialization(
        &self,
        _: &BeforeSerializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        disable_retries(config);
        config.interceptor_state().unset::<RequestState>();
        Ok(())
    }
}

/// It is in the request's config bag, so dropping the request drops the guard, which reports it.
#[derive(Default)]
struct RequestState {
    token_source: TokenSource,
    guard: Option<RequestGuard>,
    safety: Option<RepeatSafety>,
    is_sent: bool,
}

impl Storable for RequestState {
    type Storer = StoreReplace<Self>;
}

// The SDK can log its config bag, and `token_source` can hold the payload.
impl fmt::Debug for RequestState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestState").finish_non_exhaustive()
    }
}

impl Drop for RequestState {
    fn drop(&mut self) {
        if let Some(guard) = self.guard.take_if(|_| !self.is_sent) {
            guard.finish(RequestOutcome::NotApplied);
        }
    }
}

fn find_state(config: &mut ConfigBag) -> Option<&mut RequestState> {
    config.get_mut_from_interceptor_state()
}

fn disable_retries(config: &mut ConfigBag) {
    let retries = config.load::<RetryConfig>().cloned().unwrap_or_else(RetryConfig::disabled);
    config.interceptor_state().store_put(retries.with_max_attempts(1));
}

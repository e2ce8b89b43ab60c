//! Whether the service applied a request, as far as an interceptor can tell.

use aws_smithy_runtime_api::client::interceptors::context::InterceptorContext;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::retries::classifiers::{
    ClassifyRetry, RetryAction, RetryReason,
};
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::retry::ErrorKind;
use retry_core::Class;
use retry_core::request::RequestOutcome;

use super::classify::{UNCERTAIN_CODES, classify_connector_error};

/// The outcome of a request that reached the transmit phase.
pub(super) fn find_outcome(
    context: &InterceptorContext,
    components: &RuntimeComponents,
) -> RequestOutcome {
    let error = match context.output_or_error() {
        // Presigning stops before the request is sent.
        None => return RequestOutcome::NotApplied,
        Some(Ok(_)) => return RequestOutcome::Applied,
        Some(Err(error)) => error,
    };
    let is_rejected = match (error.as_connector_error(), context.response()) {
        (Some(error), _) => classify_connector_error(error) != Class::Uncertain,
        (None, Some(response)) if error.is_operation_error() => match response.status().as_u16() {
            200..=299 | 408 => false,
            500.. => is_throttled(context, components),
            _ => !has_uncertain_code(response),
        },
        _ => false,
    };
    if is_rejected { RequestOutcome::NotApplied } else { RequestOutcome::Unknown }
}

/// Asks the operation's own classifiers, since they can read the code of its type-erased error.
fn is_throttled(context: &InterceptorContext, components: &RuntimeComponents) -> bool {
    components.retry_classifiers().any(|classifier| {
        matches!(
            classifier.classify_retry(context),
            RetryAction::RetryIndicated(RetryReason::RetryableError {
                kind: ErrorKind::ThrottlingError,
                ..
            })
        )
    })
}

/// Searches the text, which suits every protocol. A false match only prevents a retry.
fn has_uncertain_code(response: &HttpResponse) -> bool {
    let body = String::from_utf8_lossy(response.body().bytes().unwrap_or_default());
    let header = response.headers().get("x-amzn-errortype").unwrap_or_default();
    UNCERTAIN_CODES.iter().any(|code| body.contains(code) || header.contains(code))
}

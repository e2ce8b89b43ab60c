//! The verdict on an error of the SDK.

use std::error::Error;
use std::io;
use std::time::{Duration, SystemTime};

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::{ConnectorError, SdkError};
use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use aws_smithy_types::retry::{ErrorKind, ProvideErrorKind};
use hyper_util::client::legacy::Error as HyperError;
use retry_core::request::KeyConflict;
use retry_core::{Class, Verdict, walk_sources};
use serde_json::Value;

use super::safety::RepeatSafety;

/// Error codes that decide the class whatever the status. A test checks that they include every
/// code that the SDK retries.
const CODES_BY_CLASS: [(Class, &[&str]); 3] = [
    (
        Class::RateLimited,
        &[
            "BandwidthLimitExceeded",
            "EC2ThrottledException",
            "KMS.ThrottlingException",
            "KMSThrottling",
            "KMSThrottlingException",
            "KmsThrottled",
            "LimitExceededException",
            "PriorRequestNotComplete",
            "ProvisionedThroughputExceededException",
            "RequestLimitExceeded",
            "RequestThrottled",
            "RequestThrottledException",
            "SlowDown",
            "ThrottledException",
            "Throttling",
            "ThrottlingException",
            "TooManyRequestsException",
        ],
    ),
    (
        Class::Transient,
        &[
            // The SDK invalidates the cached credentials, so the next attempt loads new ones.
            "ExpiredToken",
            "ExpiredTokenException",
            "IDPCommunicationError",
            "RequestTimeTooSkewed",
            "TransactionConflictException",
        ],
    ),
    (Class::Uncertain, &UNCERTAIN_CODES),
];

pub(super) const UNCERTAIN_CODES: [&str; 3] =
    ["RequestTimeout", "RequestTimeoutException", "TransactionInProgressException"];

/// Codes that a skewed clock can cause. The client signs its next request with the service's time.
const CLOCK_SKEW_CODES: [&str; 4] =
    ["AccessDeniedException", "AuthFailure", "InvalidSignatureException", "SignatureDoesNotMatch"];

/// The SDK's threshold, above which it attributes one of [`CLOCK_SKEW_CODES`] to the clock.
const MAX_CLOCK_SKEW: Duration = Duration::from_mins(4);

/// Classifies an error from any AWS SDK client, for `when =` and `with =`.
///
/// | failure | class |
/// |---|---|
/// | a throttling code, a throttled transaction, or status 429 | `RateLimited` |
/// | no connection, a transaction conflict, expired credentials, clock skew, or a client error that the service models as retryable | `Transient` |
/// | a timeout, a broken connection, an unreadable response, a transaction in progress, or status 408, 500, 502, 503 or 504 | `Uncertain` |
/// | anything else, a refused TLS certificate included | `Permanent` |
///
/// The SDK repeats the `Uncertain` ones for every operation. Here they are repeated by an
/// `idempotent` function. They are `Transient` if a [`RetryInterceptor`](super::RetryInterceptor)
/// found the request to be a read or to carry an idempotency token.
///
/// The verdict carries the hint from `x-amz-retry-after` or `Retry-After`. A `Permanent` 5xx
/// [may have applied](retry_core::Transient::may_have_applied).
///
/// ```
/// # #[cfg(feature = "sqs")] {
/// use aws_sdk_sqs::{error::SdkError, operation::send_message::SendMessageError};
/// use retry_core::Class;
///
/// let error = SdkError::<SendMessageError>::timeout_error("no response");
/// assert_eq!(retry_aws::sdk::classify(&error).class, Class::Uncertain);
/// # }
/// ```
pub fn classify<E>(error: &SdkError<E, HttpResponse>) -> Verdict
where
    E: Error + ProvideErrorKind + ProvideErrorMetadata + 'static,
{
    if error.raw_response().is_none() && walk_sources(error).any(<dyn Error>::is::<KeyConflict>) {
        return Verdict::new(Class::Permanent)
            .with_possible_effect(true)
            .with_category("KeyConflict");
    }
    let (class, category) = match error {
        SdkError::ConstructionFailure(_) => (Class::Permanent, "ConstructionFailure"),
        SdkError::TimeoutError(_) => (Class::Uncertain, "TimeoutError"),
        SdkError::DispatchFailure(failure) => (
            failure.as_connector_error().map_or(Class::Uncertain, classify_connector_error),
            "DispatchFailure",
        ),
        SdkError::ServiceError(failure) => classify_service_error(failure.err(), failure.raw()),
        _ => (Class::Uncertain, "ResponseError"),
    };
    let response = error.raw_response();
    let status = response.map(|response| response.status().as_u16());
    // An earlier request used this token, with another payload.
    let is_token_reused = ProvideErrorMetadata::code(error)
        .is_some_and(|code| code.starts_with("IdempotentParameterMismatch"));
    let verdict = Verdict::new(class)
        .with_possible_effect(is_token_reused || class == Class::Permanent && status >= Some(500))
        .with_category(category)
        .with_http_status(status)
        .with_retry_after(response.and_then(parse_retry_after));
    RepeatSafety::find(error).map_or(verdict, |safety| safety.adjust_verdict(verdict))
}

/// [`classify`] for a request that is known to be a read.
#[cfg(feature = "dynamodb")]
pub(crate) fn classify_read<E>(error: &SdkError<E, HttpResponse>) -> Verdict
where
    E: Error + ProvideErrorKind + ProvideErrorMetadata + 'static,
{
    RepeatSafety::NoEffect.adjust_verdict(classify(error))
}

fn classify_service_error(
    error: &(impl ProvideErrorKind + ProvideErrorMetadata),
    response: &HttpResponse,
) -> (Class, &'static str) {
    let code = ProvideErrorMetadata::code(error).unwrap_or_default();
    if let Some(classified) = classify_code(code, response) {
        return classified;
    }
    let class = match (error.retryable_error_kind(), response.status().as_u16()) {
        (Some(ErrorKind::ThrottlingError), _) | (_, 429) => Class::RateLimited,
        // An error with a 2xx status is a success whose body could not be read.
        (_, 200..=299 | 408 | 500 | 502..=504) => Class::Uncertain,
        (Some(ErrorKind::ClientError), _) => Class::Transient,
        (Some(_), _) => Class::Uncertain,
        (None, _) => Class::Permanent,
    };
    (class, "ServiceError")
}

fn classify_code(code: &str, response: &HttpResponse) -> Option<(Class, &'static str)> {
    if code == "TransactionCanceledException" {
        return classify_cancellation(response)
            .map(|class| (class, "TransactionCanceledException"));
    }
    if CLOCK_SKEW_CODES.contains(&code) && measure_clock_skew(response)? > MAX_CLOCK_SKEW {
        return Some((Class::Transient, "ClockSkew"));
    }
    CODES_BY_CLASS.iter().find_map(|&(class, codes)| {
        codes.iter().find(|&&known| known == code).map(|&known| (class, known))
    })
}

/// The class of a cancelled DynamoDB transaction, if every reason for it can clear.
fn classify_cancellation(response: &HttpResponse) -> Option<Class> {
    let body: Value = serde_json::from_slice(response.body().bytes()?).ok()?;
    let mut class = None;
    for reason in body["CancellationReasons"].as_array()? {
        class = match reason["Code"].as_str() {
            None | Some("None") => class,
            Some("TransactionConflict") => class.or(Some(Class::Transient)),
            Some("ProvisionedThroughputExceeded" | "ThrottlingError") => Some(Class::RateLimited),
            Some(_) => return None,
        };
    }
    class
}

fn measure_clock_skew(response: &HttpResponse) -> Option<Duration> {
    let date = DateTime::from_str(response.headers().get("date")?, Format::HttpDate).ok()?;
    let local_date = DateTime::from(SystemTime::now());
    Some(Duration::from_secs(date.secs().abs_diff(local_date.secs())))
}

pub(super) fn classify_connector_error(error: &ConnectorError) -> Class {
    let has_io_kind = |kind| {
        let mut io_errors = walk_sources(error).filter_map(<dyn Error>::downcast_ref::<io::Error>);
        io_errors.any(|io_error| io_error.kind() == kind)
    };
    match walk_sources(error).find_map(<dyn Error>::downcast_ref::<HyperError>) {
        // This kind is how rustls reports a refused handshake.
        Some(hyper) if hyper.is_connect() && has_io_kind(io::ErrorKind::InvalidData) => {
            Class::Permanent
        }
        Some(hyper) if hyper.is_connect() => Class::Transient,
        Some(_) if !error.is_user() => Class::Uncertain,
        _ if has_io_kind(io::ErrorKind::ConnectionRefused) => Class::Transient,
        _ if error.is_io() || error.is_timeout() || error.as_other().is_some() => Class::Uncertain,
        _ => Class::Permanent,
    }
}

fn parse_retry_after(response: &HttpResponse) -> Option<Duration> {
    let headers = response.headers().iter();
    let headers = headers.filter_map(|(name, value)| {
        name.parse::<http::HeaderName>().ok().zip(value.parse::<http::HeaderValue>().ok())
    });
    retry_core::http::retry_after(&headers.collect::<http::HeaderMap>())
}

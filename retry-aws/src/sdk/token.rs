//! Finds a request's idempotency token, and keeps a generated one the same across attempts.

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::Input;
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, Metadata};
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use retry_core::request::RequestGuard;
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use super::parameters::Parameters;

/// The names that services give to a modelled idempotency token.
const TOKEN_NAMES: [&str; 5] = [
    "ClientRequestToken",
    "ClientToken",
    "IdempotencyToken",
    "x-amz-client-token",
    "x-amzn-client-token",
];

/// The token of a message to a FIFO queue or topic.
const DEDUPLICATION_ID: &str = "MessageDeduplicationId";

/// The source of the token that the service models for an operation.
///
/// The SDK's token provider is a different type in each service crate, and the input is
/// type-erased. So a generated token is found by comparing the input's `Debug` text before and
/// after the SDK fills it in. If that fails, the token counts as the caller's and is not replaced.
#[derive(Default)]
pub(super) enum TokenSource {
    #[default]
    NotModelled,
    /// The `Debug` text of the input, before the SDK fills in a missing token.
    Undecided(String),
    Caller,
    Sdk(String),
}

impl TokenSource {
    /// Call it before the operation's own interceptors modify `input`.
    pub(super) fn inspect_input(input: &Input, components: &RuntimeComponents) -> Self {
        if components.interceptors().any(|hook| hook.name() == "IdempotencyTokenInterceptor") {
            Self::Undecided(format!("{input:?}"))
        } else {
            Self::NotModelled
        }
    }

    /// Call it once `input` is final.
    pub(super) fn compare_input(&mut self, input: &Input) {
        if let Self::Undecided(original_text) = self {
            let final_text = format!("{input:?}");
            *self = find_inserted_token(original_text, &final_text)
                .map_or(Self::Caller, |token| Self::Sdk(token.to_owned()));
        }
    }

    /// Starts reporting `request` as a keyed write, or returns `None` if it has no token.
    pub(super) fn start_keyed_write(
        &self,
        operation: &Metadata,
        request: &mut HttpRequest,
    ) -> Result<Option<RequestGuard>, BoxError> {
        let token_names: &[&str] = match self {
            Self::NotModelled if may_have_deduplication_id(operation, request) => {
                &[DEDUPLICATION_ID]
            }
            Self::NotModelled => return Ok(None),
            _ => &TOKEN_NAMES,
        };
        let Some(mut parameters) = Parameters::parse(request) else { return Ok(None) };
        if matches!(self, Self::NotModelled) && !has_fifo_target(&parameters) {
            return Ok(None);
        }
        if let Self::Sdk(sdk_token) = self {
            parameters.remove_text(sdk_token);
            let id = parameters.compute_id(operation.service(), operation.name());
            let (guard, stable_token) = RequestGuard::start_write_with_generated_key(id)?;
            replace_token(request, sdk_token, &stable_token.to_string())?;
            return Ok(Some(guard));
        }
        let Some(token) = parameters.take_value(token_names).filter(|token| !token.is_empty())
        else {
            return Ok(None);
        };
        let id = parameters.compute_id(operation.service(), operation.name());
        Ok(Some(RequestGuard::start_keyed_write(id, token.as_bytes())?))
    }
}

/// The UUID that `final_text` has where `original_text` has `None`.
fn find_inserted_token<'a>(original_text: &str, final_text: &'a str) -> Option<&'a str> {
    let index = original_text.bytes().zip(final_text.bytes()).position(|(old, new)| old != new)?;
    let token = final_text.get(index..)?.strip_prefix("Some(\"")?.get(..Hyphenated::LENGTH)?;
    // Another interceptor may have set some other field.
    let field_name = original_text.get(..index)?.strip_suffix(": ")?;
    (field_name.ends_with("token") && Uuid::try_parse(token).is_ok()).then_some(token)
}

/// A quick check, so that a message to a standard queue is not parsed.
fn may_have_deduplication_id(operation: &Metadata, request: &HttpRequest) -> bool {
    matches!((operation.service(), operation.name()), ("SQS", "SendMessage") | ("SNS", "Publish"))
        && (request.body().bytes().and_then(|body| str::from_utf8(body).ok()))
            .is_some_and(|body| body.contains(DEDUPLICATION_ID))
}

fn has_fifo_target(parameters: &Parameters) -> bool {
    let target = parameters.find_value(&["QueueUrl", "TopicArn"]);
    target.and_then(|target| target.strip_suffix(".fifo")).is_some()
}

/// Both tokens are hyphenated UUIDs, so no length or encoding changes.
fn replace_token(
    request: &mut HttpRequest,
    old_token: &str,
    new_token: &str,
) -> Result<(), BoxError> {
    request.set_uri(request.uri().replace(old_token, new_token))?;
    let header = request.headers().iter().find(|(_, value)| *value == old_token);
    if let Some(name) = header.map(|(name, _)| name.to_owned()) {
        request.headers_mut().try_insert(name, new_token.to_owned())?;
    }
    let body = request.body().bytes().unwrap_or_default();
    let mut windows = body.windows(old_token.len());
    if let Some(index) = windows.position(|window| window == old_token.as_bytes()) {
        let suffix = &body[index + old_token.len()..];
        *request.body_mut() = [&body[..index], new_token.as_bytes(), suffix].concat().into();
    }
    Ok(())
}

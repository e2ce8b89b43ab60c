//! Carries a request's repeat safety from the interceptor to the classifier, inside the error.

use std::error::Error;
use std::fmt;

use aws_smithy_runtime_api::client::interceptors::context::{
    Error as ErasedError, FinalizerInterceptorContextMut,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpResponse, OrchestratorError};
use aws_smithy_runtime_api::client::result::{ConnectorError, SdkError};
use retry_core::{Class, Transient, Verdict, walk_sources};

/// Why a request is safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RepeatSafety {
    /// It is a read, or it was not sent.
    NoEffect,
    /// It carries an idempotency token.
    Keyed,
}

impl RepeatSafety {
    /// Stores `self` in the response, or else in the source chain of the error.
    pub(super) fn attach(self, context: &mut FinalizerInterceptorContextMut<'_>) {
        let has_response = context.response().is_some();
        if let Some(response) = context.response_mut() {
            response.add_extension(self);
        }
        if let Some(Err(error)) = context.output_or_error_mut()
            && (!has_response || error.is_timeout_error() || error.is_connector_error())
        {
            let placeholder = OrchestratorError::other("replaced");
            *error = self.wrap_error(std::mem::replace(error, placeholder));
        }
    }

    /// What [`attach`](Self::attach) stored for the request that failed with `error`.
    pub(super) fn find<E>(error: &SdkError<E, HttpResponse>) -> Option<Self>
    where
        E: Error + 'static,
    {
        match error.raw_response() {
            Some(response) => response.extension().copied(),
            None => walk_sources(error)
                .find_map(<dyn Error>::downcast_ref::<RepeatableFailure>)
                .map(|failure| failure.safety),
        }
    }

    pub(super) fn adjust_verdict(self, mut verdict: Verdict) -> Verdict {
        let may_have_applied = self == Self::Keyed && verdict.may_have_applied();
        if verdict.class == Class::Uncertain {
            verdict.class = Class::Transient;
        }
        verdict.with_possible_effect(may_have_applied).with_safe_repeat(true)
    }

    /// An error that becomes the same `SdkError` variant as `original`, with one more link in its
    /// source chain.
    fn wrap_error(
        self,
        original: OrchestratorError<ErasedError>,
    ) -> OrchestratorError<ErasedError> {
        let Some(connector_error) = original.as_connector_error() else {
            let is_timeout = original.is_timeout_error();
            let failure = RepeatableFailure { safety: self, original };
            return if is_timeout {
                OrchestratorError::timeout(Box::new(failure))
            } else {
                OrchestratorError::other(failure)
            };
        };
        let constructor: Option<fn(_) -> _> = match connector_error {
            error if error.is_timeout() => Some(ConnectorError::timeout),
            error if error.is_io() => Some(ConnectorError::io),
            error if error.is_user() => Some(ConnectorError::user),
            _ => None,
        };
        let kind = connector_error.as_other();
        let connection = connector_error.connection_metadata().cloned();
        let source = Box::new(RepeatableFailure { safety: self, original });
        let error = match constructor {
            Some(construct) => construct(source),
            None => ConnectorError::other(source, kind),
        };
        OrchestratorError::connector(match connection {
            Some(connection) => error.with_connection(connection),
            None => error,
        })
    }
}

#[derive(Debug)]
struct RepeatableFailure {
    safety: RepeatSafety,
    original: OrchestratorError<ErasedError>,
}

impl fmt::Display for RepeatableFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a request that is safe to repeat failed")
    }
}

impl Error for RepeatableFailure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.original.as_connector_error().map_or_else(|| self.original.source(), Error::source)
    }
}

//! Which gRPC failures are safe to repeat.

use std::error::Error;
use std::io;
use std::time::Duration;

use prost::Message;
use tonic::{Code, ConnectError, Status, TimeoutExpired};
use tonic_types::pb;

use super::delegate::impl_transient;
use super::sources::find_sources;
use super::transport::{self, CONNECT, TIMED_OUT};
use crate::model::class::Class;
use crate::model::verdict::Verdict;

impl_transient! {
    /// A call that was never sent is `Transient`, and one whose response was lost is `Uncertain`,
    /// whatever code tonic gives it. Of a server's own codes:
    ///
    /// | code | class |
    /// |---|---|
    /// | `Aborted` | `Transient` |
    /// | `Unavailable` | `Uncertain`; `Transient` with pushback |
    /// | `ResourceExhausted` | `Permanent`; `RateLimited` with pushback |
    /// | `DeadlineExceeded`, `Internal`, `Unknown` | `Uncertain` |
    /// | any other | `Permanent` |
    ///
    /// Pushback is the hint: `grpc-retry-pushback-ms`, or else `RetryInfo` in the details. A
    /// negative or unreadable `grpc-retry-pushback-ms` forbids a retry.
    Status => classify_status
}

impl_transient! {
    /// From `Endpoint::connect`: a network failure is `Transient`; a bad certificate or URI is
    /// `Permanent`.
    tonic::transport::Error => |error| classify_client_error(error).unwrap_or(INVALID_ENDPOINT)
}

const INVALID_ENDPOINT: Verdict = Verdict::new(Class::Permanent).with_category("InvalidEndpoint");

/// The verdict on a failure in the client, or `None` for one that the server reported.
fn classify_client_error(error: &(dyn Error + 'static)) -> Option<Verdict> {
    if let Some(connect_error) = find_sources::<ConnectError>(error).next() {
        Some(transport::classify_connect_error(connect_error))
    } else if find_sources(error).any(is_connector_timeout) {
        Some(CONNECT)
    } else if find_sources::<TimeoutExpired>(error).next().is_some() {
        Some(TIMED_OUT)
    } else if find_sources(error).any(is_local_reset) {
        Some(Verdict::new(Class::Permanent).with_category("InvalidRequest"))
    } else {
        transport::classify_connection_error(error)
    }
}

/// With a custom connector, tonic does not wrap `connect_timeout`'s error in a `ConnectError`. An
/// I/O error of an open connection is always inside one of hyper's.
fn is_connector_timeout(error: &tonic::transport::Error) -> bool {
    let io_error = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    io_error.is_some_and(|io_error| io_error.kind() == io::ErrorKind::TimedOut)
}

/// All that tonic reports of a request that it could not encode, such as an oversized one.
fn is_local_reset(error: &h2::Error) -> bool {
    let is_local = error.is_reset() && !error.is_remote() && !error.is_library();
    is_local && error.reason() == Some(h2::Reason::INTERNAL_ERROR)
}

fn classify_status(status: &Status) -> Verdict {
    if let Some(verdict) = classify_client_error(status) {
        return verdict;
    }
    let pushback = parse_pushback(status);
    let class = match (status.code(), pushback) {
        (_, Pushback::Stop) => Class::Permanent,
        (Code::Aborted, _) | (Code::Unavailable, Pushback::Wait(_)) => Class::Transient,
        // Without pushback it may be an exhausted quota or an oversized message.
        (Code::ResourceExhausted, Pushback::Wait(_)) => Class::RateLimited,
        // A proxy returns `Unavailable` when it loses the server during a call.
        (Code::Unavailable | Code::DeadlineExceeded | Code::Internal | Code::Unknown, _) => {
            Class::Uncertain
        }
        // A tonic server races its client to report the same timeout, and only the text says so.
        (Code::Cancelled, _) if status.message() == TimeoutExpired(()).to_string() => {
            return TIMED_OUT;
        }
        _ => Class::Permanent,
    };
    Verdict::new(class)
        .with_category(get_code_name(status.code()))
        .with_retry_after(if let Pushback::Wait(delay) = pushback { Some(delay) } else { None })
        .with_possible_effect(class == Class::Permanent && may_follow_write(status))
}

/// Whether the server may have applied the call before it ended with this status.
fn may_follow_write(status: &Status) -> bool {
    match status.code() {
        Code::Unavailable
        | Code::DeadlineExceeded
        | Code::Internal
        | Code::Unknown
        | Code::Cancelled
        | Code::DataLoss
        | Code::ResourceExhausted => true,
        // tonic has the same message for an oversized request and an oversized reply.
        Code::OutOfRange => status.message().contains("message length too large"),
        _ => false,
    }
}

#[derive(Clone, Copy)]
enum Pushback {
    Absent,
    Wait(Duration),
    Stop,
}

fn parse_pushback(status: &Status) -> Pushback {
    let Some(value) = status.metadata().get("grpc-retry-pushback-ms") else {
        return parse_retry_info(status).map_or(Pushback::Absent, Pushback::Wait);
    };
    let milliseconds = value.to_str().ok().and_then(|text| text.trim().parse().ok());
    milliseconds.map_or(Pushback::Stop, |ms| Pushback::Wait(Duration::from_millis(ms)))
}

/// The delay of `google.rpc.RetryInfo`, unless it is negative. `StatusExt` would panic on the most
/// negative one in a debug build.
fn parse_retry_info(status: &Status) -> Option<Duration> {
    let details = pb::Status::decode(status.details()).ok()?.details;
    let retry_info = details.iter().find(|any| any.type_url.ends_with("/google.rpc.RetryInfo"))?;
    let delay = pb::RetryInfo::decode(&*retry_info.value).ok()?.retry_delay?;
    Some(Duration::new(delay.seconds.try_into().ok()?, delay.nanos.try_into().ok()?))
}

fn get_code_name(code: Code) -> &'static str {
    macro_rules! match_names {
        ($($code:ident)+) => {
            match code {
                $(Code::$code => stringify!($code),)+
            }
        };
    }

    match_names! {
        Ok Cancelled Unknown InvalidArgument DeadlineExceeded NotFound AlreadyExists
        PermissionDenied ResourceExhausted FailedPrecondition Aborted OutOfRange Unimplemented
        Internal Unavailable DataLoss Unauthenticated
    }
}

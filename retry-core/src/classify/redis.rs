//! The classes of redis's errors. They assume that an attempt is one command or one pipeline.
//!
//! `RedisError::retry_method` is unsuitable: it retries after an I/O timeout and after a pipeline
//! that was partly applied.

use std::error::Error;
use std::sync::Arc;

use redis::{ErrorKind, RedisError, ServerError, ServerErrorKind};

use super::delegate::impl_transient;
use super::io::{CANNOT_CONNECT, CONNECTION_LOST, classify_socket_error};
use crate::model::class::Class::{Permanent, Transient, Uncertain};
use crate::model::verdict::Verdict;

impl_transient! {
    /// A refused connection, and a command or transaction that the server rejects for a temporary
    /// reason, are `Transient`. A lost reply is `Uncertain`, and so is a temporary rejection inside
    /// a pipeline or script. The rest are `Permanent`.
    RedisError => classify_error
}

fn classify_error(error: &RedisError) -> Verdict {
    if let Some(replies) = error.clone().into_server_errors() {
        return classify_replies(error, &replies);
    }
    match error.kind() {
        // This includes a Unix socket that does not exist yet.
        _ if error.is_connection_refusal() => CANNOT_CONNECT,
        ErrorKind::Io => find_io_error(error).map_or(CONNECTION_LOST, classify_socket_error),
        ErrorKind::MasterNameNotFoundBySentinel | ErrorKind::NoValidReplicasFoundBySentinel => {
            CANNOT_CONNECT
        }
        // A cluster client reports this after attempts of its own.
        ErrorKind::ClusterConnectionNotFound => CONNECTION_LOST,
        // The reply is converted after the command has run.
        ErrorKind::Parse | ErrorKind::UnexpectedReturnType => {
            Verdict::new(Permanent).with_category("Decode").with_possible_effect(true)
        }
        ErrorKind::AuthenticationFailed => Verdict::new(Permanent).with_category("Authentication"),
        _ => Verdict::new(Permanent).with_category("Redis"),
    }
}

/// The source is the `Arc` around the I/O error, and its own `source` skips that error.
fn find_io_error(error: &RedisError) -> Option<&std::io::Error> {
    error.source()?.downcast_ref::<Arc<dyn Error + Send + Sync>>()?.downcast_ref()
}

fn classify_replies(error: &RedisError, replies: &[(usize, ServerError)]) -> Verdict {
    let get_replies = || replies.iter().map(|(_, reply)| reply);
    // Only the error of a single command has a source. That of a pipeline has the kind of its first
    // reply, so `ExecAbort` without such a reply is a transaction that was discarded whole.
    let is_single_command = error.source().is_some();
    let is_discarded = error.kind() == ErrorKind::Server(ServerErrorKind::ExecAbort)
        && get_replies().all(|reply| reply.kind() != Some(ServerErrorKind::ExecAbort));
    let is_partial = !(is_single_command || is_discarded) || get_replies().any(is_script_error);

    let categories: Option<Vec<_>> = get_replies().map(find_temporary_category).collect();
    match categories.as_deref() {
        Some([category, ..]) => {
            Verdict::new(if is_partial { Uncertain } else { Transient }).with_category(category)
        }
        _ => Verdict::new(Permanent).with_category("Server").with_possible_effect(is_partial),
    }
}

/// The category of a reply by which the server declines to run a command for now.
fn find_temporary_category(reply: &ServerError) -> Option<&'static str> {
    Some(match reply.code() {
        "BUSY" => "Busy",
        "CLUSTERDOWN" => "ClusterDown",
        "LOADING" => "Loading",
        "MASTERDOWN" => "MasterDown",
        "NOREPLICAS" => "NoReplicas",
        "READONLY" => "ReadOnly",
        "TRYAGAIN" => "TryAgain",
        _ => return None,
    })
}

/// Whether a script or function failed part-way. The server does not undo its earlier commands.
fn is_script_error(reply: &ServerError) -> bool {
    reply
        .details()
        .is_some_and(|text| text.contains("@user_script") || text.contains("@user_function"))
}

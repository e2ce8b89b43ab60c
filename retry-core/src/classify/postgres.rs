//! The classes of tokio-postgres's errors. They assume that an attempt is one statement or one
//! transaction.

use std::error::Error as _;
use std::io;

use tokio_postgres::Error;

use super::delegate::impl_transient;
use super::io::{CANNOT_CONNECT, CONNECTION_LOST, classify_socket_error};
use super::sqlstate::classify_sqlstate;
use crate::model::class::Class::Permanent;
use crate::model::verdict::Verdict;

impl_transient! {
    /// Conflicts between transactions and failures to connect are `Transient`. A closed connection
    /// is `Uncertain`. Constraint violations, bad SQL and the rest are `Permanent`.
    Error => classify_error
}

/// How the messages of errors that precede the statement begin.
const UNSENT_PREFIXES: &[&str] = &[
    "authentication error",
    "error encoding message",
    "error performing TLS handshake",
    "error serializing parameter",
    "expected ", // .. parameters but got ..
    "invalid configuration",
    "invalid connection string",
];

fn classify_error(error: &Error) -> Verdict {
    if let Some(code) = error.code() {
        return classify_sqlstate(code.code());
    }
    // The kind is private, and only the message shows it. If a message changes, the error falls to
    // an arm that assumes a possible effect.
    let message = error.to_string();
    let permanent = Verdict::new(Permanent).with_category("Postgres");
    match error.source().and_then(|source| source.downcast_ref::<io::Error>()) {
        _ if error.is_closed() || message == "timeout waiting for server" => CONNECTION_LOST,
        _ if UNSENT_PREFIXES.iter().any(|prefix| message.starts_with(prefix)) => permanent,
        // This includes a connect timeout, and a standby where `target_session_attrs` needs writes.
        Some(_) if message == "error connecting to server" => CANNOT_CONNECT,
        Some(source) if message == "error communicating with the server" => {
            classify_socket_error(source)
        }
        // The reply to `INSERT .. RETURNING` is counted and decoded after the row is written.
        _ => permanent.with_possible_effect(true),
    }
}

//! The classes of sqlx's errors. They assume that an attempt is one statement or one transaction.

use sqlx::error::{DatabaseError, Error, ErrorKind};

use super::delegate::impl_transient;
use super::io::classify_socket_error;
use super::sources::find_sources;
use super::sqlstate::classify_sqlstate;
use crate::model::aborted::Aborted;
use crate::model::class::Class::{self, Permanent, Uncertain};
use crate::model::verdict::Verdict;

impl_transient! {
    /// Conflicts between transactions and failures to connect are `Transient`. A connection lost in
    /// flight is `Uncertain`. Constraint violations, bad SQL and the rest are `Permanent`.
    Error => classify_error
}

/// For functions with `timeout`, `cancel` or `breaker`. The result is an `Error::Io` that has the
/// class of `aborted`.
impl From<Aborted> for Error {
    fn from(aborted: Aborted) -> Self {
        Self::Io(aborted.into())
    }
}

fn classify_error(error: &Error) -> Verdict {
    let (class, category) = match error {
        Error::Database(error) => return classify_database_error(&**error),
        Error::Io(error) => {
            let aborted = find_sources::<Aborted>(error).next();
            return aborted.map_or_else(|| classify_socket_error(error), Verdict::of);
        }
        Error::PoolTimedOut => (Class::Transient, "PoolTimedOut"),
        // SQLite's thread may have run the statement before it died.
        Error::WorkerCrashed => (Uncertain, "WorkerCrashed"),
        Error::PoolClosed => (Permanent, "PoolClosed"),
        Error::RowNotFound => (Permanent, "RowNotFound"),
        _ => (Permanent, "Sqlx"),
    };
    Verdict::new(class).with_category(category).with_possible_effect(may_follow_write(error))
}

/// The reply to `INSERT .. RETURNING` is read after the row is written.
fn may_follow_write(error: &Error) -> bool {
    matches!(
        error,
        Error::ColumnDecode { .. }
            | Error::ColumnIndexOutOfBounds { .. }
            | Error::ColumnNotFound(_)
            | Error::Decode(_)
            | Error::AnyDriverError(_)
            | Error::Protocol(_)
    )
}

fn classify_database_error(error: &dyn DatabaseError) -> Verdict {
    let code = error.code().unwrap_or_default();
    // MySQL's number comes first, since many of its errors have a generic SQLSTATE or none.
    let (class, category) = match (parse_mysql_number(error), &*code) {
        (Some(1020), _) => (Class::Transient, "SerializationFailure"),
        (Some(1205 | 3572), _) => (Class::Transient, "LockNotAvailable"),
        (Some(1040 | 1203 | 1226), _) => (Class::Transient, "TooManyConnections"),
        (Some(2002 | 2003), _) => (Class::Transient, "CannotConnect"),
        (Some(1053 | 1927 | 2006 | 2013), _) => (Uncertain, "ConnectionLost"),
        (Some(1180), _) => (Uncertain, "OutcomeUnknown"),
        // `SQLITE_BUSY`, and its forms `RECOVERY`, `SNAPSHOT` and `TIMEOUT`. Whole codes are
        // compared: read as SQLite's, the SQLSTATE 22021 would have the low byte of `BUSY`.
        (_, "5" | "261" | "517" | "773") => (Class::Transient, "Busy"),
        _ if error.kind() != ErrorKind::Other => (Permanent, "Constraint"),
        _ => return classify_sqlstate(&code),
    };
    Verdict::new(class).with_category(category)
}

/// Reads `1205 (HY000): message` or `1040: message`. A downcast would link the MySQL driver into
/// every program, and the other drivers put no number before the message.
fn parse_mysql_number(error: &dyn DatabaseError) -> Option<u16> {
    let text = error.to_string();
    let prefix = text.strip_suffix(error.message())?.strip_suffix(": ")?;
    prefix.split(' ').next()?.parse().ok()
}

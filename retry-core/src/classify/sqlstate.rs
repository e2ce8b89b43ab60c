//! The classes of SQLSTATE codes, for any driver.

use crate::model::class::Class::{Permanent, Transient, Uncertain};
use crate::model::verdict::Verdict;

/// The verdict on `code`, if an attempt is one statement or one transaction.
pub(crate) fn classify_sqlstate(code: &str) -> Verdict {
    let (class, category) = match code {
        "40001" => (Transient, "SerializationFailure"),
        "40P01" => (Transient, "Deadlock"),
        "55P03" => (Transient, "LockNotAvailable"),
        "53300" => (Transient, "TooManyConnections"),
        "57P03" | "08001" | "08004" => (Transient, "CannotConnect"),
        // The session ended before the statement arrived, and any transaction was rolled back.
        "57P05" | "25P03" => (Transient, "IdleTimeout"),
        // PgBouncer reports a lost server as 08P01.
        "08000" | "08003" | "08006" | "08P01" | "08S01" | "57P01" | "57P02" => {
            (Uncertain, "ConnectionLost")
        }
        "08007" | "40003" => (Uncertain, "OutcomeUnknown"),
        _ if code.len() == 5 && code.starts_with("23") => (Permanent, "Constraint"),
        _ => (Permanent, "Database"),
    };
    Verdict::new(class).with_category(category)
}

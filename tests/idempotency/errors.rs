//! What the errors say.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use retry_core::Class::{self, Permanent, Transient, Uncertain};
use retry_core::idempotency::{Error, Idempotency, MemoryStore, StoreError};
use retry_core::{Transient as _, Verdict};

#[test]
fn each_error_has_a_class_a_category_a_message_and_its_cause() {
    let refused = || io::Error::from(io::ErrorKind::ConnectionRefused);
    let json = || serde_json::from_str::<u8>("").unwrap_err();
    let store = StoreError::new(Permanent, "no table");
    let rows: [(Error<io::Error>, Class, &str, &str, bool); 12] = [
        (Error::Failed(refused()), Transient, "ConnectionRefused", "operation failed", true),
        (Error::FailedInDoubt(refused()), Uncertain, "ConnectionRefused", "an effect", true),
        (
            Error::InProgress { lease_left: Duration::MAX },
            Transient,
            "InProgress",
            "progress",
            false,
        ),
        (Error::InDoubt, Permanent, "InDoubt", "earlier call", false),
        (Error::PayloadMismatch, Permanent, "PayloadMismatch", "another payload", false),
        (Error::Superseded, Uncertain, "Superseded", "run twice", false),
        (Error::ResultTooLarge { bytes: 7 }, Permanent, "ResultTooLarge", "7 bytes", false),
        (Error::InvalidResult(json()), Permanent, "InvalidResult", "succeeded", true),
        (Error::ResultNotStored, Permanent, "ResultNotStored", "not stored", false),
        (Error::InvalidKey, Permanent, "InvalidKey", "1024 bytes", false),
        (Error::InvalidPayload(json()), Permanent, "InvalidPayload", "payload", true),
        (Error::Store(store), Permanent, "Store", "store failed", true),
    ];
    for (error, class, category, message, has_source) in rows {
        assert_eq!((error.classify(), error.category()), (class, Some(category)));
        assert!(error.to_string().contains(message), "{error}");
        assert_eq!((error.source().is_some(), error.retry_after()), (has_source, None), "{error}");
    }
}

#[test]
fn the_operations_hint_and_status_pass_through() {
    let hint = Duration::from_secs(3);
    let verdict = Verdict::new(Uncertain).with_retry_after(hint).with_http_status(504);
    for error in [Error::Failed(verdict), Error::FailedInDoubt(verdict)] {
        assert_eq!(Verdict::of(&error), verdict);
    }
}

#[test]
fn a_failure_says_whether_the_operation_may_have_applied() {
    for applied in [false, true] {
        let error = Error::Failed(Verdict::new(Permanent).with_possible_effect(applied));
        assert_eq!(error.may_have_applied(), applied);
    }
}

#[test]
fn a_store_error_stands_in_for_its_cause() {
    let cause = Error::Failed(io::Error::other("root"));
    let error = StoreError::new(Transient, cause);
    assert_eq!(error.to_string(), "the operation failed");
    assert_eq!(error.source().unwrap().to_string(), "root");
    assert_eq!(error.get_code(), Transient.as_str());
    assert_eq!(error.with_code("SlowDown").get_code(), "SlowDown");
}

#[test]
fn debug_shows_the_settings() {
    assert_eq!(
        format!("{:?}", Idempotency::new(MemoryStore::new(1), "a").step("b")),
        r#"Idempotency { path: ["a", "b"], is_idempotent: false, lease: None, retention: 2592000s, .. }"#
    );
}

//! sqlx's errors, provoked on real databases. Run it under `scripts/with-services`.

#[path = "../../examples/blog.rs"]
mod blog;
mod mysql;
mod postgres;
mod sqlite;

use std::fmt::Debug;
use std::io::{self, ErrorKind};

use retry_core::{Class, Transient};

fn read_service_url(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| {
        panic!("{variable} is not set; run this test under scripts/with-services")
    })
}

#[track_caller]
fn assert_fails<T: Debug>(result: sqlx::Result<T>, class: Class, category: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.classify(), error.category()), (class, Some(category)), "{error:?}");
}

#[test]
fn the_blog_example_keeps_one_row_and_one_feed_entry() {
    blog::main().unwrap();
}

#[test]
fn an_io_error_is_transient_only_if_it_proves_that_nothing_was_sent() {
    let lookup = io::Error::other("failed to lookup address information: Try again");
    for (error, class, category) in [
        (lookup, Class::Transient, "CannotConnect"),
        (io::Error::from_raw_os_error(24), Class::Transient, "CannotConnect"),
        (ErrorKind::HostUnreachable.into(), Class::Uncertain, "ConnectionLost"),
        (ErrorKind::TimedOut.into(), Class::Uncertain, "ConnectionLost"),
        (ErrorKind::InvalidData.into(), Class::Permanent, "Io"),
    ] {
        assert_fails::<()>(Err(sqlx::Error::Io(error)), class, category);
    }
}

#[test]
fn a_damaged_record_or_a_dead_worker_may_follow_a_write() {
    assert!(sqlx::Error::Io(ErrorKind::InvalidData.into()).may_have_applied());
    assert!(sqlx::Error::WorkerCrashed.may_have_applied());
    assert!(!sqlx::Error::Io(ErrorKind::ConnectionRefused.into()).may_have_applied());
}

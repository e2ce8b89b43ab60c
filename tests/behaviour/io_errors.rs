//! The classes of `io::Error` that its kind does not give, and errors behind transparent wrappers.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::net::ToSocketAddrs;

use retry_core::idempotency::{self, StoreError};
use retry_core::testing::Harness;
use retry_core::{Aborted, Class, StopReason, Transient, Verdict, retry_block};

#[test]
fn a_failed_name_lookup_is_transient() {
    // A label this long cannot be encoded in a query, so the resolver contacts no server.
    let error = ("x".repeat(300), 80).to_socket_addrs().unwrap_err();
    assert_eq!(Verdict::of(&error), Verdict::new(Class::Transient).with_category("Dns"));
    assert_eq!("no port".to_socket_addrs().unwrap_err().classify(), Class::Permanent);
}

#[cfg(unix)]
#[test]
fn running_out_of_descriptors_or_buffers_is_transient() {
    // The operating system's messages identify the codes independently of the library's table.
    let mut match_count = 0;
    for error in (1..134).map(io::Error::from_raw_os_error) {
        let message = error.to_string();
        for (prefix, category) in
            [("Too many open files", "TooManyOpenFiles"), ("No buffer space", "NoBufferSpace")]
        {
            let has_verdict =
                Verdict::of(&error) == Verdict::new(Class::Transient).with_category(category);
            assert_eq!(has_verdict, message.starts_with(prefix), "{message}");
            match_count += usize::from(has_verdict);
        }
    }
    assert_eq!(match_count, 3);
}

#[test]
fn a_classified_payload_decides_at_any_depth() {
    for kind in [ErrorKind::ConnectionRefused, ErrorKind::TimedOut] {
        let expected = Verdict::of(&io::Error::from(kind));
        for outer_kind in [ErrorKind::Other, ErrorKind::InvalidData, ErrorKind::BrokenPipe] {
            let mut error = io::Error::from(kind);
            for depth in 1..40 {
                error = io::Error::new(outer_kind, error);
                assert_eq!(Verdict::of(&error), expected, "{outer_kind:?} at depth {depth}");
            }
        }
    }
    let store_error = StoreError::new(Class::RateLimited, "throttled");
    assert_eq!(io::Error::other(store_error).classify(), Class::RateLimited);
}

#[test]
fn the_kind_decides_if_the_payload_has_no_class() {
    let payloads: [Box<dyn Error + Send + Sync>; 2] =
        ["text".into(), io::Error::other("text").into()];
    for payload in payloads {
        assert_eq!(io::Error::new(ErrorKind::TimedOut, payload).classify(), Class::Uncertain);
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrapped_tokio_timeout_is_uncertain() {
    let timeout = tokio::time::timeout(std::time::Duration::ZERO, std::future::pending::<()>());
    assert_eq!(io::Error::other(timeout.await.unwrap_err()).classify(), Class::Uncertain);
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Transparent<E: Error>(E);

/// Why a call with `on(E)` stops if every attempt fails with an `E` behind two wrappers.
fn get_stop_reason<E>(create_error: impl Fn() -> E) -> StopReason
where
    E: Error + Transient + Send + Sync + 'static,
{
    let harness = Harness::new();
    let fail = || Err::<(), _>(anyhow::Error::new(Transparent(Transparent(create_error()))));
    harness.run_blocking(|| retry_block!(on(E), { fail() })).unwrap_err();
    harness.stops()[0]
}

#[test]
fn on_finds_each_of_the_librarys_errors_behind_a_transparent_wrapper() {
    type RunError = idempotency::Error<io::Error>;
    let create_refusal = || io::Error::from(ErrorKind::ConnectionRefused);

    assert_eq!(get_stop_reason(|| Aborted::BreakerOpen), StopReason::Attempts);
    assert_eq!(get_stop_reason(|| Aborted::TimedOut), StopReason::Uncertain);
    assert_eq!(get_stop_reason(|| StoreError::new(Class::Transient, "down")), StopReason::Attempts);
    assert_eq!(get_stop_reason(|| RunError::Superseded), StopReason::Uncertain);
    assert_eq!(get_stop_reason(|| RunError::Failed(create_refusal())), StopReason::Attempts);
    assert_eq!(
        get_stop_reason(|| RunError::FailedInDoubt(create_refusal())),
        StopReason::Uncertain
    );
}

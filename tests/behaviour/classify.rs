//! Which results are retried: the error's own class, `when`, `on(..)` and `when_ok`.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::sync::Arc;

use retry_core::testing::Harness;
use retry_core::{Aborted, Class, StopReason, Transient, Verdict, retry, retry_block};

use crate::support::*;

/// The waits of a blocking block in milliseconds, and why it gave up.
macro_rules! run {
    ($result:expr, $($option:tt)*) => {{
        let harness = Harness::new();
        let _ = harness.run_blocking(|| {
            retry_block!(base_ms = 10, jitter = none, throttle = off, $($option)*, { $result })
        });
        (harness.waits().iter().map(|wait| wait.as_millis()).collect::<Vec<_>>(), harness.stops())
    }};
}

type Run = (Vec<u128>, Vec<StopReason>);

fn make_retried_run(waits: [u128; 2]) -> Run {
    (waits.into(), vec![StopReason::Attempts])
}

fn make_stopped_run(reason: StopReason) -> Run {
    (vec![], vec![reason])
}

#[test]
fn when_answers_with_a_bool_a_class_or_a_hint() {
    let failure = Err::<(), _>(503);
    assert_eq!(run!(failure, when = |code| *code == 503), make_retried_run([10, 20]));
    assert_eq!(run!(failure, when = |code| *code == 500), make_stopped_run(StopReason::Permanent));
    assert_eq!(run!(failure, when = |_| Class::Uncertain), make_stopped_run(StopReason::Uncertain));
    assert_eq!(run!(failure, when = |_| Class::Uncertain, idempotent), make_retried_run([10, 20]));
    assert_eq!(run!(failure, when = |_| (Class::RateLimited, ms(15))), make_retried_run([15, 20]));
    assert_eq!(run!(failure, when = |_| (Class::RateLimited, None)), make_retried_run([10, 20]));
    let verdict = Verdict::new(Class::Transient).with_retry_after(ms(70));
    assert_eq!(run!(failure, when = |_| verdict), make_retried_run([70, 70]));
}

#[test]
fn when_replaces_the_class_of_an_error_but_not_its_hint() {
    assert_eq!(run!(Reply::Err(Invalid), when = |_| true), make_retried_run([10, 20]));
    assert_eq!(run!(Reply::Err(Lost), when = |_| true), make_retried_run([10, 20]));
    assert_eq!(run!(Reply::Err(Busy), when = |_| false), make_stopped_run(StopReason::Permanent));
    let hinted = Reply::Err(SlowDown(ms(50)));
    assert_eq!(run!(hinted, when = |_| true), make_retried_run([50, 50]));
    assert_eq!(run!(hinted, when = |_| (Class::Transient, ms(30))), make_retried_run([50, 50]));
    assert_eq!(run!(hinted, when = |_| (Class::Transient, ms(60))), make_retried_run([60, 60]));
}

#[derive(Debug, thiserror::Error, Transient)]
#[error("rejected")]
#[permanent]
struct Rejected(#[source] Fault);

#[test]
fn on_finds_a_type_in_any_erased_error() {
    macro_rules! check {
        ($($erased:ty),*) => {$(
            let erase = |fault: Fault| Err::<(), $erased>(Rejected(fault).into());
            assert_eq!(run!(erase(Busy), on(io::Error, Fault)), make_retried_run([10, 20]));
            assert_eq!(run!(erase(SlowDown(ms(50))), on(Fault)), make_retried_run([50, 50]));
            assert_eq!(run!(erase(Lost), on(Fault)), make_stopped_run(StopReason::Uncertain));
            assert_eq!(run!(erase(Busy), on(io::Error)), make_stopped_run(StopReason::Permanent));
            // The outermost match decides, whatever the order of the list.
            assert_eq!(run!(erase(Busy), on(Fault, Rejected)), make_stopped_run(StopReason::Permanent));
        )*};
    }
    check!(anyhow::Error, eyre::Report, Box<dyn Error>, Box<dyn Error + Send + Sync>);
}

#[test]
fn on_looks_through_context_and_into_io_errors() {
    let wrapped = || anyhow::Error::new(Busy).context("loading").context("starting");
    assert_eq!(run!(Err::<(), _>(wrapped()), on(Fault)), make_retried_run([10, 20]));
    let wrapped = || eyre::Report::new(Busy).wrap_err("loading");
    assert_eq!(run!(Err::<(), _>(wrapped()), on(Fault)), make_retried_run([10, 20]));
    let enveloped = || anyhow::Error::new(io::Error::other(Busy));
    assert_eq!(run!(Err::<(), _>(enveloped()), on(io::Error, Fault)), make_retried_run([10, 20]));
}

#[test]
fn on_survives_an_error_that_is_its_own_source() {
    #[derive(Debug)]
    struct Cycle;

    impl std::fmt::Display for Cycle {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("cycle")
        }
    }

    impl Error for Cycle {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(self)
        }
    }

    assert_eq!(run!(Err::<(), _>(Cycle), on(Fault)), make_stopped_run(StopReason::Permanent));
}

#[tokio::test(start_paused = true)]
async fn when_ok_polls_and_returns_the_last_value() {
    #[retry(max = 4, when_ok = |number| *number < ready_at)]
    async fn poll(service: &Service, ready_at: usize) -> Reply {
        service.send_request().await
    }

    assert_eq!(collect_stop_reasons(poll(&Service::healthy(), 3)).await, (Ok(3), vec![]));
    assert_eq!(
        collect_stop_reasons(poll(&Service::healthy(), 9)).await,
        (Ok(4), vec![StopReason::Attempts])
    );
    assert_eq!(poll(&Service::recovering_after([Busy]), 3).await, Ok(3));
    assert_eq!(poll(&Service::with_script([None, Some(Invalid)]), 3).await, Err(Invalid));
}

#[test]
fn when_ok_may_give_a_class_and_a_hint() {
    let reply = Reply::Ok(503);
    assert_eq!(run!(reply, when_ok = |_| (Class::RateLimited, ms(50))), make_retried_run([50, 50]));
    assert_eq!(
        run!(reply, when_ok = |_| Class::Uncertain),
        make_stopped_run(StopReason::Uncertain)
    );
    assert_eq!(run!(reply, when_ok = |_| Class::Permanent), (vec![], vec![]));
}

#[test]
fn an_io_error_is_transient_only_if_nothing_can_have_been_sent() {
    let cases = [
        (ErrorKind::ConnectionRefused, Class::Transient, "ConnectionRefused"),
        (ErrorKind::AddrNotAvailable, Class::Transient, "AddrNotAvailable"),
        (ErrorKind::Interrupted, Class::Uncertain, "Interrupted"),
        (ErrorKind::NotConnected, Class::Uncertain, "NotConnected"),
        (ErrorKind::NetworkUnreachable, Class::Uncertain, "NetworkUnreachable"),
        (ErrorKind::NetworkDown, Class::Uncertain, "NetworkDown"),
        (ErrorKind::ConnectionAborted, Class::Uncertain, "ConnectionAborted"),
        (ErrorKind::InvalidData, Class::Permanent, "Io"),
        (ErrorKind::Other, Class::Permanent, "Io"),
        (ErrorKind::HostUnreachable, Class::Uncertain, "HostUnreachable"),
        (ErrorKind::ConnectionReset, Class::Uncertain, "ConnectionReset"),
        (ErrorKind::BrokenPipe, Class::Uncertain, "BrokenPipe"),
        (ErrorKind::TimedOut, Class::Uncertain, "TimedOut"),
        (ErrorKind::WouldBlock, Class::Uncertain, "WouldBlock"),
        (ErrorKind::UnexpectedEof, Class::Uncertain, "UnexpectedEof"),
        (ErrorKind::NotFound, Class::Permanent, "Io"),
        (ErrorKind::PermissionDenied, Class::Permanent, "Io"),
    ];
    for (kind, class, category) in cases {
        let error = io::Error::from(kind);
        assert_eq!(Verdict::of(&error), Verdict::new(class).with_category(category));
        assert_eq!(error.is_transient(), class != Class::Permanent);
    }
}

#[test]
fn aborted_keeps_its_class_inside_an_io_error() {
    let cases = [
        (Aborted::TimedOut, Class::Uncertain, ErrorKind::TimedOut, "the attempt timed out"),
        (Aborted::Cancelled, Class::Permanent, ErrorKind::Other, "the call was cancelled"),
        (Aborted::BreakerOpen, Class::Transient, ErrorKind::Other, "the circuit breaker is open"),
    ];
    for (aborted, class, kind, message) in cases {
        let error = io::Error::from(aborted);
        assert_eq!((error.classify(), error.kind()), (class, kind));
        assert_eq!(error.to_string(), message);
        assert_eq!(Verdict::of(&error), Verdict::of(&aborted));
        assert_eq!(aborted.category(), Some(format!("{aborted:?}").as_str()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tokio_timeout_is_uncertain() {
    let elapsed = tokio::time::timeout(ms(1), sleep_ms(2)).await.unwrap_err();
    assert_eq!(Verdict::of(&elapsed), Verdict::new(Class::Uncertain).with_category("Elapsed"));
}

#[test]
fn pointers_forward_everything() {
    let verdict = Verdict::new(Class::RateLimited)
        .with_retry_after(ms(5))
        .with_category("Quota")
        .with_http_status(429);
    assert_eq!((verdict.category, verdict.http_status), (Some("Quota"), Some(429)));
    let pointers: [&dyn Transient; 4] =
        [&&verdict, &Box::new(verdict), &Rc::new(verdict), &Arc::new(verdict)];
    assert_eq!(pointers.map(Verdict::of), [verdict; 4]);
    assert_eq!(Verdict::of(&Class::Uncertain), Verdict::new(Class::Uncertain));
}

#[test]
fn changing_the_class_of_a_verdict_keeps_its_possible_effect() {
    use retry_core::{Class, Transient, Verdict};

    for (class, is_safe) in
        [(Class::Permanent, false), (Class::Transient, true), (Class::Uncertain, false)]
    {
        let mut verdict = Verdict::of(&Lost);
        verdict.class = class;
        for verdict in [verdict, Verdict::of(&verdict)] {
            assert_eq!((verdict.may_have_applied(), verdict.is_safe_to_repeat()), (true, is_safe));
        }
    }
}

#[test]
fn names_are_displayed_and_parsed() {
    use retry_core::{BreakerState, Class, Jitter};

    assert_eq!(
        format!("{} {}", Class::RateLimited, BreakerState::HalfOpen),
        "rate_limited half_open"
    );
    for jitter in [Jitter::Spread, Jitter::Full, Jitter::Decorrelated, Jitter::None] {
        assert_eq!(format!(" {jitter} ").to_uppercase().parse(), Ok(jitter));
    }
    assert_eq!("some".parse::<Jitter>().unwrap_err().field(), "jitter");
}

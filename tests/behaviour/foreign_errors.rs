//! Options for an error type that the caller cannot change: `on_abort`, `map_err`, and a block's
//! result type.

use std::future::{pending, ready};

use retry_core::testing::Harness;
use retry_core::{Aborted, StopReason, breaker, retry, retry_block};

use crate::support::*;

/// Neither `Clone`, `Transient` nor `From<Aborted>`.
#[derive(Debug, PartialEq)]
struct ForeignError(String);

type ForeignResult = Result<(), ForeignError>;

fn make_error(message: impl std::fmt::Debug) -> ForeignError {
    ForeignError(format!("{message:?}"))
}

#[tokio::test(start_paused = true)]
async fn on_abort_makes_the_error_and_leaves_the_stop_reason() {
    #[retry(timeout_ms = 5, idempotent, when = |_| false, on_abort = |aborted| make_error((id, aborted)))]
    async fn time_out(id: u32) -> ForeignResult {
        pending().await
    }

    #[retry(cancel = ready(()), when = |_| true, on_abort = make_error)]
    async fn cancel() -> ForeignResult {
        Err(make_error("busy"))
    }

    let expected = (Err(make_error((7, Aborted::TimedOut))), vec![StopReason::Attempts]);
    assert_eq!(collect_stop_reasons(time_out(7)).await, expected);
    let expected = (Err(make_error(Aborted::Cancelled)), vec![StopReason::Cancelled]);
    assert_eq!(collect_stop_reasons(cancel()).await, expected);

    let (breaker, harness) = (breaker!(), Harness::new().keep_waits());
    breaker.open_for(ms(1000));
    let result: ForeignResult = harness.run_blocking(|| {
        retry_block!(breaker = breaker, when = |_| true, on_abort = make_error, { Ok(()) })
    });
    assert_eq!(result, Err(make_error(Aborted::BreakerOpen)));
    assert_eq!(harness.stops(), [StopReason::BreakerOpen]);
}

#[tokio::test(start_paused = true)]
async fn on_abort_takes_precedence_over_from() {
    let call = retry_block!(timeout_ms = 5, idempotent = false, on_abort = |_| Invalid, async {
        pending::<Reply>().await
    });
    assert_eq!(call.await, Err(Invalid));
}

#[tokio::test(start_paused = true)]
async fn map_err_takes_only_the_final_error() {
    #[retry(
        when = |error| error.0 == "Busy",
        map_err = |error, attempt_count, reason| ForeignError(error.0 + &format!(" {attempt_count} {reason}")),
    )]
    async fn call(service: &Service) -> ForeignResult {
        service.send_request().await.map(drop).map_err(make_error)
    }

    let cases = [
        (Service::failing_with(Busy), Some("Busy 3 attempts")),
        (Service::recovering_after([Busy, Invalid]), Some("Invalid 2 permanent")),
        (Service::recovering_after([Busy]), None),
    ];
    for (service, expected) in cases {
        assert_eq!(call(&service).await.err().map(|error| error.0).as_deref(), expected);
    }
}

#[test]
fn map_err_runs_after_on_give_up_and_may_move_an_argument() {
    #[retry(when = |_| false, on_give_up = |error| log.push(error.0.clone()), map_err = |_| replacement)]
    fn call(log: &mut Vec<String>, replacement: ForeignError) -> ForeignResult {
        Err(make_error(Busy))
    }

    let mut log = Vec::new();
    assert_eq!(call(&mut log, make_error(Invalid)), Err(make_error(Invalid)));
    assert_eq!(log, ["Busy"]);
}

#[tokio::test(start_paused = true)]
async fn map_err_may_be_a_function_or_await_and_sees_an_abort() {
    fn add_count(_: Fault, attempt_count: u32, _: StopReason) -> Fault {
        SlowDown(ms(attempt_count.into()))
    }

    let reply: Reply = retry_block!(map_err = add_count, async { Err(Busy) }).await;
    assert_eq!(reply, Err(SlowDown(ms(3))));

    let call = retry_block!(
        cancel = ready(()),
        map_err = async |error: Fault| ready(if error == Aborted::Cancelled.into() {
            Invalid
        } else {
            error
        })
        .await,
        async { Reply::Err(Busy) }
    );
    assert_eq!(call.await, Err(Invalid));
}

#[tokio::test(start_paused = true)]
async fn map_err_leaves_a_rejected_ok_value() {
    let call = retry_block!(when_ok = |_| true, map_err = |_| Invalid, async { Reply::Ok(1) });
    assert_eq!(collect_stop_reasons(call).await, (Ok(1), vec![StopReason::Attempts]));
}

#[tokio::test(start_paused = true)]
async fn an_async_closure_states_the_result_type() {
    let service = Service::recovering_after([Busy]);
    let call =
        retry_block!(when = anyhow::Error::is::<Fault>, async || -> anyhow::Result<usize> {
            Ok(service.send_request().await? + "10".parse::<usize>()?)
        });
    assert_eq!(call.await.unwrap(), 12);

    let call = retry_block!(async move || -> Reply { Ok(service.send_request().await? + 1) });
    assert_eq!(tokio::spawn(call).await.unwrap(), Ok(4));
}

#[tokio::test(start_paused = true)]
async fn a_closure_that_ends_in_an_async_block_is_retried_as_async_code() {
    let service = Service::failing_with(Fault::Busy);
    assert!(retry_block!(|| async { service.send_request().await }).await.is_err());
    assert_eq!(service.get_arrival_times_ms().len(), 3);

    let (service, mut setup_count) = (Service::failing_with(Fault::Busy), 0);
    let call = retry_block!(max = 4, || {
        setup_count += 1;
        let service = &service;
        async move { service.send_request().await }
    });
    assert!(call.await.is_err());
    assert_eq!((service.get_arrival_times_ms().len(), setup_count), (4, 4));
}

#[tokio::test(start_paused = true)]
async fn a_nested_timeout_is_uncertain_even_if_on_does_not_list_it() {
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct Wrapper(Aborted);

    #[retry(on(std::io::Error), idempotent = is_idempotent)]
    async fn fail_with(
        create_error: fn() -> anyhow::Error,
        is_idempotent: bool,
    ) -> anyhow::Result<()> {
        Err(create_error().context("a nested call failed"))
    }

    let cases: [(fn() -> anyhow::Error, _, _); 5] = [
        (|| Aborted::TimedOut.into(), true, StopReason::Attempts),
        (|| Wrapper(Aborted::TimedOut).into(), true, StopReason::Attempts),
        (|| Aborted::TimedOut.into(), false, StopReason::Uncertain),
        (|| Aborted::BreakerOpen.into(), true, StopReason::Permanent),
        (|| Aborted::Cancelled.into(), true, StopReason::Permanent),
    ];
    for (create_error, is_idempotent, expected) in cases {
        let (_, reasons) = collect_stop_reasons(fail_with(create_error, is_idempotent)).await;
        assert_eq!(reasons, [expected], "{}, idempotent = {is_idempotent}", create_error());
    }
}

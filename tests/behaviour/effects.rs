//! An attempt that may have had an effect is repeated by no layer that is not idempotent.

use retry_core::testing::Harness;
use retry_core::{Aborted, StopReason, mark_applied, retry, retry_block};

use crate::support::*;

#[retry(base_ms = 100, jitter = none, idempotent)]
async fn call_idempotent(service: &Service) -> Reply {
    service.send_request().await
}

/// How often a call that is not idempotent runs `step`, when a transient failure follows it.
async fn count_attempts<T>(step: impl AsyncFn() -> T) -> usize {
    let mail = Service::failing_with(Busy);
    let call = retry_block!(throttle = off, async {
        step().await;
        sleep_ms(10).await;
        mail.send_request_blocking()
    });
    assert_eq!(call.await, Err(Busy));
    mail.get_request_count()
}

#[tokio::test(start_paused = true)]
async fn a_charge_is_not_repeated_when_the_mail_fails() {
    assert_eq!(count_attempts(async || ()).await, 3);
    assert_eq!(count_attempts(async || mark_applied()).await, 1);
}

#[tokio::test(start_paused = true)]
async fn the_mark_reaches_every_layer_and_only_idempotent_ones_repeat() {
    let charges = Service::healthy();
    let charge = || {
        retry_block!(max = 2, idempotent, {
            charges.send_request_blocking()?;
            mark_applied();
            Reply::Err(Busy)
        })
    };
    let harness = Harness::new();
    harness.run(retry_block!(async { retry_block!({ charge() }) })).await.unwrap_err();
    assert_eq!(charges.get_request_count(), 2);
    assert_eq!(
        harness.stops(),
        [StopReason::Attempts, StopReason::Uncertain, StopReason::Uncertain]
    );
}

#[tokio::test(start_paused = true)]
async fn an_effect_in_a_nested_call_that_succeeded_counts() {
    let charge = async || {
        retry_block!(async {
            mark_applied();
            Reply::Ok(0)
        })
        .await
    };
    assert_eq!(count_attempts(charge).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_that_ends_in_doubt_is_an_effect() {
    for then in [Busy, Invalid] {
        let call = async || call_idempotent(&Service::with_script([Some(Lost), Some(then)])).await;
        assert_eq!(count_attempts(call).await, 1);
    }
    assert_eq!(
        count_attempts(async || call_with_three_attempts(&Service::failing_with(Lost)).await).await,
        1
    );
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_that_is_dropped_in_doubt_is_an_effect() {
    for (fault, expected) in [(Lost, 1), (Busy, 3)] {
        let call = async || {
            tokio::time::timeout(ms(50), call_idempotent(&Service::failing_with(fault))).await
        };
        assert_eq!(count_attempts(call).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_nested_timeout_is_an_effect() {
    let call = async || {
        let reply = retry_block!(timeout_ms = 5, idempotent = false, async {
            std::future::pending::<Reply>().await
        });
        assert_eq!(reply.await, Err(Aborted::TimedOut.into()));
    };
    assert_eq!(count_attempts(call).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_that_settles_its_doubt_is_no_effect() {
    assert_eq!(
        count_attempts(async || call_idempotent(&Service::recovering_after([Lost])).await).await,
        3
    );
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_that_used_its_key_is_an_effect() {
    for (uses_key, expected) in [(true, 1), (false, 3)] {
        let call = async || {
            retry_block!(attempt = attempt, idempotent, {
                Ok::<_, Fault>(uses_key.then(|| attempt.idempotency_key()))
            })
        };
        assert_eq!(count_attempts(call).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_mark_reaches_no_sibling_and_no_later_call() {
    mark_applied();
    let (marked, sibling) =
        tokio::join!(count_attempts(async || mark_applied()), count_attempts(async || ()));
    assert_eq!((marked, sibling, count_attempts(async || ()).await), (1, 3, 3));
}

#[test]
fn no_classifier_overrides_a_mark() {
    let charge = |reply: Reply| {
        mark_applied();
        reply
    };
    let harness = Harness::new();
    harness.run_blocking(|| {
        assert_eq!(retry_block!(when = |_| true, { charge(Err(Busy)) }), Err(Busy));
        assert_eq!(retry_block!(when_ok = |_| true, { charge(Ok(0)) }), Ok(0));
        assert_eq!(retry_block!(idempotent, { charge(Err(Invalid)) }), Err(Invalid));
    });
    assert_eq!(
        harness.stops(),
        [StopReason::Uncertain, StopReason::Uncertain, StopReason::Permanent]
    );
}

#[test]
fn a_mark_in_a_later_attempt_ends_the_call_there() {
    let service = Service::failing_with(Busy);
    let reply = retry_block!(max = 9, base_ms = 0, {
        if service.get_request_count() == 2 {
            mark_applied();
        }
        service.send_request_blocking()
    });
    assert_eq!((reply, service.get_request_count()), (Err(Busy), 3));
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_whose_when_declines_a_lost_reply_is_an_effect() {
    for (fault, expected) in [(Lost, 1), (Invalid, 3)] {
        let call = async || retry_block!(when = |error| *error == Busy, { Reply::Err(fault) });
        assert_eq!(count_attempts(call).await, expected);
    }
}

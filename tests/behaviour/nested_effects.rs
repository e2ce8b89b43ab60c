//! Which nested calls, requests and tasks are effects for the call around them.

use std::future::pending;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};

use retry_core::request::{RequestGuard, RequestId, RequestOutcome};
use retry_core::testing::Harness;
use retry_core::{
    Outcome, StopReason, mark_applied, observe_blocking, propagate_context,
    propagate_context_blocking, retry_block, time_left, with_deadline,
};
use tokio::time::{sleep, timeout};

use crate::support::*;

/// Whether a call that runs `step` and then fails transiently refuses to retry.
async fn is_effect(step: impl Future) -> bool {
    let harness = Harness::new().keep_waits();
    let mut step = std::pin::pin!(step);
    let call = retry_block!(max = 1, keep(step), async {
        step.as_mut().await;
        sleep(ms(1)).await;
        Reply::Err(Busy)
    });
    harness.run(call).await.unwrap_err();
    harness.stops().pop() == Some(StopReason::Uncertain)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Body {
    Opaque,
    Read,
    Put,
    Post,
    ReadThenPost,
    MarkApplied,
}

impl Body {
    /// Starts the body's last request, if it has one.
    fn start_request(self) -> Option<RequestGuard> {
        match self {
            Self::Opaque => None,
            Self::Read => Some(RequestGuard::start_read()),
            Self::Put => Some(RequestGuard::start_repeatable_write()),
            Self::Post => Some(RequestGuard::start_write("POST")),
            Self::ReadThenPost => {
                RequestGuard::start_read().finish(RequestOutcome::Applied);
                Self::Post.start_request()
            }
            Self::MarkApplied => {
                mark_applied();
                None
            }
        }
    }

    async fn run(self) -> Reply {
        let guard = self.start_request();
        sleep(ms(10)).await;
        if let Some(guard) = guard {
            guard.finish(RequestOutcome::Applied);
        }
        Ok(0)
    }
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_is_an_effect_according_to_its_requests_and_its_end() {
    // For a plain call that succeeds or is dropped, then an idempotent one.
    let table = [
        (Body::Opaque, [true, true, false, false]),
        (Body::Read, [false; 4]),
        (Body::Put, [false; 4]),
        (Body::Post, [true, true, false, true]),
        (Body::ReadThenPost, [true, true, false, true]),
        (Body::MarkApplied, [true; 4]),
    ];
    for (body, expected) in table {
        let mut actual = Vec::new();
        for (is_idempotent, timeout_ms) in [(false, 20), (false, 5), (true, 20), (true, 5)] {
            let call = retry_block!(idempotent = is_idempotent, async { body.run().await });
            actual.push(is_effect(async { timeout(ms(timeout_ms), call).await }).await);
        }
        assert_eq!(actual, expected, "{body:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_call_absorbs_only_its_own_requests() {
    let absorb = || retry_block!(idempotent, async { Body::Post.run().await });
    assert!(!is_effect(async { tokio::join!(absorb(), absorb()) }).await);
    assert!(is_effect(async { tokio::join!(Body::Post.run(), absorb()) }).await);
    assert!(is_effect(async { tokio::join!(absorb(), Body::Post.run()) }).await);
    assert!(!is_effect(retry_block!(async { absorb().await })).await);
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_call_absorbs_a_request_that_timed_out_only_if_it_then_succeeds() {
    for (max, expected) in [(1, true), (2, false)] {
        let call = retry_block!(max = max, idempotent, timeout_ms = 5, attempt = attempt, async {
            if attempt.number() == 1 { Body::Post.run().await } else { Ok(0) }
        });
        assert_eq!(is_effect(call).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_blocking_call_that_panics_is_an_effect() {
    let charge = || retry_block!({ panic::resume_unwind(Box::new(())) as Reply });
    assert!(is_effect(async { panic::catch_unwind(AssertUnwindSafe(charge)).unwrap_err() }).await);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_dropped_during_an_attempt_has_an_event() {
    let harness = Harness::new();
    timeout(ms(5), harness.run(retry_block!(async { pending::<Reply>().await })))
        .await
        .unwrap_err();
    let [event] = harness.events()[..] else { panic!("{:?}", harness.events()) };
    assert_eq!((event.outcome, event.attempt, event.is_first()), (Outcome::Dropped, 1, true));
}

#[tokio::test(start_paused = true)]
async fn a_spawned_task_reports_its_effects() {
    for (body, expected) in [(Body::Read, false), (Body::Post, true), (Body::MarkApplied, true)] {
        let spawn = async || tokio::spawn(propagate_context(body.run())).await.unwrap();
        assert_eq!(is_effect(spawn()).await, expected, "{body:?}");
        let grandchild = async {
            tokio::spawn(propagate_context(async move {
                tokio::spawn(propagate_context(body.run())).await
            }))
            .await
        };
        assert_eq!(is_effect(grandchild).await, expected, "{body:?}");
        let absorbing_call = retry_block!(idempotent, async { spawn().await });
        assert_eq!(is_effect(absorbing_call).await, body == Body::MarkApplied, "{body:?}");
    }
    let thread = async { std::thread::spawn(propagate_context_blocking(mark_applied)).join() };
    assert!(is_effect(thread).await);
}

#[tokio::test(start_paused = true)]
async fn one_effect_among_many_tasks_counts() {
    for marked_index in [0, 1500, 2999, 3000] {
        let spawn_all = async {
            for index in 0..3000 {
                let task = async move { (index == marked_index).then(mark_applied) };
                tokio::spawn(propagate_context(task)).await.unwrap();
            }
        };
        assert_eq!(is_effect(spawn_all).await, marked_index < 3000);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_is_still_running_or_sent_a_keyed_write_is_an_effect() {
    assert!(is_effect(async { drop(tokio::spawn(propagate_context(Body::Read.run()))) }).await);
    let send_keyed_write = || async {
        let guard = RequestGuard::start_keyed_write(RequestId::new("shop", "/", &[]), b"key");
        guard.unwrap().finish(RequestOutcome::Applied);
    };
    assert!(!is_effect(send_keyed_write()).await);
    assert!(is_effect(async { tokio::spawn(propagate_context(send_keyed_write())).await }).await);
}

#[tokio::test(start_paused = true)]
async fn a_spawned_task_keeps_the_deadline_and_the_harness() {
    let harness = Harness::new();
    let task = async {
        retry_block!(base_ms = 100, jitter = none, async { Reply::Err(Busy) }).await.unwrap_err();
        time_left()
    };
    let start = tokio::time::Instant::now();
    let parent = with_deadline(ms(250), async { tokio::spawn(propagate_context(task)).await });
    assert_eq!(harness.run(parent).await.unwrap(), Some(ms(150)));
    assert_eq!((harness.stops(), start.elapsed()), (vec![StopReason::Deadline], ms(0)));
}

#[test]
fn a_blocking_observer_sees_only_the_calls_inside_it() {
    let outcomes = Arc::new(Mutex::new(Vec::new()));
    let (call, recorded) = (|| retry_block!({ Reply::Ok(0) }), Arc::clone(&outcomes));
    observe_blocking(move |event| recorded.lock().unwrap().push(event.outcome), call).unwrap();
    call().unwrap();
    assert_eq!(*outcomes.lock().unwrap(), [Outcome::Succeeded]);
}

#[test]
fn a_generated_key_is_reused_only_for_the_same_write() {
    let mut keys = Vec::new();
    let payloads: [&[&str]; 2] = [&["a", "a", "at 1700000000"], &["a", "a", "at 1700000001", "b"]];
    let call = || {
        retry_block!(max = 2, attempt = attempt, keep(keys), {
            for payload in payloads[attempt.number() as usize - 1] {
                let id = RequestId::new("table", "Transact", &[payload.as_bytes()]);
                keys.push(RequestGuard::start_write_with_generated_key(id).unwrap().1);
            }
            Reply::Err(Busy)
        })
    };
    Harness::new().run_blocking(call).unwrap_err();
    let first_indices: Vec<_> =
        keys.iter().filter_map(|key| keys.iter().position(|other| other == key)).collect();
    assert_eq!(first_indices, [0, 1, 2, 0, 1, 2, 6]);
}

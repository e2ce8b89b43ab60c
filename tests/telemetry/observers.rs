use std::panic::catch_unwind;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use retry_core::{Class, Event, Outcome, StopReason, observe, observe_all};

use crate::logs::subscribe;
use crate::{ApiError, DENIED, UNAVAILABLE, blocking, fetch};

fn make_observer() -> (impl Fn(&Event) + Send + Sync, Receiver<Event>) {
    subscribe();
    let (sender, events) = channel();
    (move |event: &Event| sender.send(*event).unwrap(), events)
}

fn collect_outcomes(events: &Receiver<Event>) -> Vec<Outcome> {
    events.try_iter().map(|event| event.outcome).collect()
}

#[tokio::test(start_paused = true)]
async fn an_observer_sees_every_attempt() {
    let (observer, events) = make_observer();
    observe(observer, async {
        fetch(&[]).await.unwrap();
        fetch(&[ApiError::SlowDown, DENIED]).await.unwrap_err();
    })
    .await;
    let (zero, hint) = (Duration::ZERO, Duration::from_millis(500));
    let seen = events.try_iter().map(|event| {
        let verdict = event.verdict.map(|verdict| (verdict.class, verdict.retry_after));
        (event.operation, event.attempt, event.elapsed, verdict, event.outcome)
    });
    let gave_up = Outcome::GaveUp { reason: StopReason::Permanent };
    assert_eq!(
        seen.collect::<Vec<_>>(),
        [
            ("fetch", 1, zero, None, Outcome::Succeeded),
            (
                "fetch",
                1,
                zero,
                Some((Class::RateLimited, Some(hint))),
                Outcome::Retrying { wait: hint }
            ),
            ("fetch", 2, hint, Some((Class::Permanent, None)), gave_up),
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn observers_nest_and_miss_siblings_and_later_calls() {
    let ((outer, outer_events), (inner, inner_events)) = (make_observer(), make_observer());
    observe(outer, async {
        let (observed, sibling) = tokio::join!(observe(inner, fetch(&[UNAVAILABLE])), fetch(&[]));
        observed.and(sibling).unwrap();
    })
    .await;
    fetch(&[]).await.unwrap();
    assert_eq!(
        (collect_outcomes(&outer_events).len(), collect_outcomes(&inner_events).len()),
        (3, 2)
    );
}

#[test]
fn a_global_observer_sees_blocking_calls_on_other_threads() {
    let (observer, events) = make_observer();
    let name = "seen by the global observer";
    // The other tests' events come here too.
    observe_all(move |event| {
        if std::thread::current().name() == Some(name) {
            observer(event);
        }
    });
    let thread = std::thread::Builder::new().name(name.into());
    thread.spawn(|| blocking(0).and(blocking(1))).unwrap().join().unwrap().unwrap();
    let retrying = Outcome::Retrying { wait: Duration::ZERO };
    assert_eq!(collect_outcomes(&events), [Outcome::Succeeded, retrying, Outcome::Succeeded]);
}

#[tokio::test]
async fn an_observer_may_call_a_retrying_function() {
    let (observer, events) = make_observer();
    let shipping = move |event: &Event| {
        blocking(1).unwrap();
        observer(event);
    };
    observe(shipping, async { fetch(&[]).await.and(fetch(&[]).await) }).await.unwrap();
    assert_eq!(collect_outcomes(&events), [Outcome::Succeeded; 2]);
}

#[test]
fn an_observer_that_panics_does_not_silence_later_ones() {
    let (observer, events) = make_observer();
    catch_unwind(|| smol::block_on(observe(|_| panic!("broken"), fetch(&[])))).unwrap_err();
    smol::block_on(observe(observer, fetch(&[]))).unwrap();
    assert_eq!(collect_outcomes(&events), [Outcome::Succeeded]);
}

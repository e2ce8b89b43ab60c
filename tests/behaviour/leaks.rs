//! A call that is dropped or panics leaves nothing behind: no probe slot, deadline or nesting mark.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;

use retry_core::testing::Harness;
use retry_core::{
    Breaker, BreakerState, mark_applied, observe, retry, retry_block, time_left, with_deadline,
    with_deadline_blocking,
};
use smol::future::yield_now;

use crate::breaker::make_half_open;
use crate::support::*;

/// Records each callback that a call runs, and panics in the one whose number is `panic_at`.
struct PanicInjector {
    callback_names: RefCell<Vec<&'static str>>,
    panic_at: Option<usize>,
}

impl PanicInjector {
    fn enter_callback(&self, name: &'static str) -> bool {
        self.callback_names.borrow_mut().push(name);
        if Some(self.callback_names.borrow().len()) == self.panic_at {
            std::panic::resume_unwind(Box::new(name));
        }
        true
    }

    async fn enter_callback_and_yield(&self, name: &'static str) {
        self.enter_callback(name);
        yield_now().await;
    }
}

/// Every attempt is a probe: two that are not ready, then one that fails permanently.
#[retry(
    idempotent,
    breaker = breaker,
    timeout_ms = 60_000,
    cancel = poll_fn(|_| if injector.enter_callback("cancel") { Poll::Pending } else { Poll::Ready(()) }),
    sleep = |wait| {
        injector.enter_callback("sleep");
        async move { if wait < ms(1000) { yield_now().await } else { pending().await } }
    },
    throttle = off,
    attempt = attempt,
    when = |_| !injector.enter_callback("when"),
    when_ok = |_| injector.enter_callback("when_ok"),
    on_retry = |_| injector.enter_callback_and_yield("on_retry").await,
    on_give_up = |_| injector.enter_callback_and_yield("on_give_up").await
)]
async fn call_with_every_option(injector: &PanicInjector, breaker: &Breaker) -> Reply {
    mark_applied();
    injector.enter_callback_and_yield("body").await;
    let exhausted =
        Harness::new().run(call_with_three_attempts(&Service::failing_with(Busy))).await;
    injector.enter_callback_and_yield("body").await;
    if attempt.number() < 3 { Ok(0) } else { exhausted }
}

#[retry(
    idempotent,
    breaker = breaker,
    sleep = |_| { injector.enter_callback("sleep"); },
    throttle = off,
    attempt = attempt,
    when = |_| !injector.enter_callback("when"),
    when_ok = |_| injector.enter_callback("when_ok"),
    on_retry = |_| injector.enter_callback("on_retry"),
    on_give_up = |_| injector.enter_callback("on_give_up")
)]
fn call_blocking_with_every_option(injector: &PanicInjector, breaker: &Breaker) -> Reply {
    mark_applied();
    let exhausted = Harness::new()
        .run_blocking(|| call_blocking_with_three_attempts(&Service::failing_with(Busy)));
    injector.enter_callback("body");
    if attempt.number() < 3 { Ok(0) } else { exhausted }
}

/// Polls `call_with_every_option` under a deadline at most `polls` times, and says whether it finished.
fn poll_call(injector: &PanicInjector, breaker: &Breaker, polls: usize) -> bool {
    let mut call = pin!(with_deadline(ms(60_000), call_with_every_option(injector, breaker)));
    (0..polls).any(|_| poll_once(call.as_mut()).is_ready())
}

async fn assert_clean(breaker: &Breaker) {
    assert_eq!(breaker.state(), BreakerState::HalfOpen);
    // A leaked slot would leave it one probe short of closing.
    while breaker.state() != BreakerState::Closed {
        breaker.admit().expect("a probe slot leaked").record(&Reply::Ok(0));
    }
    assert_eq!(time_left(), None);

    let service = Service::failing_with(Busy);
    retry_block!(throttle = off, async { call_with_three_attempts(&service).await })
        .await
        .unwrap_err();
    assert!(service.get_elapsed_ms() >= 300, "a harness leaked");
    Harness::new().run_blocking(|| call_blocking_with_three_attempts(&service)).unwrap_err();
    assert_eq!(service.get_request_count(), 5 + 3, "a mark leaked");
}

#[tokio::test(start_paused = true)]
async fn a_call_may_be_dropped_at_any_await_point() {
    let mut last_stations = BTreeSet::new();
    for polls in 0..100 {
        let breaker = make_half_open(Breaker::builder().probes(4)).await;
        let injector = PanicInjector { callback_names: RefCell::default(), panic_at: None };
        let finished = poll_call(&injector, &breaker, polls);
        assert_clean(&breaker).await;
        last_stations.extend(injector.callback_names.take().pop());
        if finished {
            assert_eq!(last_stations, ["body", "on_give_up", "on_retry", "sleep"].into());
            return;
        }
    }
    panic!("the call never finished");
}

/// Panics at each station in turn, and returns their names.
async fn panic_everywhere(run: fn(&PanicInjector, &Breaker)) -> BTreeSet<&'static str> {
    let mut stations = BTreeSet::new();
    for turn in 1.. {
        let breaker = make_half_open(Breaker::builder().probes(4)).await;
        let injector = PanicInjector { callback_names: RefCell::default(), panic_at: Some(turn) };
        let Err(panic) = catch_unwind(AssertUnwindSafe(|| run(&injector, &breaker))) else { break };
        assert_eq!(injector.callback_names.borrow().len(), turn, "the call went on after a panic");
        assert_clean(&breaker).await;
        stations.insert(*panic.downcast().unwrap());
    }
    stations
}

#[tokio::test(start_paused = true)]
async fn async_code_may_panic_anywhere() {
    let stations =
        panic_everywhere(|injector, breaker| assert!(poll_call(injector, breaker, 100))).await;
    let expected = ["body", "cancel", "on_give_up", "on_retry", "sleep", "when", "when_ok"];
    assert_eq!(stations, expected.into());
}

#[tokio::test(start_paused = true)]
async fn blocking_code_may_panic_anywhere() {
    let stations = panic_everywhere(|injector, breaker| {
        with_deadline_blocking(ms(60_000), || call_blocking_with_every_option(injector, breaker))
            .unwrap_err();
    });
    let expected = ["body", "on_give_up", "on_retry", "sleep", "when", "when_ok"];
    assert_eq!(stations.await, expected.into());
}

#[tokio::test(start_paused = true)]
async fn an_observer_or_a_listener_may_panic() {
    let injector = PanicInjector { callback_names: RefCell::default(), panic_at: None };
    let breaker = make_half_open(Breaker::builder().probes(4)).await;
    let mut call =
        pin!(observe(|_| panic!("observer"), call_with_every_option(&injector, &breaker)));
    let run = || (0..100).any(|_| poll_once(call.as_mut()).is_ready());
    assert!(catch_unwind(AssertUnwindSafe(run)).is_err());
    assert_clean(&breaker).await;

    let breaker = make_half_open(Breaker::builder()).await;
    breaker.on_change(|state| assert_ne!(state, BreakerState::HalfOpen));
    assert!(catch_unwind(AssertUnwindSafe(|| breaker.admit().is_ok())).is_err());
    assert_clean(&breaker).await;
}

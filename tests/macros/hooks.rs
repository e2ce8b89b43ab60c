//! Options that are code: they see `self` and the arguments, and leave them usable.

use std::cell::RefCell;
use std::time::Duration;

use retry_core::{Policy, StopReason, Throttle, policy, retry};
use tokio_util::sync::CancellationToken;

use crate::support::{Fault, Flaky, R, Unique, assert_recovers, run, run_blocking, run_send};

#[derive(Default)]
struct Client {
    token: u8,
    policy: Policy,
    throttle: Throttle,
    shutdown: CancellationToken,
    log: Vec<String>,
}

impl Client {
    async fn refresh(&mut self) {
        tokio::task::yield_now().await;
        self.token += 1;
    }

    #[retry(
        policy = self.policy,
        throttle = self.throttle,
        cancel = self.shutdown.cancelled(),
        when = |_| self.token < 9,
        on_retry = |error, attempt, wait| {
            self.log.push(format!("{key} {error} {attempt} {wait:?}"));
            self.refresh().await;
        },
        on_give_up = |error, attempt, reason| self.log.push(format!("{error} {attempt} {reason}")),
    )]
    async fn get(&mut self, flaky: &Flaky, key: &str) -> R {
        flaky.send(self.token).await
    }
}

#[test]
fn options_use_self_and_the_arguments() {
    let mut client = Client { policy: policy!(max = 2, jitter = none), ..Client::default() };
    let flaky = Flaky::new(9);
    assert_eq!(run_send(client.get(&flaky, "key")), Err(Fault::Busy));
    assert_eq!(flaky.sent(), ["0", "1"]);
    assert_eq!(client.log, ["key busy 1 200ms", "busy 2 attempts"]);
}

#[test]
fn what_a_hook_does_to_an_argument_reaches_the_next_attempt() {
    #[retry(on_retry = || { token.push('b'); size /= 2; })]
    fn send(flaky: &Flaky, mut token: String, mut size: u8) -> R {
        flaky.send_blocking((token, size))
    }
    let flaky = Flaky::once();
    run_blocking(|| send(&flaky, "a".into(), 8)).unwrap();
    assert_eq!(flaky.sent(), [r#"("a", 8)"#, r#"("ab", 4)"#]);
}

#[test]
fn giving_up_can_move_an_argument() {
    #[retry(on_give_up = || queue.push(job))]
    async fn send(flaky: &Flaky, job: Unique, queue: &mut Vec<Unique>) -> R {
        flaky.send(&job).await
    }
    let mut queue = Vec::new();
    assert_recovers((), |flaky| run_send(send(flaky, Unique(1), &mut queue)));
    assert_eq!(run_send(send(&Flaky::new(9), Unique(2), &mut queue)), Err(Fault::Busy));
    assert_eq!(queue, [Unique(2)]);
}

#[test]
fn an_error_in_a_hook_ends_the_call() {
    #[retry(on_retry = || async { Err(Fault::Invalid)? })]
    async fn send(flaky: &Flaky) -> R {
        flaky.call()
    }
    assert_eq!(run(send(&Flaky::once())), Err(Fault::Invalid));
}

#[test]
fn functions_can_be_arguments() {
    #[retry(max = 2, jitter = none, when = is_worth, sleep = sleep, on_give_up = report)]
    fn send(
        flaky: &Flaky,
        is_worth: impl Fn(&Fault) -> bool,
        mut sleep: impl FnMut(Duration),
        report: impl Fn(&Fault, u32, StopReason),
    ) -> R {
        flaky.call()
    }
    let (mut waits, stops) = (Vec::new(), RefCell::new(Vec::new()));
    let report = |_: &Fault, attempt, reason| stops.borrow_mut().push((attempt, reason));
    assert_eq!(send(&Flaky::new(9), |_| true, |wait| waits.push(wait), report), Err(Fault::Busy));
    assert_eq!(waits, [Duration::from_millis(200)]);
    assert_eq!(stops.take(), [(2, StopReason::Attempts)]);
}

#[tokio::test(start_paused = true)]
async fn a_throttle_and_a_breaker_may_be_looked_up_in_mut_self() {
    struct Hosts {
        throttles: Vec<retry_core::Throttle>,
        breakers: Vec<retry_core::Breaker>,
        requests: u32,
    }

    impl Hosts {
        #[retry(throttle = self.throttles[host], breaker = self.breakers[host])]
        async fn connect(&mut self, host: usize) -> std::io::Result<()> {
            self.requests += 1;
            tokio::task::yield_now().await;
            Err(std::io::ErrorKind::ConnectionRefused.into())
        }
    }

    let breakers = vec![retry_core::breaker!(min_calls = 2)];
    let mut hosts = Hosts { throttles: vec![retry_core::Throttle::new()], breakers, requests: 0 };
    hosts.connect(0).await.unwrap_err();
    assert_eq!((hosts.requests, hosts.breakers[0].state()), (2, retry_core::BreakerState::Open));
}

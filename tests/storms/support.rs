//! A retrying function under either kind of throttle, and ways to observe the throttle.

use std::time::Duration;

use futures_util::future::join_all;
use retry_core::{Class, Throttle, retry};
use tokio::time::sleep;

pub const ALWAYS: u32 = u32::MAX;

pub async fn sleep_ms(ms: u64) {
    sleep(Duration::from_millis(ms)).await;
}

pub fn run_on_paused_clock<T>(future: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap().block_on(future)
}

/// One call's limits, and how its attempts end.
#[derive(Clone, Copy, Debug)]
pub struct Script {
    pub max_attempts: u32,
    pub budget_ms: u64,
    pub failure_count: u32,
    pub first_class: Class,
    /// The class of the later failures.
    pub class: Class,
    pub latency_ms: u64,
}

impl Script {
    pub const SUCCESS: Self = Self::from_failure_count(0);
    pub const FUTILE: Self = Self::from_failure_count(ALWAYS);

    pub const fn from_failure_count(failure_count: u32) -> Self {
        Self {
            max_attempts: 3,
            budget_ms: 4000,
            failure_count,
            first_class: Class::Transient,
            class: Class::Transient,
            latency_ms: 0,
        }
    }

    async fn run_attempt(self, attempt_count: &mut u32) -> Result<(), Class> {
        *attempt_count += 1;
        if self.latency_ms > 0 {
            sleep_ms(self.latency_ms).await;
        }
        match *attempt_count {
            number if number > self.failure_count => Ok(()),
            1 => Err(self.first_class),
            _ => Err(self.class),
        }
    }
}

#[derive(Debug)]
pub enum Subject {
    Default,
    Shared(Throttle),
    Off,
}

impl Subject {
    /// Runs `test` for each kind of throttle, on a paused clock.
    pub fn test_each(test: impl AsyncFn(&Self) + Copy) {
        for subject in [Self::Default, Self::Shared(Throttle::new())] {
            println!("{subject:?}");
            run_on_paused_clock(test(&subject));
        }
    }

    /// Makes a call that waits 100 ms and then 200 ms, and returns its attempt count.
    pub async fn call(&self, script: Script) -> u32 {
        #[retry(max = script.max_attempts, budget_ms = script.budget_ms, base_ms = 100, jitter = none)]
        async fn call_default(script: Script, attempt_count: &mut u32) -> Result<(), Class> {
            script.run_attempt(attempt_count).await
        }

        #[retry(max = script.max_attempts, budget_ms = script.budget_ms, base_ms = 100, jitter = none, throttle = off)]
        async fn call_unthrottled(script: Script, attempt_count: &mut u32) -> Result<(), Class> {
            script.run_attempt(attempt_count).await
        }

        #[retry(max = script.max_attempts, budget_ms = script.budget_ms, base_ms = 100, jitter = none, throttle = throttle)]
        async fn call_shared(
            throttle: &Throttle,
            script: Script,
            attempt_count: &mut u32,
        ) -> Result<(), Class> {
            script.run_attempt(attempt_count).await
        }

        let mut attempt_count = 0;
        let result = match self {
            Self::Default => call_default(script, &mut attempt_count).await,
            Self::Off => call_unthrottled(script, &mut attempt_count).await,
            Self::Shared(throttle) => call_shared(throttle, script, &mut attempt_count).await,
        };
        assert_eq!(result.is_ok(), attempt_count > script.failure_count);
        attempt_count
    }

    /// Returns the attempt count of each of `call_count` simultaneous calls.
    pub async fn call_concurrently(&self, call_count: usize, script: Script) -> Vec<u32> {
        join_all((0..call_count).map(|_| self.call(script))).await
    }

    /// The same for calls that start `interval_ms` apart.
    pub async fn call_periodically(
        &self,
        call_count: u64,
        interval_ms: u64,
        script: Script,
    ) -> Vec<u32> {
        let call_at = async |index| {
            sleep_ms(index * interval_ms).await;
            self.call(script).await
        };
        join_all((0..call_count).map(call_at)).await
    }

    /// Whether any of 25 calls, more than there are tokens, is refused its retry. The successes
    /// of the others change the score.
    pub async fn is_engaged(&self) -> bool {
        self.call_concurrently(25, Script::from_failure_count(1)).await.contains(&1)
    }
}

//! What holds for any policy and any run of errors, on seeded random cases.

use std::time::Duration;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use retry_core::testing::Harness;
use retry_core::{Class, Jitter, Outcome, StopReason, Verdict, retry, with_deadline_blocking};

use crate::support::ms;

#[derive(Debug)]
struct Case {
    max: u32,
    base: u64,
    factor: f64,
    cap: u64,
    jitter: Jitter,
    budget: u64,
    deadline: u64,
    idempotent: bool,
    errors: Vec<Verdict>,
}

impl Case {
    fn random(rng: &mut SmallRng, millis: fn(&mut SmallRng) -> u64) -> Self {
        use Class::{Permanent, RateLimited, Transient, Uncertain};
        use Jitter::{Decorrelated, Full, None, Spread};

        let error = |rng: &mut SmallRng| {
            let classes = [Permanent, Uncertain, RateLimited];
            let class =
                if rng.random_bool(0.2) { *classes.choose(rng).unwrap() } else { Transient };
            let hint = ms(millis(rng)) + Duration::from_nanos(rng.random_range(0..1_000_000));
            Verdict::new(class).with_retry_after(rng.random_bool(0.2).then_some(hint))
        };
        let factors = [1.0, 1.1, 2.0, 10.0, 0.0, -1.0, f64::MAX, f64::INFINITY, f64::NAN];
        Self {
            max: rng.random_range(0..=12),
            base: millis(rng),
            factor: *factors.choose(rng).unwrap(),
            cap: millis(rng),
            jitter: *[Spread, Full, Decorrelated, None].choose(rng).unwrap(),
            budget: millis(rng).saturating_mul(8),
            deadline: millis(rng).saturating_mul(8),
            idempotent: rng.random(),
            errors: (0..12).map(|_| error(rng)).collect(),
        }
    }

    #[retry(
        max = self.max,
        base_ms = self.base,
        factor = self.factor,
        max_delay_ms = self.cap,
        jitter = self.jitter,
        budget_ms = self.budget,
        idempotent = self.idempotent,
        attempt = attempt,
        throttle = off
    )]
    fn call(&self) -> Result<(), Verdict> {
        Err(self.errors[attempt.number() as usize - 1])
    }

    /// Returns why the call stopped.
    fn check(&self, seed: u64) -> StopReason {
        let harness = Harness::new().seed(seed);
        let result =
            harness.run_blocking(|| with_deadline_blocking(ms(self.deadline), || self.call()));
        let events = harness.events();
        assert!(events.len() <= self.max.max(1) as usize, "{self:?}");
        assert_eq!(result, Err(self.errors[events.len() - 1]), "{self:?}");

        let mut waited = Duration::ZERO;
        for (event, error) in events.iter().zip(&self.errors) {
            let Outcome::Retrying { wait } = event.outcome else { continue };
            waited += wait;
            assert_ne!(error.class, Class::Permanent, "{self:?}");
            assert!(error.class != Class::Uncertain || self.idempotent, "{self:?}");
            assert!(wait <= ms(self.cap), "{self:?}");
            assert!(wait >= error.retry_after.unwrap_or_default(), "{self:?}");
            assert!(!wait.is_zero() || self.base == 0 || self.cap == 0, "{self:?}");
            assert!(waited < ms(self.budget) || self.budget == u64::MAX, "{self:?}");
            assert!(waited < ms(self.deadline), "{self:?}");
        }
        assert_eq!(harness.stops().len(), 1, "{self:?}");
        harness.stops()[0]
    }
}

fn check_cases(millis: fn(&mut SmallRng) -> u64) {
    use StopReason::{Attempts, Budget, Deadline, HintTooLong, Permanent, Uncertain};

    let check = |seed| Case::random(&mut SmallRng::seed_from_u64(seed), millis).check(seed);
    let reasons: std::collections::BTreeSet<_> = (0..10_000).map(check).collect();
    let expected = [Permanent, Uncertain, Attempts, HintTooLong, Budget, Deadline];
    assert_eq!(reasons, expected.into(), "the cases should reach every decision");
}

#[tokio::test(start_paused = true)]
async fn every_limit_holds_for_everyday_values() {
    check_cases(|rng| rng.random_range(0..50));
}

#[tokio::test(start_paused = true)]
async fn every_limit_holds_for_values_of_any_size() {
    check_cases(|rng| rng.random::<u64>() >> rng.random_range(0..64));
}

#[tokio::test(start_paused = true)]
async fn every_limit_holds_for_extreme_values() {
    check_cases(|rng| *[0, 1, 2, 1 << 53, u64::MAX / 2, u64::MAX].choose(rng).unwrap());
}

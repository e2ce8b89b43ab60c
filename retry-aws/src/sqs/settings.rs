//! The settings of a consumer that do not depend on its store or its handler's error.

use std::time::Duration;

use retry_core::{Policy, policy};

use super::queue::Queue;

const DEFAULT_POLICY: Policy = policy!(base_ms = 5_000, factor = 3, max_delay_ms = 900_000);

#[derive(Debug)]
pub(super) struct Settings {
    pub(super) queue: Queue,
    pub(super) policy: Policy,
    pub(super) concurrency: usize,
    pub(super) min_time: Duration,
    pub(super) reports_failures: bool,
}

impl Settings {
    pub(super) fn new(queue: Queue) -> Self {
        Self {
            queue,
            policy: remove_limits(DEFAULT_POLICY),
            concurrency: 10,
            min_time: Duration::ZERO,
            reports_failures: false,
        }
    }
}

/// `policy` without the limits that the queue's `maxReceiveCount` replaces.
pub(super) fn remove_limits(policy: Policy) -> Policy {
    policy.to_builder().max(u32::MAX).budget_ms(u64::MAX).build().unwrap_or(policy)
}

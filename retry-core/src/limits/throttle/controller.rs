//! The throttle's rules, without a clock or a lock. Times are in seconds.
//!
//! A token bucket charges for every retry, and so refuses ones that would have succeeded. The
//! score here rises only for futile calls: those whose retries failed too.

use super::feedback::ConcurrencyLimit;

// With these weights, random failures raise the score above a failure ratio of 63%.
const FUTILE_CALL_PENALTY: i64 = 6;
const FIRST_ATTEMPT_CREDIT: i64 = 3;
const RETRY_CREDIT: i64 = 1;
/// For a futile call that is rate limited while others succeed: its retries only displace them.
const RATE_LIMITED_PENALTY: i64 = 6 * FUTILE_CALL_PENALTY;
/// For each failed attempt while engaged, so that the score falls once 40% of attempts succeed.
const ENGAGED_FAILURE_PENALTY: i64 = 2;
const ENGAGE_SCORE: i64 = 20 * FUTILE_CALL_PENALTY;
const RELEASE_SCORE: i64 = ENGAGE_SCORE / 2;
/// This many consecutive successes end a cooldown. An overloaded server seldom gives them.
const RELEASE_STREAK: u32 = 64;

const MIN_COOLDOWN: f64 = 2.0;
const COOLDOWN_FACTOR: f64 = 4.0;
const MAX_COOLDOWN: f64 = 30.0;
/// The state is reset after this long without a failure.
const STATE_TTL: f64 = 30.0;
/// How long an overload and a `ConcurrencyLimit` are remembered.
const HISTORY_TTL: f64 = 60.0;

const TOKEN_INTERVAL: f64 = 1.0;
/// A slow caller's attempts may hang and then fail together, so tokens accumulate for this long.
const TOKEN_BURST_WINDOW: f64 = 20.0;

#[derive(Debug, Default)]
pub(super) struct Controller {
    /// The time of the latest failure.
    time: f64,
    score: i64,
    pub(super) is_engaged: bool,
    /// Calls that have failed and not ended.
    retry_concurrency: u32,
    /// Wraps around. Successes are counted only while `is_active`.
    pub(super) success_count: u32,
    success_streak: u32,
    sample: Sample,
    concurrency_limit: Option<ConcurrencyLimit>,
    cooldown: Option<Cooldown>,
    /// When the token bucket will be full.
    token_refill_time: f64,
}

/// The traffic since the score began to rise, or since it was last used as a baseline.
#[derive(Debug, Default)]
struct Sample {
    start_time: f64,
    call_count: u32,
    has_success: bool,
}

/// An overloaded server looks healthy once retries stop, so the score alone would release at once.
#[derive(Clone, Copy, Debug)]
struct Cooldown {
    end_time: f64,
    length: f64,
}

impl Controller {
    /// Whether a success would change the state.
    pub(super) fn is_active(&self) -> bool {
        self.is_engaged || self.score > self.get_min_score()
    }

    pub(super) fn record_success(&mut self, is_first_attempt: bool) {
        let credit = if is_first_attempt { FIRST_ATTEMPT_CREDIT } else { RETRY_CREDIT };
        self.score = (self.score - credit).max(self.get_min_score());
        self.success_count = self.success_count.wrapping_add(1);
        self.success_streak = self.success_streak.saturating_add(1);
        self.sample.has_success = true;
        if is_first_attempt {
            self.record_call();
        }
        let is_cooling_down = self.cooldown.is_some_and(|cooldown| self.time < cooldown.end_time);
        if self.is_engaged
            && self.score <= RELEASE_SCORE
            && (!is_cooling_down || self.success_streak >= RELEASE_STREAK)
        {
            self.is_engaged = false;
            self.restart_sample();
        }
    }

    pub(super) fn record_failure(&mut self, now: f64) {
        self.advance_time(now);
        self.success_streak = 0;
        if self.is_engaged {
            self.score = (self.score + ENGAGED_FAILURE_PENALTY).min(ENGAGE_SCORE);
        }
    }

    /// Registers a call whose first attempt failed, and returns whether it gets a token.
    pub(super) fn start_call(&mut self) -> bool {
        self.record_call();
        self.retry_concurrency += 1;
        // Tokens are taken before they are needed, so that a slow caller's calls in flight hold
        // theirs when the throttle engages.
        let refill_time = self.token_refill_time.max(self.time) + TOKEN_INTERVAL;
        let has_token = refill_time <= self.time + TOKEN_BURST_WINDOW;
        if has_token {
            self.token_refill_time = refill_time;
        }
        has_token
    }

    pub(super) fn end_call(&mut self) {
        self.retry_concurrency -= 1;
        self.score = self.score.max(self.get_min_score());
    }

    pub(super) fn record_futile_call(&mut self, is_rate_limited: bool) {
        if self.is_engaged {
            return;
        }
        if self.score <= 0 {
            self.restart_sample();
        }
        self.score += if is_rate_limited { RATE_LIMITED_PENALTY } else { FUTILE_CALL_PENALTY };
        if self.score >= ENGAGE_SCORE {
            (self.score, self.is_engaged) = (ENGAGE_SCORE, true);
            if self.sample.has_success {
                let extend = |last: Cooldown| (last.length * COOLDOWN_FACTOR).min(MAX_COOLDOWN);
                let length = self.cooldown.map_or(MIN_COOLDOWN, extend);
                self.cooldown = Some(Cooldown { end_time: self.time + length, length });
            }
        }
    }

    /// Whether a registered call without a token may retry.
    pub(super) fn admit_retry(&mut self) -> bool {
        if !self.is_engaged {
            return true;
        }
        if self.concurrency_limit.is_none() {
            let duration = self.time - self.sample.start_time;
            let call_rate =
                if duration > 0.0 { f64::from(self.sample.call_count) / duration } else { 0.0 };
            self.concurrency_limit =
                Some(ConcurrencyLimit::new(self.time, call_rate, self.retry_concurrency));
            self.restart_sample();
        }
        let other_count = self.retry_concurrency - 1;
        self.concurrency_limit.as_mut().is_some_and(|limit| limit.admit_retry(other_count))
    }

    /// Successes offset the calls that are still retrying, since in a batch they all end before
    /// the first futile call does. That delays engaging, so it stops after an overload.
    fn get_min_score(&self) -> i64 {
        if self.cooldown.is_some() {
            return 0;
        }
        -FUTILE_CALL_PENALTY * i64::from(self.retry_concurrency)
    }

    fn record_call(&mut self) {
        self.sample.call_count = self.sample.call_count.saturating_add(1);
        if let (true, Some(limit)) = (self.is_engaged, &mut self.concurrency_limit) {
            limit.record_call();
        }
    }

    fn restart_sample(&mut self) {
        self.sample = Sample { start_time: self.time, ..Sample::default() };
    }

    fn advance_time(&mut self, now: f64) {
        let elapsed = now - self.time;
        // Threads take the lock out of order, so only a long step back means another clock.
        if elapsed.abs() >= STATE_TTL {
            let Self { retry_concurrency, success_count, .. } = *self;
            *self = Self { retry_concurrency, success_count, ..Self::default() };
            (self.time, self.token_refill_time) = (now, now);
        } else if elapsed > 0.0 {
            self.time = now;
            self.cooldown.take_if(|cooldown| now - cooldown.end_time >= HISTORY_TTL);
            self.concurrency_limit.take_if(|limit| now - limit.creation_time >= HISTORY_TTL);
            if let Some(limit) = &mut self.concurrency_limit {
                limit.advance_time(elapsed);
            }
        }
    }
}

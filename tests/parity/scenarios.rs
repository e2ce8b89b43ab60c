//! The table.

use retry_core::StopReason::{
    self, Attempts, BreakerOpen, Budget, Deadline, HintTooLong, Permanent, Uncertain,
};
use retry_core::{Policy, policy};

use crate::service::Failure::{
    Busy, BusyAfterRequest, BusyAfterWrite, Invalid, Lost, LostRepeatable, NoReply, SlowDown,
};
use crate::service::Reply;

#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    pub replies: &'static [Reply],
    pub policy: Policy,
    pub is_idempotent: bool,
    /// What `when` returns for every error, if it is set.
    pub when: Option<bool>,
    pub deadline_ms: Option<u64>,
    /// How many attempts the breaker needs to see before it opens.
    pub breaker_min_calls: u32,
}

/// The waits in milliseconds, the stop reason, and whether the call is an effect.
pub type Expected = (&'static [u128], Option<StopReason>, bool);

const OK: Reply = Ok(true);

pub fn list_scenarios() -> Vec<(Scenario, Expected)> {
    let plain = |replies| Scenario {
        replies,
        policy: policy!(base_ms = 100, jitter = none),
        is_idempotent: false,
        when: None,
        deadline_ms: None,
        breaker_min_calls: 100,
    };
    let idempotent = |replies| Scenario { is_idempotent: true, ..plain(replies) };
    let when = |answer, replies| Scenario { when: Some(answer), ..plain(replies) };
    let always_busy = plain(&[Err(Busy)]);
    vec![
        // Classes.
        (plain(&[OK]), (&[], None, true)),
        (plain(&[Err(Busy), OK]), (&[100], None, true)),
        (always_busy, (&[100, 200], Some(Attempts), false)),
        (plain(&[Err(Busy), Err(Invalid)]), (&[100], Some(Permanent), false)),
        (plain(&[Err(Lost), OK]), (&[], Some(Uncertain), true)),
        (plain(&[Err(LostRepeatable(()))]), (&[100, 200], Some(Attempts), false)),
        (plain(&[Ok(false), OK]), (&[100], None, true)),
        (plain(&[Ok(false)]), (&[100, 200], Some(Attempts), false)),
        // Hints.
        (plain(&[Err(SlowDown(10)), OK]), (&[10_000], None, true)),
        (plain(&[Err(SlowDown(61))]), (&[], Some(HintTooLong), false)),
        (idempotent(&[Err(SlowDown(10)), OK]), (&[10_000], None, false)),
        (idempotent(&[Err(SlowDown(61))]), (&[], Some(HintTooLong), false)),
        // `when`.
        (when(false, &[Err(Busy)]), (&[], Some(Permanent), false)),
        (when(false, &[Err(Lost)]), (&[], Some(Permanent), true)),
        (when(true, &[Err(Lost)]), (&[100, 200], Some(Attempts), false)),
        (when(true, &[Err(Invalid), OK]), (&[100], None, true)),
        (when(true, &[Err(SlowDown(10)), OK]), (&[10_000], None, true)),
        (when(true, &[Err(BusyAfterWrite)]), (&[], Some(Uncertain), true)),
        // Effects.
        (plain(&[Err(BusyAfterWrite), OK]), (&[], Some(Uncertain), true)),
        (idempotent(&[OK]), (&[], None, false)),
        (idempotent(&[Err(Lost), OK]), (&[100], None, false)),
        (idempotent(&[Err(Lost), Err(Invalid)]), (&[100], Some(Permanent), true)),
        (idempotent(&[Err(BusyAfterWrite), OK]), (&[100], None, true)),
        (plain(&[Err(BusyAfterRequest), OK]), (&[], Some(Uncertain), true)),
        (idempotent(&[Err(BusyAfterRequest), OK]), (&[100], None, false)),
        (idempotent(&[Err(BusyAfterRequest), Err(Invalid)]), (&[100], Some(Permanent), true)),
        // Dropped during an attempt.
        (plain(&[Err(NoReply)]), (&[], None, true)),
        (plain(&[Err(Busy), Err(NoReply)]), (&[100], None, true)),
        (idempotent(&[Err(NoReply)]), (&[], None, false)),
        (idempotent(&[Err(Lost), Err(NoReply)]), (&[100], None, true)),
        (idempotent(&[Err(BusyAfterRequest), Err(NoReply)]), (&[100], None, true)),
        // Limits.
        (
            Scenario {
                policy: policy!(base_ms = 1000, jitter = none, budget_ms = 2500),
                ..always_busy
            },
            (&[1000], Some(Budget), false),
        ),
        (Scenario { deadline_ms: Some(250), ..always_busy }, (&[100], Some(Deadline), false)),
        (idempotent(&[Err(Lost)]), (&[100, 200], Some(Attempts), true)),
        (
            Scenario { deadline_ms: Some(250), ..idempotent(&[Err(Busy)]) },
            (&[100], Some(Deadline), false),
        ),
        (Scenario { breaker_min_calls: 2, ..always_busy }, (&[100], Some(BreakerOpen), false)),
    ]
}

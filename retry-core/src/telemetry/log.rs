//! Events as `tracing` records. Nothing here can see an error's message or an argument.

use tracing::Level;

use crate::model::effect::Cause;
use crate::model::event::{Event, Outcome};
use crate::model::step::StopReason;
use crate::model::verdict::Origin;

pub(crate) fn log_event(event: &Event) {
    macro_rules! log {
        ($level:ident, $outcome:literal, $($rest:tt)*) => {
            tracing::event!(
                target: "retry_core",
                Level::$level,
                operation = event.operation,
                attempt = event.attempt,
                outcome = $outcome,
                class = event.verdict.map(|verdict| verdict.class.as_str()),
                category = event.verdict.and_then(|verdict| verdict.category),
                http_status = event.verdict.and_then(|verdict| verdict.http_status),
                hedge = event.is_hedge.then_some(true),
                effect = event.effect.map(|effect| effect.name),
                elapsed_ms = to_millis(event.elapsed),
                $($rest)*
            )
        };
    }

    match event.outcome {
        Outcome::Succeeded if event.attempt == 1 => {}
        Outcome::Succeeded => log!(INFO, "recovered", "recovered"),
        Outcome::Retrying { wait } => log!(INFO, "retrying", wait_ms = to_millis(wait), "retrying"),
        Outcome::Hedging => log!(DEBUG, "hedging", "hedging"),
        Outcome::Superseded => log!(DEBUG, "superseded", "the other attempt decides"),
        Outcome::Dropped => log!(DEBUG, "dropped", "dropped during an attempt"),
        // An expected answer, such as "not found", is no cause for a warning.
        Outcome::GaveUp { reason: reason @ (StopReason::Permanent | StopReason::Cancelled) } => {
            log!(
                INFO,
                "gave_up",
                reason = reason.as_str(),
                "gave up: {}",
                explain_stop(event, reason)
            );
        }
        Outcome::GaveUp { reason } => {
            log!(
                WARN,
                "gave_up",
                reason = reason.as_str(),
                "gave up: {}",
                explain_stop(event, reason)
            );
        }
    }
}

fn to_millis(duration: std::time::Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

fn explain_stop(event: &Event, reason: StopReason) -> &'static str {
    if event.verdict.is_some_and(|verdict| verdict.origin == Origin::Unmatched) {
        return "none of the types in `on(..)` is in the error's source chain";
    }
    match reason {
        StopReason::Permanent => "the error is permanent",
        StopReason::Uncertain => explain_effect(event.effect.map(|effect| effect.cause)),
        StopReason::Attempts => "no attempts are left",
        StopReason::HintTooLong => "the server asked for a wait above `max_delay_ms`",
        StopReason::Budget => "the next wait does not fit in `budget_ms`",
        StopReason::Deadline => "the next wait does not fit before the deadline",
        StopReason::Throttled => "recent retries have been futile",
        StopReason::Nested => "it has already run out of attempts within the enclosing call",
        StopReason::BreakerOpen => "the circuit breaker is open",
        StopReason::Cancelled => "the call was cancelled",
        StopReason::NoTimer => {
            "there is no timer; use a tokio runtime with time enabled, or set `sleep`"
        }
    }
}

/// `idempotent` disables every effect check, so a message that suggests it states the condition.
fn explain_effect(cause: Option<Cause>) -> &'static str {
    match cause {
        None | Some(Cause::None | Cause::RepeatableRequest) => {
            "the attempt may have had an effect; if it is safe to repeat, `idempotent` would allow \
             a retry"
        }
        Some(Cause::Request) => {
            "a request that is not repeatable may have been applied; give it an idempotency key, \
             use `send_idempotent` if it is an HTTP read, or retry the later steps separately"
        }
        Some(Cause::ServiceRequest) => {
            "a request through a retry layer may have been applied; if it is safe to repeat, \
             `idempotent` on the layer would allow a retry"
        }
        Some(Cause::Call) => {
            "a nested call may have had an effect; if it is safe to repeat, `idempotent` on it \
             would allow a retry"
        }
        Some(Cause::UnresolvedCall) => {
            "a nested call ended with an unknown outcome; if it is safe to repeat, `idempotent` on \
             this call would allow a retry"
        }
        Some(Cause::MarkApplied) => {
            "the attempt called `mark_applied`; retry the later steps separately, or use \
             `idempotent` on this call if the write is safe to repeat"
        }
        Some(Cause::GeneratedKey) => {
            "a nested call would generate another idempotency key; pass it a key from this call"
        }
        Some(Cause::ChangedKey) => {
            "a request's idempotency key or payload changed between attempts; create both outside \
             the retry"
        }
        Some(Cause::RunningTask) => "a spawned task was still running; await it in the attempt",
        Some(Cause::TrackingLimit) => {
            "the attempt had more than 1024 keyed requests or tasks; retry smaller batches"
        }
    }
}

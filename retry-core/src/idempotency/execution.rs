//! Runs the operation of a claim, and decides what becomes of its key.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::Poll;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::claim::Claim;
use super::error::Error;
use super::result::encode_result;
use super::store::State;
use crate::context::capture::Capture;
use crate::context::effects::{mark_applied, report_effect};
use crate::context::scoped::{Scope, poll_and_drop};
use crate::model::effect::{Cause, Effect};
use crate::model::transient::Transient;
use crate::model::verdict::Verdict;

/// What enclosing calls see of a run whose key was released although it may have had an effect.
const UNRESOLVED_RUN: Effect = Effect::new("Idempotency::run", Cause::UnresolvedCall);

type Panic = Box<dyn Any + Send>;

/// An operation in progress. Dropping it drops the operation, and sets the claim's outcome.
pub(super) struct Execution<'a, 'store, S, F> {
    /// Boxed, so that nested steps do not multiply the size of the caller's future.
    pub(super) operation: Pin<Box<Option<F>>>,
    pub(super) claim: &'a mut Claim<'store, S>,
    pub(super) capture: Capture,
    /// The key that was passed to `run`.
    pub(super) key: &'a str,
    pub(super) is_idempotent: bool,
}

/// The result of an operation that has ended.
pub(super) struct Completion<T, E> {
    pub(super) result: Result<Result<T, Error<E>>, Panic>,
    /// The key was released although a step may have applied, since that step is safe to repeat.
    pub(super) has_repeatable_failure: bool,
}

impl<S, T, E, F> Execution<'_, '_, S, F>
where
    T: Serialize + DeserializeOwned,
    E: Transient,
    F: Future<Output = Result<T, E>>,
{
    /// Runs the operation to its end, and sets the claim's outcome unless the key is released.
    pub(super) async fn run(mut self) -> Completion<T, E> {
        let output = poll_fn(|cx| {
            let poll = AssertUnwindSafe(|| {
                let poll = poll_and_drop(self.operation.as_mut(), cx);
                // Classified here, so that a panic in `Transient` is a panic of the operation.
                poll.map_err(|error| (Verdict::of(&error), error))
            });
            match self.capture.run(|| catch_unwind(poll)) {
                Ok(poll) => poll.map(Ok),
                Err(panic) => Poll::Ready(Err(panic)),
            }
        })
        .await;
        let mut has_repeatable_failure = false;
        let result = match output {
            Ok(Ok(value)) => {
                self.capture.remove_generated_keys();
                // Set first, because `encode_result` runs the user's code and can panic.
                self.claim.set_outcome(State::DoneWithoutResult);
                Ok(encode_result(&value).map(|result| {
                    self.claim.set_outcome(State::Done { result });
                    value
                }))
            }
            Ok(Err((verdict, error))) => {
                let is_in_doubt = verdict.is_in_doubt();
                let is_released = self.abandon(is_in_doubt && !self.capture.has_repeatable_failure);
                has_repeatable_failure = is_released && is_in_doubt;
                Ok(Err(if is_released {
                    Error::Failed(error)
                } else {
                    Error::FailedInDoubt(error)
                }))
            }
            Err(panic) => {
                self.capture.run(|| self.operation.set(None));
                self.abandon(true);
                Err(panic)
            }
        };
        Completion { result, has_repeatable_failure }
    }
}

impl<S, F> Execution<'_, '_, S, F> {
    /// Ends a run that did not succeed, and reports its effects. Returns whether the key is
    /// released. `is_last_step_in_doubt` is whether it ended in a step that is unsafe to repeat.
    fn abandon(&mut self, is_last_step_in_doubt: bool) -> bool {
        if !is_last_step_in_doubt && !self.capture.has_unrepeatable_effect(self.key) {
            self.capture.report_effects();
        } else if self.is_idempotent {
            report_effect(&UNRESOLVED_RUN);
        } else {
            self.capture.remove_generated_keys();
            self.claim.set_outcome(State::InDoubt);
            mark_applied();
            return false;
        }
        true
    }
}

impl<S, F> Drop for Execution<'_, '_, S, F> {
    fn drop(&mut self) {
        if self.operation.is_some() {
            self.capture.run(|| self.operation.set(None));
            self.abandon(!self.capture.has_repeatable_drop);
        }
    }
}

//! Collects the effects of some work, and hides them from the enclosing calls.

use super::effects::{EffectSet, EffectSlots, save_slots};
use super::history::{KeyedRequest, MAX_TRACKED_REQUESTS};
use super::reports::{Report, find_error_since, push_report, visit_reports};
use super::request::visit_histories;
use super::request_id::KeyId;
use super::scoped::Scope;
use super::serial::{Serial, Signal, get_latest_serial};
use super::tasks::TaskSet;
use crate::model::effect::{Effect, EffectKind};

/// The effects of the work that has [run](Scope::run) inside it.
#[derive(Default)]
pub(crate) struct Capture {
    effects: EffectSet,
    /// The keyed requests that may have been applied.
    requests: Vec<KeyedRequest>,
    tasks: TaskSet,
    /// In the latest run, a step that is safe to repeat failed with an unknown outcome.
    pub(crate) has_repeatable_failure: bool,
    /// In the latest run, a step that is safe to repeat was dropped.
    pub(crate) has_repeatable_drop: bool,
}

impl Capture {
    /// Whether running the finished work again could apply a write twice. Requests that carried
    /// `stable_key` cannot, and neither can the steps of an `idempotent` call.
    pub(crate) fn has_unrepeatable_effect(&mut self, stable_key: &str) -> bool {
        self.collect_tasks();
        let key = KeyId::new(stable_key.as_bytes());
        self.effects.contains(EffectKind::Write)
            || self.effects.contains(EffectKind::Applied)
            || self.requests.iter().any(|request| request.key != key)
    }

    /// Reports everything that was hidden to the enclosing calls.
    pub(crate) fn report_effects(&mut self) {
        self.collect_tasks();
        std::mem::take(&mut self.effects).report_effects();
        self.requests.drain(..).map(Report::Request).for_each(push_report);
    }

    /// For work that will not run again: removes its generated keys from the enclosing calls,
    /// whose next attempt would give them to another, identical write.
    pub(crate) fn remove_generated_keys(&self) {
        for request in self.requests.iter().filter(|request| request.generated_key.is_some()) {
            visit_histories(|history| history.remove(request));
        }
    }

    /// The effects of a task that has ended. Its keys are not checked against earlier attempts,
    /// so each keyed request counts as a write.
    pub(super) fn take_task_effects(&mut self) -> EffectSet {
        self.collect_tasks();
        if !self.requests.is_empty() {
            self.effects.insert(Effect::for_request("a keyed request in a spawned task"));
        }
        std::mem::take(&mut self.effects)
    }

    fn collect_tasks(&mut self) {
        self.effects.merge(&std::mem::take(&mut self.tasks).into_effects());
    }

    fn insert_request(&mut self, request: &KeyedRequest) {
        let is_same = |other: &KeyedRequest| {
            (other.id, other.key, other.outcome) == (request.id, request.key, request.outcome)
        };
        if !request.may_have_applied() || self.requests.iter().any(is_same) {
            return;
        }
        if self.requests.len() < MAX_TRACKED_REQUESTS {
            self.requests.push(*request);
        } else {
            self.effects.insert(&Effect::TRACKING_LIMIT);
        }
    }
}

impl Scope for Capture {
    type Saved = (Serial, EffectSlots);

    fn enter(&mut self) -> Self::Saved {
        (get_latest_serial(), save_slots())
    }

    fn exit(&mut self, &(start, ref saved_slots): &Self::Saved) {
        self.effects.take_since(saved_slots);
        self.effects.has_possible_write |= Signal::WriteSent.is_raised_since(start);
        self.effects.latest_error = find_error_since(start).or(self.effects.latest_error.take());
        self.has_repeatable_failure = Signal::RepeatableStepFailed.is_raised_since(start);
        self.has_repeatable_drop = Signal::RepeatableStepDropped.is_raised_since(start);
        let is_complete = visit_reports(start, |report| {
            match report {
                Report::Exhausted(_) => return true,
                Report::Request(request) => self.insert_request(request),
                Report::Task(link) => self.tasks.insert(link),
            }
            false
        });
        if !is_complete {
            self.effects.insert(&Effect::TRACKING_LIMIT);
        }
    }
}

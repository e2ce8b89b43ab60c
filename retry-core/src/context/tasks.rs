//! The effects of spawned tasks, as their parent sees them.

use std::sync::{Arc, OnceLock};

use super::effects::EffectSet;
use crate::model::effect::{Cause, Effect};

const RUNNING_TASK: Effect = Effect::new("propagate_context", Cause::RunningTask);

/// A task's effects, which are set when it ends.
pub(crate) type TaskLink = Arc<OnceLock<EffectSet>>;

/// The tasks that one attempt has started.
#[derive(Default)]
pub(crate) struct TaskSet {
    links: Vec<TaskLink>,
    finished_effects: EffectSet,
}

impl TaskSet {
    pub(crate) fn insert(&mut self, link: &TaskLink) {
        // An attempt that starts tasks indefinitely holds only about those that are running.
        if self.links.len() == self.links.capacity() {
            self.remove_finished();
            self.links.reserve(self.links.len());
        }
        self.links.push(Arc::clone(link));
    }

    /// The tasks' effects. One that is still running may have any effect later.
    pub(crate) fn into_effects(mut self) -> EffectSet {
        self.remove_finished();
        self.finished_effects.extend(self.links.first().map(|_| &RUNNING_TASK));
        self.finished_effects
    }

    fn remove_finished(&mut self) {
        self.links.retain(|link| {
            link.get().inspect(|effects| self.finished_effects.merge(effects)).is_none()
        });
    }
}

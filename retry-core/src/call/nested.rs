//! The state that a call collects from the calls, requests and tasks inside its attempts.

use std::sync::atomic::Ordering::Relaxed;

use super::attempt_state::PollStart;
use crate::context::attempt_id::AttemptId;
use crate::context::effects::PossibleWriteFlag;
use crate::context::frame::Frame;
use crate::context::history::RequestHistory;
use crate::context::nesting::Nesting;
use crate::context::stack::FrameSlot;
use crate::context::tasks::TaskSet;
use crate::model::site::Site;

#[derive(Default)]
pub(super) struct NestedState {
    pub(super) nesting: Nesting,
    /// A [`Frame::Requests`], once there has been a write.
    history: FrameSlot,
    /// A write can end after the error that the attempt returns, as when `try_join!` drops it.
    pub(super) latest_error: Option<PossibleWriteFlag>,
    /// The latest error of `tasks`, which the attempt may return instead.
    pub(super) task_error: Option<PossibleWriteFlag>,
    /// Started by the running attempt.
    pub(super) tasks: TaskSet,
    /// Set while the destructors of a dropped attempt run.
    pub(super) dropped_attempt: Option<(PollStart, &'static Site)>,
}

impl NestedState {
    pub(super) fn push_frames(&mut self, attempt: AttemptId) {
        if let Some(Frame::Requests(history)) = &mut self.history.frame {
            history.attempt = attempt;
        }
        self.nesting.slot.push();
        self.history.push();
    }

    pub(super) fn pop_frames(&mut self) {
        self.history.pop();
        self.nesting.slot.pop();
    }

    pub(super) fn get_or_create_history(
        &mut self,
        attempt: AttemptId,
        is_idempotent: bool,
    ) -> &mut RequestHistory {
        let create = || Frame::Requests(RequestHistory::new(attempt, is_idempotent));
        match self.history.frame.get_or_insert_with(create) {
            Frame::Requests(history) => history,
            _ => unreachable!("the slot holds only a request history"),
        }
    }

    pub(super) fn record_failed_attempt(&mut self) {
        self.nesting.record_failed_attempt();
        let errors = [self.latest_error.take(), self.task_error.take()];
        if let Some(Frame::Requests(history)) = &mut self.history.frame {
            history.record_failed_attempt();
            for flag in errors.into_iter().flatten() {
                flag.fetch_or(history.has_possible_write, Relaxed);
            }
        }
    }
}

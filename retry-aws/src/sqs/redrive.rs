//! Moves dead letters back, and follows the task that does it.

use aws_sdk_sqs::types::ListMessageMoveTasksResultEntry as Task;
use retry_core::{retry, retry_block};

use super::error::Error;
use super::queue::Queue;

/// The progress of a [redrive](Queue::redrive). SQS's counts are approximate.
///
/// ```
/// use retry_aws::sqs::{Error, Progress, Queue};
///
/// async fn redrive_all(queue: &Queue) -> Result<Progress, Error> {
///     queue.redrive(None, |progress| println!("{} of {:?}", progress.moved, progress.total)).await
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Messages moved so far.
    pub moved: u64,
    /// Messages to move in all, once SQS has counted them.
    pub total: Option<u64>,
    /// Whether the task is complete.
    pub done: bool,
}

impl Queue {
    /// Moves every message in this queue's dead-letter queue back to the queue that it came from,
    /// at most `per_second` a second, and calls `report` each second until that is done.
    ///
    /// It follows a redrive that is already running rather than start another. Under a
    /// [deadline](retry_core::with_deadline) it may return before the end, and SQS carries on.
    ///
    /// # Errors
    ///
    /// If the rate is not from 1 to 500, a request fails, or the task fails or is cancelled.
    pub async fn redrive(
        &self,
        per_second: Option<u32>,
        mut report: impl FnMut(Progress),
    ) -> Result<Progress, Error> {
        let rate = per_second.map(|rate| {
            let valid = i32::try_from(rate).ok().filter(|rate| (1..=500).contains(rate));
            valid.ok_or(Error::InvalidRate(rate))
        });
        let rate = rate.transpose()?;

        // A task loses its handle when it ends, so ours is known by when it started.
        let started_after =
            match self.list_tasks().await?.iter().max_by_key(|t| t.started_timestamp) {
                Some(task)
                    if task.status() == Some("RUNNING") && task.destination_arn().is_none() =>
                {
                    task.started_timestamp.saturating_sub(1)
                }
                latest => {
                    self.start_task(rate).await?;
                    latest.map_or(i64::MIN, |task| task.started_timestamp)
                }
            };
        retry_block!(
            name = "redrive",
            forever,
            base_ms = 1000,
            factor = 1,
            jitter = none,
            when = |_| false,
            when_ok = |progress| !progress.done,
            async { self.get_progress(started_after).await.inspect(|&progress| report(progress)) }
        )
        .await
    }

    /// Not idempotent: after a lost reply, a second task could move new dead letters.
    #[retry(name = "StartMessageMoveTask")]
    async fn start_task(&self, rate: Option<i32>) -> Result<(), Error> {
        let request = self.client.start_message_move_task().source_arn(&self.dead_letter_arn);
        let reply = request.set_max_number_of_messages_per_second(rate).send().await;
        reply.map(drop).map_err(Error::request("StartMessageMoveTask"))
    }

    #[retry(name = "ListMessageMoveTasks", idempotent)]
    async fn list_tasks(&self) -> Result<Vec<Task>, Error> {
        let request = self.client.list_message_move_tasks().source_arn(&self.dead_letter_arn);
        let reply = request.max_results(10).send().await;
        Ok(reply.map_err(Error::request("ListMessageMoveTasks"))?.results.unwrap_or_default())
    }

    #[retry(name = "redrive_progress", idempotent, max = 6, when = |e| matches!(e, Error::RedriveNotListed))]
    async fn get_progress(&self, started_after: i64) -> Result<Progress, Error> {
        let tasks = self.list_tasks().await?.into_iter();
        let task = tasks
            .filter(|task| task.started_timestamp > started_after)
            .min_by_key(|task| task.started_timestamp)
            .ok_or(Error::RedriveNotListed)?;
        let moved = task.approximate_number_of_messages_moved.try_into().unwrap_or(0);
        let total = task.approximate_number_of_messages_to_move.and_then(|n| n.try_into().ok());
        match task.status().ok_or(Error::BadReply("Status"))? {
            "RUNNING" | "CANCELLING" => Ok(Progress { moved, total, done: false }),
            "COMPLETED" => Ok(Progress { moved, total, done: true }),
            status => {
                let reason = task.failure_reason().unwrap_or(status).to_owned();
                Err(Error::RedriveStopped { moved, reason })
            }
        }
    }
}

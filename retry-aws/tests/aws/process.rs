//! Runs a test's own code as a child process, for what reads the environment or prints, and
//! stands in for Lambda's Runtime API.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::extract::Path;
use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot};

use crate::fake::start_server;

/// Only a failing test waits this long.
pub const TEST_TIMEOUT: Duration = Duration::from_mins(1);

pub fn is_child() -> bool {
    std::env::var_os("RETRY_TEST_CHILD").is_some()
}

/// Runs the test with this full name again, with [`is_child`] true and an empty environment.
pub fn build_child_command(test: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture", "--quiet"]).env_clear().kill_on_drop(true);
    command.env("RETRY_TEST_CHILD", "1").env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

pub fn get_unix_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis().try_into().unwrap()
}

/// The deadline to send.
#[derive(Clone, Copy)]
pub enum Deadline {
    /// This many milliseconds after the function takes the event.
    In(u64),
    Raw(u64),
}

struct Answer {
    result: Result<Value, Value>,
    in_time: bool,
}

/// A process of 512 MB named `orders`, which calls the real `lambda_runtime`.
pub struct Function {
    process: Child,
    /// A file, because a full pipe would block the function.
    stdout: NamedTempFile,
    events: mpsc::UnboundedSender<(Value, Deadline, oneshot::Sender<Answer>)>,
}

impl Function {
    pub async fn start(command: &mut Command) -> Self {
        let (events, queued) = mpsc::unbounded_channel::<(Value, _, oneshot::Sender<_>)>();
        let queued = Arc::new(tokio::sync::Mutex::new(queued));
        let running = Arc::new(Mutex::new(HashMap::new()));
        let started = Arc::clone(&running);

        let next = || async move {
            let (event, deadline, answer) =
                queued.lock().await.recv().await.ok_or(StatusCode::GONE)?;
            let id = uuid::Uuid::new_v4().to_string();
            let (sent, ends) = match deadline {
                Deadline::In(ms) => (get_unix_ms() + ms, get_unix_ms() + ms),
                Deadline::Raw(ms) => (ms, u64::MAX),
            };
            started.lock().unwrap().insert(id.clone(), (ends, answer));
            let headers = [
                ("lambda-runtime-aws-request-id", id),
                ("lambda-runtime-deadline-ms", sent.to_string()),
            ];
            Ok::<_, StatusCode>((headers, Json(event)))
        };
        let finish = |Path((id, kind)): Path<(String, String)>, body: String| async move {
            let (ends, answer) = running.lock().unwrap().remove(&id).unwrap();
            let body = serde_json::from_str(&body).unwrap();
            let result = if kind == "response" { Ok(body) } else { Err(body) };
            let _ = answer.send(Answer { result, in_time: get_unix_ms() < ends });
            StatusCode::ACCEPTED
        };
        let api = Router::new()
            .route("/2018-06-01/runtime/invocation/next", get(next))
            .route("/2018-06-01/runtime/invocation/{id}/{kind}", post(finish));

        command.env("AWS_LAMBDA_RUNTIME_API", start_server(api).await).envs([
            ("AWS_LAMBDA_FUNCTION_NAME", "orders"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "512"),
            ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
        ]);
        let stdout = NamedTempFile::new().unwrap();
        Self { process: command.stdout(stdout.reopen().unwrap()).spawn().unwrap(), stdout, events }
    }

    /// The response or the error. It panics if Lambda would have killed the function first.
    pub async fn invoke(&self, event: Value, deadline: Deadline) -> Result<Value, Value> {
        let (answer, answered) = oneshot::channel();
        self.events.send((event, deadline, answer)).unwrap();
        let answer = tokio::time::timeout(TEST_TIMEOUT, answered).await.unwrap().unwrap();
        assert!(answer.in_time, "answered after the deadline");
        answer.result
    }

    /// Ends the process, and returns what it printed.
    pub async fn output(mut self) -> String {
        self.process.kill().await.unwrap();
        std::fs::read_to_string(self.stdout.path()).unwrap()
    }
}

/// The metric lines in a function's output.
pub fn parse_metric_lines(output: &str) -> Vec<Value> {
    let lines = output.lines().filter(|line| line.contains(r#""_aws""#));
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

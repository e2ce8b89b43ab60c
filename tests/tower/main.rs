//! The tower layer.

mod classes;
mod hedging;
mod readiness;
mod sharing;

use std::collections::VecDeque;
use std::future::{Ready, ready};
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use retry_core::tower::RetryLayer;
use retry_core::{Policy, policy};
use tower::Service;

const POLICY: Policy = policy!(base_ms = 100, jitter = none);

type Reply = Result<u16, ErrorKind>;

const OK: Reply = Ok(200);
const REFUSED: Reply = Err(ErrorKind::ConnectionRefused);
const LOST: Reply = Err(ErrorKind::ConnectionReset);
const DENIED: Reply = Err(ErrorKind::PermissionDenied);

fn make_layer() -> RetryLayer {
    RetryLayer::new("test", POLICY)
}

fn to_reply(result: io::Result<u16>) -> Reply {
    result.map_err(|error| error.kind())
}

/// Gives its replies in order, repeating the last. It panics if called without `poll_ready`.
struct Server {
    state: Arc<Mutex<State>>,
    is_ready: bool,
}

#[derive(Default)]
struct State {
    replies: VecDeque<Reply>,
    request_count: usize,
    clone_count: usize,
    /// `poll_ready` fails once this many requests have come.
    readiness_limit: Option<usize>,
}

impl Server {
    fn new(replies: &[Reply]) -> Self {
        let state = State { replies: replies.iter().copied().collect(), ..State::default() };
        Self { state: Arc::new(Mutex::new(state)), is_ready: false }
    }

    fn get_request_count(&self) -> usize {
        self.state.lock().unwrap().request_count
    }
}

impl Clone for Server {
    fn clone(&self) -> Self {
        self.state.lock().unwrap().clone_count += 1;
        Self { state: Arc::clone(&self.state), is_ready: false }
    }
}

impl<Request> Service<Request> for Server {
    type Response = u16;
    type Error = io::Error;
    type Future = Ready<io::Result<u16>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        let state = self.state.lock().unwrap();
        self.is_ready = state.readiness_limit != Some(state.request_count);
        Poll::Ready(if self.is_ready { Ok(()) } else { Err(ErrorKind::NotConnected.into()) })
    }

    fn call(&mut self, _: Request) -> Self::Future {
        assert!(std::mem::take(&mut self.is_ready), "called without `poll_ready`");
        let mut state = self.state.lock().unwrap();
        state.request_count += 1;
        let reply = state.replies[0];
        if state.replies.len() > 1 {
            state.replies.pop_front();
        }
        ready(reply.map_err(io::Error::from))
    }
}

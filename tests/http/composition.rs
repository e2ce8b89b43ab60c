//! Random compositions of steps, against a server that fails before or after applying a request.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::Poll;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use reqwest::Client;
use retry_core::testing::Harness;
use retry_core::{Aborted, Attempt, Transient, http, retry_block};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Notify;

use crate::server::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Get,
    Put,
    Token,
    StableKey,
    FreshKey,
    GeneratedKey,
    Post,
}

#[derive(Debug)]
enum Step {
    Request(Kind, usize),
    Sequence(Box<[Step; 2]>),
    TryJoin(Box<[Step; 2]>),
    NestedCall(Box<Step>),
    /// Fails the call with an uncertain error.
    Timeout(Kind, usize),
}

fn generate_step(
    rng: &mut SmallRng,
    kinds: &[Kind],
    depth: u32,
    request_count: &mut usize,
) -> Step {
    let shape = if depth == 0 { 0 } else { rng.random_range(0..8) };
    let kind = kinds[rng.random_range(..kinds.len())];
    *request_count += 1;
    let index = *request_count;
    let mut generate_child = || generate_step(rng, kinds, depth - 1, request_count);
    match shape {
        0 => Step::Request(kind, index),
        1 | 2 => Step::NestedCall(Box::new(generate_child())),
        3 | 4 => Step::TryJoin(Box::new([generate_child(), generate_child()])),
        5 => Step::Timeout(kind, index),
        _ => Step::Sequence(Box::new([generate_child(), generate_child()])),
    }
}

#[derive(Default)]
struct ServerState {
    /// The reply to each request, in the order of arrival. Later ones succeed.
    faults: Vec<Fault>,
    used_keys: BTreeSet<String>,
    /// How often each `POST` path was applied.
    apply_counts: BTreeMap<String, u32>,
    fresh_key_count: u32,
    /// The steps of the running program that allow a call to stop: timeouts that expired, and
    /// requests that must not be sent again.
    unrepeatable_count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    RejectedBeforeApplying,
    ErrorAfterApplying,
    ClosedAfterApplying,
}

/// The call that runs a step.
#[derive(Clone, Copy)]
struct Scope<'a> {
    seed: u64,
    /// The number of calls around it.
    depth: u32,
    attempt: Attempt<'a>,
}

struct Fixture {
    client: Client,
    url: String,
    state: Mutex<ServerState>,
    /// Notified when a request under a timeout has been applied. It then gets no reply.
    stalled: Notify,
}

impl Fixture {
    async fn start() -> Arc<Self> {
        let (listener, url) = bind_listener().await;
        let fixture = Arc::new(Self {
            client: create_client(),
            url,
            state: Mutex::default(),
            stalled: Notify::new(),
        });
        let server = Arc::clone(&fixture);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(Arc::clone(&server).serve(BufReader::new(stream)));
            }
        });
        fixture
    }

    async fn serve(self: Arc<Self>, mut stream: BufReader<TcpStream>) -> std::io::Result<()> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut head).await? == 0 {
                return Ok(());
            }
        }
        let path = head.split(' ').nth(1).unwrap();
        let key = head.lines().find_map(|line| line.strip_prefix("idempotency-key: "));
        let fault = {
            let state = &mut *self.state.lock().unwrap();
            let fault = state.faults.pop().unwrap_or(Fault::None);
            if fault != Fault::RejectedBeforeApplying
                && key.is_none_or(|key| state.used_keys.insert(key.to_owned()))
            {
                *state.apply_counts.entry(path.to_owned()).or_default() += 1;
            }
            fault
        };
        let status = match fault {
            Fault::None => 200,
            Fault::RejectedBeforeApplying => 429,
            Fault::ErrorAfterApplying => 502,
            Fault::ClosedAfterApplying if path.starts_with("/timeout") => {
                self.stalled.notify_waiters();
                return stream.read_line(&mut String::new()).await.map(drop);
            }
            Fault::ClosedAfterApplying => return Ok(()),
        };
        let response =
            format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
        stream.write_all(response.as_bytes()).await
    }

    async fn send_request(
        &self,
        kind: Kind,
        path: &str,
        Scope { attempt, depth, .. }: Scope<'_>,
    ) -> Result<(), http::Error> {
        let url = format!("{}{path}/{kind:?}", self.url);
        let post = self.client.post(&url);
        let request = match kind {
            Kind::Get => self.client.get(url),
            Kind::Put => self.client.put(url),
            Kind::Token => return http::send_idempotent(post).await.map(drop),
            Kind::StableKey => post.header("idempotency-key", path),
            Kind::FreshKey => {
                let state = &mut *self.state.lock().unwrap();
                state.fresh_key_count += 1;
                post.header("idempotency-key", format!("{:032x}", state.fresh_key_count))
            }
            Kind::GeneratedKey => http::with_idempotency_key(post, attempt),
            Kind::Post => post,
        };
        // A nested call's generated key is an effect even if its request is rejected.
        let is_unkeyed = matches!(kind, Kind::Post | Kind::FreshKey);
        if is_unkeyed || (kind == Kind::GeneratedKey && depth > 0) {
            self.state.lock().unwrap().unrepeatable_count += 1;
        }
        let result = http::send(request).await.map(drop);
        // A call that is dropped while its own nested call waits has shown no repeatable request.
        let is_rejected = result.as_ref().is_err_and(|error| error.http_status() == Some(429));
        if is_unkeyed && is_rejected && depth < 2 {
            self.state.lock().unwrap().unrepeatable_count -= 1;
        }
        result
    }

    fn run_step<'a>(
        &'a self,
        step: &'a Step,
        scope: Scope<'a>,
    ) -> Pin<Box<dyn Future<Output = Result<(), http::Error>> + 'a>> {
        let seed = scope.seed;
        Box::pin(async move {
            match step {
                Step::Request(kind, index) => {
                    self.send_request(*kind, &format!("/{seed}/{index}"), scope).await
                }
                Step::Sequence(steps) => {
                    self.run_step(&steps[0], scope).await?;
                    self.run_step(&steps[1], scope).await
                }
                Step::TryJoin(steps) => {
                    let [left, right] = steps.each_ref().map(|step| self.run_step(step, scope));
                    tokio::try_join!(left, right).map(drop)
                }
                Step::NestedCall(step) => self.run_call(step, seed, scope.depth + 1).await,
                Step::Timeout(kind, index) => {
                    let path = format!("/timeout/{seed}/{index}");
                    let mut request = pin!(self.send_request(*kind, &path, scope));
                    let mut stalled = pin!(self.stalled.notified());
                    poll_fn(|cx| match stalled.as_mut().poll(cx) {
                        Poll::Ready(()) => {
                            self.state.lock().unwrap().unrepeatable_count += 1;
                            Poll::Ready(Err(Aborted::TimedOut.into()))
                        }
                        Poll::Pending => request.as_mut().poll(cx),
                    })
                    .await
                }
            }
        })
    }

    async fn run_call(&self, step: &Step, seed: u64, depth: u32) -> Result<(), http::Error> {
        retry_block!(max = 10, attempt = attempt, async {
            self.run_step(step, Scope { seed, depth, attempt }).await
        })
        .await
    }
}

/// Runs random programs of `kinds` under `faults`, and returns how many succeeded after a retry.
///
/// Checks that no write is applied twice, lost, or hidden by the final error, and that a program
/// fails only after a step that is not safe to repeat.
async fn run_programs(kinds: &[Kind], faults: &[Fault]) -> u32 {
    let mut recovery_count = 0;
    let fixture = Fixture::start().await;
    for seed in 0..300 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let program = generate_step(&mut rng, kinds, 3, &mut 0);
        fixture.state.lock().unwrap().faults =
            (0..8).map(|_| faults[rng.random_range(..faults.len())]).collect();
        let harness = Harness::new();
        let result = harness.run(fixture.run_call(&program, seed, 0)).await;
        let unrepeatable_count =
            std::mem::take(&mut fixture.state.lock().unwrap().unrepeatable_count);

        let apply_counts = fixture.state.lock().unwrap().apply_counts.clone();
        let is_write = |path: &str| path.ends_with("Key") || path.ends_with("Post");
        let writes: Vec<_> = apply_counts
            .iter()
            .filter(|(path, _)| {
                is_write(path) && path.split('/').rev().nth(2) == Some(&seed.to_string())
            })
            .collect();
        assert!(
            writes.iter().all(|(_, count)| **count == 1),
            "seed {seed}: {writes:?} {program:?}"
        );
        match &result {
            Ok(()) => assert_eq!(writes.len(), count_writes(&program), "seed {seed}: {program:?}"),
            Err(error) => {
                let context = format!("seed {seed}: {error:?} {:?} {program:?}", harness.stops());
                assert!(unrepeatable_count > 0, "a safe retry was not made: {context}");
                assert!(
                    writes.is_empty() || error.may_have_applied(),
                    "a write is hidden: {context}"
                );
            }
        }
        recovery_count += u32::from(result.is_ok() && !harness.waits().is_empty());
    }
    recovery_count
}

fn count_writes(step: &Step) -> usize {
    match step {
        Step::Request(kind, _) | Step::Timeout(kind, _) => {
            usize::from(!matches!(kind, Kind::Get | Kind::Put | Kind::Token))
        }
        Step::Sequence(steps) | Step::TryJoin(steps) => steps.iter().map(count_writes).sum(),
        Step::NestedCall(step) => count_writes(step),
    }
}

const ALL_FAULTS: [Fault; 5] = [
    Fault::None,
    Fault::None,
    Fault::RejectedBeforeApplying,
    Fault::ErrorAfterApplying,
    Fault::ClosedAfterApplying,
];

const ALL_KINDS: [Kind; 7] = {
    use Kind::{FreshKey, GeneratedKey, Get, Post, Put, StableKey, Token};
    [Get, Put, Token, StableKey, GeneratedKey, FreshKey, Post]
};

#[tokio::test]
async fn no_write_is_applied_twice_or_lost() {
    let recovery_count = run_programs(&ALL_KINDS, &ALL_FAULTS).await;
    assert!((30..250).contains(&recovery_count), "recovery_count = {recovery_count}");
}

#[tokio::test]
async fn repeatable_requests_are_retried_until_they_succeed() {
    let recovery_count = run_programs(&ALL_KINDS[..5], &ALL_FAULTS).await;
    assert!(recovery_count > 100, "recovery_count = {recovery_count}");
}

#[tokio::test]
async fn a_write_that_was_rejected_is_retried() {
    let rejected = Fault::RejectedBeforeApplying;
    let recovery_count = run_programs(&ALL_KINDS, &[Fault::None, rejected, rejected]).await;
    assert!(recovery_count > 100, "recovery_count = {recovery_count}");
}

#[tokio::test]
async fn the_final_error_reports_a_put_that_a_spawned_task_applied() {
    let server = Server::start([create_ok_reply()]).await;
    let (client, (_port, closed_url)) = (create_client(), reserve_closed_port());
    for (method, expected) in [(reqwest::Method::GET, false), (reqwest::Method::PUT, true)] {
        let call = retry_block!(max = 1, async {
            let request = fetch_text(client.request(method.clone(), &server.url));
            tokio::spawn(retry_core::propagate_context(request)).await.unwrap()?;
            fetch_text(client.get(&closed_url)).await
        });
        assert_eq!(call.await.unwrap_err().may_have_applied(), expected, "{method}");
    }
}

#[tokio::test]
async fn an_error_from_a_spawned_task_reports_an_earlier_put() {
    let server = Server::start([create_ok_reply()]).await;
    let (client, (_port, closed_url)) = (create_client(), reserve_closed_port());
    for (method, expected) in [(reqwest::Method::GET, false), (reqwest::Method::PUT, true)] {
        let call = retry_block!(max = 1, async {
            let requests = [client.request(method.clone(), &server.url), client.get(&closed_url)];
            let task = retry_core::propagate_context(async {
                let [first_request, second_request] = requests;
                fetch_text(first_request).await?;
                fetch_text(second_request).await
            });
            tokio::spawn(task).await.unwrap()
        });
        assert_eq!(call.await.unwrap_err().may_have_applied(), expected, "{method}");
    }
}

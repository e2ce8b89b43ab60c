//! A loopback proxy in front of moto.

use std::collections::{HashSet, VecDeque};
use std::future::pending;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::support;

/// DynamoDB checks a condition and writes in one step. moto's threads take no lock between the two.
static MOTO_LOCK: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

type ConcurrentTask = Pin<Box<dyn Future<Output = ()> + Send>>;

/// What happens to one request.
pub enum Fault {
    Pass,
    Throttle,
    Hang,
    /// It is applied or not, something else happens, and the connection closes with no reply.
    Lost {
        applied: bool,
        concurrent_task: ConcurrentTask,
    },
    /// Something else happens before it is passed on.
    Delayed(ConcurrentTask),
    /// It is applied, and never answered.
    HangAfterApplying,
    /// It is applied, and answered with this status.
    FailAfterApplying(u16),
    /// Only this many entries of a batch are passed on, and the rest are returned as unprocessed.
    Partial(usize),
}

impl Fault {
    pub fn lost(applied: bool) -> Self {
        Self::Lost { applied, concurrent_task: Box::pin(async {}) }
    }
}

#[derive(Default)]
struct State {
    script: VecDeque<Fault>,
    operations: Vec<String>,
    bodies: Vec<Value>,
    /// moto ignores `ClientRequestToken`, so the proxy deduplicates as DynamoDB does.
    applied_tokens: HashSet<String>,
}

pub struct Proxy {
    pub endpoint: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub async fn start() -> Self {
        let moto = support::make_moto_config().endpoint_url().unwrap().replace("http://", "");
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let proxy = Self { endpoint, state: Arc::default() };
        let state = Arc::clone(&proxy.state);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(client, moto.trim_end_matches('/').into(), Arc::clone(&state)));
            }
        });
        proxy
    }

    /// Sets the faults of the next requests. Later ones pass.
    pub fn set_faults(&self, faults: impl IntoIterator<Item = Fault>) {
        self.state.lock().unwrap().script = faults.into_iter().collect();
    }

    /// The operations that were requested since this was last asked.
    pub fn get_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().operations)
    }

    /// The request bodies since this was last called.
    pub fn take_bodies(&self) -> Vec<Value> {
        std::mem::take(&mut self.state.lock().unwrap().bodies)
    }
}

async fn serve(client: TcpStream, moto: String, state: Arc<Mutex<State>>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if client.read_line(&mut head).await? == 0 {
            return Ok(());
        }
    }
    let header = |name| head.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let mut body = vec![0; header("content-length: ").parse().unwrap()];
    client.read_exact(&mut body).await?;
    let body: Value = serde_json::from_slice(&body)?;
    let operation = header("x-amz-target: ").split_once('.').unwrap().1;

    let fault = {
        let mut state = state.lock().unwrap();
        state.operations.push(operation.to_owned());
        state.bodies.push(body.clone());
        state.script.pop_front().unwrap_or(Fault::Pass)
    };
    let upstream = Upstream { address: &moto, head: &head, state: &state };
    let response = match fault {
        Fault::Pass => upstream.forward(&body).await?,
        Fault::Throttle => build_response(400, &json!({ "__type": "ThrottlingException" })),
        Fault::Hang => pending().await,
        Fault::Lost { applied, concurrent_task } => {
            if applied {
                upstream.forward(&body).await?;
            }
            concurrent_task.await;
            return Ok(());
        }
        Fault::Delayed(concurrent_task) => {
            concurrent_task.await;
            upstream.forward(&body).await?
        }
        Fault::HangAfterApplying => {
            upstream.forward(&body).await?;
            pending().await
        }
        Fault::FailAfterApplying(status) => {
            upstream.forward(&body).await?;
            build_response(status, &json!({ "__type": "ServiceUnavailable" }))
        }
        Fault::Partial(entry_count) => upstream.forward_partially(body, entry_count).await?,
    };
    client.write_all(response.as_bytes()).await
}

/// moto, and the head of one request for it.
struct Upstream<'a> {
    address: &'a str,
    head: &'a str,
    state: &'a Mutex<State>,
}

impl Upstream<'_> {
    /// moto checks no signature, and closes each connection after its response.
    async fn forward(&self, body: &Value) -> io::Result<String> {
        let _guard = MOTO_LOCK.lock().await;
        if let Some(token) = body["ClientRequestToken"].as_str()
            && !self.state.lock().unwrap().applied_tokens.insert(token.to_owned())
        {
            return Ok(build_response(200, &json!({})));
        }
        let lines = self.head.trim_end().lines();
        let lines: Vec<_> = lines.filter(|line| !line.starts_with("content-length:")).collect();
        let mut upstream = TcpStream::connect(self.address).await?;
        upstream.write_all(append_body(&lines.join("\r\n"), body).as_bytes()).await?;
        let mut response = String::new();
        upstream.read_to_string(&mut response).await?;
        Ok(response)
    }

    async fn forward_partially(&self, mut body: Value, entry_count: usize) -> io::Result<String> {
        let (table, entries) =
            body["RequestItems"].as_object_mut().unwrap().iter_mut().next().unwrap();
        let (field, unprocessed) = if let Some(writes) = entries.as_array_mut() {
            ("UnprocessedItems", json!({ table: writes.split_off(entry_count) }))
        } else {
            let keys = entries["Keys"].as_array_mut().unwrap().split_off(entry_count);
            ("UnprocessedKeys", json!({ table: { "Keys": keys } }))
        };
        let response = self.forward(&body).await?;
        let mut output: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1)?;
        output[field] = unprocessed;
        Ok(build_response(200, &output))
    }
}

fn build_response(status: u16, body: &Value) -> String {
    append_body(&format!("HTTP/1.1 {status} \r\nconnection: close"), body)
}

fn append_body(head: &str, body: &Value) -> String {
    let body = body.to_string();
    format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

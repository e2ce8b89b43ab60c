//! The function's network: a loopback proxy in front of moto that injects faults. It also serves
//! the payment API, visibility changes, and the move tasks that moto lacks.

use std::collections::{HashMap, HashSet};
use std::future::pending;
use std::io;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, MutexGuard, Notify};

use crate::examples::orders::stack::Queues;
use crate::support::moto_endpoint;

/// The purpose of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Claim,
    Read,
    Charge,
    Save,
    Complete,
    Release,
    Other,
}

impl Step {
    pub fn is_store_request(self) -> bool {
        matches!(self, Self::Claim | Self::Complete | Self::Release)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It is not applied, and gets this status and error code.
    Reject(u16, &'static str),
    /// It is applied, and the connection closes.
    LoseReply,
    /// It is applied, and never answered.
    Hang,
    KillBefore,
    KillAfter,
}

pub const SERVER_ERROR: Fault = Fault::Reject(500, "InternalServerError");

/// What a fault rule knows of a request.
pub struct Request {
    pub step: Step,
    /// The id of its order or item.
    pub id: String,
    /// From 1.
    pub invocation_number: u32,
    /// The simulated time that messages have waited in the queue.
    pub elapsed_seconds: u64,
}

type FaultRule = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

#[derive(Default)]
pub struct State {
    pub rule: Option<FaultRule>,
    pub steps: Vec<Step>,
    pub faults: Vec<Fault>,
    pub invocation_number: u32,
    pub elapsed_seconds: u64,
    /// When the message of each receipt handle becomes visible, in `elapsed_seconds`.
    pub visible_times: HashMap<String, u64>,
    /// How often each order was charged.
    pub charge_counts: HashMap<String, u32>,
    /// While true, no request is applied.
    pub is_killed: bool,
    charge_keys: HashSet<String>,
    move_tasks: Vec<Value>,
}

pub struct Proxy {
    pub endpoint: String,
    pub kill_signal: Notify,
    pub queues: Queues,
    /// Held while a request is applied, because moto's conditional writes are not atomic.
    state: Mutex<State>,
}

impl Proxy {
    pub async fn start(queues: Queues) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let proxy = Arc::new(Self {
            endpoint,
            kill_signal: Notify::new(),
            queues,
            state: Mutex::default(),
        });
        let server = Arc::clone(&proxy);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(Arc::clone(&server).serve_connection(client));
            }
        });
        proxy
    }

    pub async fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().await
    }

    async fn serve_connection(self: Arc<Self>, client: TcpStream) -> io::Result<()> {
        let mut client = BufReader::new(client);
        let message = Message::read(&mut client).await?;
        let mut state = self.lock_state().await;
        if state.is_killed {
            return Ok(());
        }
        let (step, id) = message.identify_step();
        let (invocation_number, elapsed_seconds) = (state.invocation_number, state.elapsed_seconds);
        let request = Request { step, id, invocation_number, elapsed_seconds };
        let fault = state.rule.as_mut().and_then(|rule| rule(&request));
        state.steps.push(step);
        state.faults.extend(fault);
        let response = match fault {
            Some(Fault::Reject(status, code)) => build_response(status, &json!({ "__type": code })),
            Some(Fault::KillBefore) => String::new(),
            _ => Box::pin(self.apply_request(&mut state, &message)).await?,
        };
        if matches!(fault, Some(Fault::KillBefore | Fault::KillAfter)) {
            state.is_killed = true;
            self.kill_signal.notify_one();
        }
        drop(state);
        match fault {
            None | Some(Fault::Reject(..)) => client.write_all(response.as_bytes()).await,
            Some(Fault::LoseReply) => Ok(()),
            Some(Fault::Hang | Fault::KillBefore | Fault::KillAfter) => pending().await,
        }
    }

    async fn apply_request(&self, state: &mut State, message: &Message) -> io::Result<String> {
        let output = match message.get_action() {
            "Charge" => {
                let key = message.find_header("idempotency-key");
                if key.is_none_or(|key| state.charge_keys.insert(key.to_owned())) {
                    *state.charge_counts.entry(message.identify_step().1).or_default() += 1;
                }
                json!({})
            }
            "ChangeMessageVisibilityBatch" => {
                for entry in message.json["Entries"].as_array().unwrap() {
                    let time = state.elapsed_seconds + entry["VisibilityTimeout"].as_u64().unwrap();
                    state
                        .visible_times
                        .insert(entry["ReceiptHandle"].as_str().unwrap().into(), time);
                }
                json!({ "Successful": [], "Failed": [] })
            }
            "StartMessageMoveTask" => {
                let moved_count = self.move_dead_letters().await;
                state.move_tasks.push(json!({
                    "Status": "COMPLETED",
                    "StartedTimestamp": state.move_tasks.len(),
                    "ApproximateNumberOfMessagesMoved": moved_count,
                }));
                json!({ "TaskHandle": "handle" })
            }
            "ListMessageMoveTasks" => json!({ "Results": state.move_tasks }),
            _ => return message.forward_to_moto().await,
        };
        Ok(build_response(200, &output))
    }

    /// As in SQS, each moved message gets a new id.
    async fn move_dead_letters(&self) -> usize {
        let Queues { sqs, url, dead_letter_url, .. } = &self.queues;
        let messages = self.list_dead_letters().await;
        for message in &messages {
            let request = sqs.send_message().queue_url(url).message_body(message.body().unwrap());
            request.send().await.unwrap();
            let request = sqs.delete_message().queue_url(dead_letter_url);
            request.receipt_handle(message.receipt_handle().unwrap()).send().await.unwrap();
        }
        messages.len()
    }

    /// Leaves them visible.
    pub async fn list_dead_letters(&self) -> Vec<aws_sdk_sqs::types::Message> {
        let Queues { sqs, dead_letter_url, .. } = &self.queues;
        let mut messages = Vec::new();
        loop {
            let request = sqs.receive_message().queue_url(dead_letter_url).visibility_timeout(600);
            match request.max_number_of_messages(10).send().await.unwrap().messages {
                Some(batch) if !batch.is_empty() => messages.extend(batch),
                _ => break,
            }
        }
        for message in &messages {
            self.make_visible(dead_letter_url, message.receipt_handle().unwrap()).await;
        }
        messages
    }

    pub async fn make_visible(&self, queue_url: &str, receipt_handle: &str) {
        let request = self.queues.sqs.change_message_visibility().queue_url(queue_url);
        request.receipt_handle(receipt_handle).visibility_timeout(0).send().await.unwrap();
    }
}

/// An HTTP request with a JSON body.
struct Message {
    head: String,
    body: Vec<u8>,
    json: Value,
}

impl Message {
    async fn read(client: &mut BufReader<TcpStream>) -> io::Result<Self> {
        let mut message = Self { head: String::new(), body: Vec::new(), json: Value::Null };
        while !message.head.ends_with("\r\n\r\n") {
            if client.read_line(&mut message.head).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        message.body = vec![0; message.find_header("content-length").unwrap().parse().unwrap()];
        client.read_exact(&mut message.body).await?;
        message.json = serde_json::from_slice(&message.body)?;
        Ok(message)
    }

    fn find_header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    fn get_action(&self) -> &str {
        self.find_header("x-amz-target")
            .map_or("Charge", |target| target.split_once('.').unwrap().1)
    }

    fn identify_step(&self) -> (Step, String) {
        let json = &self.json;
        let step = match (self.get_action(), json["Item"]["state"]["S"].as_str()) {
            ("PutItem", Some("running")) => Step::Claim,
            ("PutItem", Some(_)) => Step::Complete,
            ("PutItem" | "TransactWriteItems", _) => Step::Save,
            ("DeleteItem", _) => Step::Release,
            ("GetItem", _) => Step::Read,
            ("Charge", _) => Step::Charge,
            _ => Step::Other,
        };
        let ids = [&json["id"], &json["Item"]["id"]["S"], &json["Key"]["id"]["S"]];
        (step, ids.into_iter().find_map(Value::as_str).unwrap_or_default().to_owned())
    }

    /// moto checks no signature, and closes each connection after its response.
    async fn forward_to_moto(&self) -> io::Result<String> {
        let address = moto_endpoint().replace("http://", "");
        let mut moto = TcpStream::connect(address.trim_end_matches('/')).await?;
        moto.write_all(&[self.head.as_bytes(), &self.body].concat()).await?;
        let mut response = String::new();
        moto.read_to_string(&mut response).await?;
        Ok(response)
    }
}

fn build_response(status: u16, body: &Value) -> String {
    let body = body.to_string();
    format!(
        "HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

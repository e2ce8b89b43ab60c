//! An HTTP/1.1 server that follows a script, and the clients that call it.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, RequestBuilder};
use retry_core::testing::Harness;
use retry_core::{Class, Transient, retry_block};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

/// What the server does once it has read a whole request.
#[derive(Clone, Debug)]
pub enum Reply {
    /// Writes this, and closes.
    Raw(String),
    /// As `Raw`, for a binary body.
    #[cfg(feature = "compression")]
    Bytes(Vec<u8>),
    /// Promises 100 bytes, writes 4, and resets the connection.
    ResetMidBody,
    /// Writes this, and pauses the clock so that the client's timeout comes at once.
    Stall(&'static str),
}

pub const HOUR: Duration = Duration::from_hours(1);
pub const TRUNCATED_RESPONSE: &str = "HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\nhalf";

pub fn create_reply(status: u16, headers: &str, body: &str) -> Reply {
    let length = body.len();
    Reply::Raw(format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
    ))
}

pub fn create_status_reply(status: u16) -> Reply {
    create_reply(status, "", "")
}

pub fn create_retry_after_reply(status: u16) -> Reply {
    create_reply(status, "retry-after: 1\r\n", "")
}

pub fn create_ok_reply() -> Reply {
    create_reply(200, "", "done")
}

pub fn create_lost_reply() -> Reply {
    Reply::Raw(String::new())
}

pub fn create_redirect_reply(status: u16, to: &str) -> Reply {
    create_reply(status, &format!("location: {to}\r\n"), "")
}

#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    pub method: String,
    head: String,
    pub body: String,
}

impl ReceivedRequest {
    pub fn get_header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

pub struct Server {
    pub url: String,
    received: Arc<Mutex<Vec<ReceivedRequest>>>,
}

impl Server {
    /// Gives the replies in turn, and the last one from then on.
    pub async fn start(script: impl Into<Vec<Reply>>) -> Self {
        let (listener, url) = bind_listener().await;
        let received = Arc::<Mutex<Vec<_>>>::default();
        let (script, log) = (script.into(), Arc::clone(&received));
        tokio::spawn(async move {
            for reply in script.iter().chain(script.last().into_iter().cycle()) {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let request = read_request(&mut stream).await;
                log.lock().unwrap().push(request);
                write_reply(stream.into_inner(), reply).await;
            }
        });
        Self { url, received }
    }

    pub fn get_requests(&self) -> Vec<ReceivedRequest> {
        self.received.lock().unwrap().clone()
    }

    pub fn count_requests(&self, method: &str) -> usize {
        self.get_requests().iter().filter(|request| request.method == method).count()
    }
}

pub async fn read_request(stream: &mut BufReader<TcpStream>) -> ReceivedRequest {
    let head = read_until(stream, "\r\n\r\n").await;
    let method = head.split(' ').next().unwrap().to_owned();
    let mut request = ReceivedRequest { method, head, body: String::new() };
    if let Some(length) = request.get_header("content-length") {
        let mut body = stream.take(length.parse().unwrap());
        body.read_to_string(&mut request.body).await.unwrap();
    } else if request.get_header("transfer-encoding").is_some() {
        request.body = read_until(stream, "0\r\n\r\n").await;
    }
    request
}

async fn read_until(stream: &mut BufReader<TcpStream>, end: &str) -> String {
    let mut text = String::new();
    while !text.ends_with(end) && stream.read_line(&mut text).await.unwrap() > 0 {}
    text
}

pub async fn write_reply(mut stream: TcpStream, reply: &Reply) {
    match reply {
        Reply::Raw(text) => stream.write_all(text.as_bytes()).await.unwrap(),
        #[cfg(feature = "compression")]
        Reply::Bytes(bytes) => stream.write_all(bytes).await.unwrap(),
        Reply::ResetMidBody => {
            stream.write_all(TRUNCATED_RESPONSE.as_bytes()).await.unwrap();
            stream.set_zero_linger().unwrap();
        }
        Reply::Stall(text) => {
            stream.write_all(text.as_bytes()).await.unwrap();
            tokio::time::pause();
            std::future::pending::<()>().await;
        }
    }
}

pub async fn bind_listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

/// A port that refuses connections for as long as the socket is held.
pub fn reserve_closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}

/// Knows no name, so that no test looks one up.
pub struct NoDns;

impl Resolve for NoDns {
    fn resolve(&self, _: Name) -> Resolving {
        Box::pin(async { Err(io::Error::other("no such host").into()) })
    }
}

pub fn create_client_builder() -> ClientBuilder {
    let builder = Client::builder().no_proxy().dns_resolver(NoDns);
    #[cfg(feature = "tls")]
    let builder = builder.tls_backend_preconfigured(crate::tls::create_tls_config(None));
    builder
}

pub fn create_client() -> Client {
    create_client_builder().build().unwrap()
}

/// Sends the request and reads the body, once.
pub async fn fetch_text(request: RequestBuilder) -> Result<String, retry_core::http::Error> {
    retry_core::http::send(request).await?.text().await
}

/// [`fetch`] under the default policy, with the waits skipped.
pub async fn fetch_with_retries(
    harness: &Harness,
    request: impl Fn() -> RequestBuilder,
) -> Result<String, retry_core::http::Error> {
    harness.run(retry_block!(async { fetch_text(request()).await })).await
}

pub fn get_class_and_category(error: &impl Transient) -> (Class, &'static str) {
    (error.classify(), error.category().unwrap())
}

/// Checks how a plain reqwest error, a `POST` and a `GET` to `url` are each classified.
pub async fn assert_fails(client: &Client, url: &str, class: Class, category: &str) {
    let plain = async { client.post(url).send().await?.error_for_status()?.text().await };
    assert_eq!(
        get_class_and_category(&plain.await.unwrap_err()),
        (class, category),
        "reqwest's own error"
    );
    assert_eq!(
        get_class_and_category(&fetch_text(client.post(url)).await.unwrap_err()),
        (class, category),
        "POST"
    );
    let repeatable = if class == Class::Uncertain { Class::Transient } else { class };
    assert_eq!(fetch_text(client.get(url)).await.unwrap_err().classify(), repeatable, "GET");
}

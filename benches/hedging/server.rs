//! A server that answers each request after the latency that was drawn for it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

/// Its default is simulated, and needs no I/O.
#[derive(Default)]
pub struct Server {
    /// The client and the URL of an HTTP server.
    endpoint: Option<(reqwest::Client, String)>,
    /// The requests of measured calls that the server has received.
    request_count: Arc<AtomicU32>,
}

impl Server {
    /// Starts an HTTP/1.1 server on loopback, on a thread that runs until the process exits.
    pub fn start_loopback() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let url = format!("http://{}", listener.local_addr()?);
        let client = reqwest::Client::builder().no_proxy().build()?;
        let server = Self { endpoint: Some((client, url)), ..Self::default() };
        let request_count = Arc::clone(&server.request_count);
        let accept_connections = async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve_connection(stream, Arc::clone(&request_count)));
            }
        };
        std::thread::spawn(move || runtime.block_on(accept_connections));
        Ok(server)
    }

    pub fn is_simulated(&self) -> bool {
        self.endpoint.is_none()
    }

    pub fn get_request_count(&self) -> u32 {
        self.request_count.load(Relaxed)
    }
}

/// Answers `GET /LATENCY_US/IS_MEASURED` until the client disconnects.
async fn serve_connection(stream: TcpStream, request_count: Arc<AtomicU32>) -> Result<()> {
    stream.set_nodelay(true)?;
    let mut lines = BufReader::new(stream).lines();
    while let Some(line) = lines.next_line().await? {
        if let ["GET", "", latency_us, is_measured, ..] =
            *line.split([' ', '/']).collect::<Vec<_>>()
        {
            request_count.fetch_add(is_measured.parse::<bool>()?.into(), Relaxed);
            sleep(Duration::from_micros(latency_us.parse()?)).await;
        } else if line.is_empty() {
            lines.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await?;
        }
    }
    Ok(())
}

/// One call. Its latencies are drawn in advance, so every client meets the same ones.
pub struct Call {
    pub server: Arc<Server>,
    pub latencies: [Duration; 2],
    pub attempt_count: AtomicUsize,
    pub is_measured: bool,
}

pub async fn send_request(call: Arc<Call>) -> io::Result<()> {
    let latency = call.latencies[call.attempt_count.fetch_add(1, Relaxed)];
    if let Some((client, url)) = &call.server.endpoint {
        let request = client.get(format!("{url}/{}/{}", latency.as_micros(), call.is_measured));
        request.send().await.map_err(io::Error::other)?;
    } else {
        call.server.request_count.fetch_add(call.is_measured.into(), Relaxed);
        sleep(latency).await;
    }
    Ok(())
}

//! Calls a flaky server on loopback, and prints each attempt and wait.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use retry_core::{Event, Outcome, Transient, http, observe, retry};

#[derive(Debug, thiserror::Error, Transient)]
enum ApiError {
    #[error("there is no order {0}")]
    #[permanent]
    NoSuchOrder(u32),
    #[error(transparent)]
    #[transient(transparent)] // it knows its own class, and the server's Retry-After
    Http(#[from] http::Error),
}

// The whole body runs again on each attempt.
#[retry(max = 3, base_ms = 200, budget_ms = 4000)]
async fn fetch_order(client: &reqwest::Client, api: &str, id: u32) -> Result<String, ApiError> {
    match http::send(client.get(format!("{api}/orders/{id}"))).await {
        Ok(response) => Ok(response.text().await?),
        Err(error) if error.http_status() == Some(404) => Err(ApiError::NoSuchOrder(id)),
        Err(error) => Err(error.into()),
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let api = start_flaky_server()?;
    // With TLS compiled in, reqwest builds no client without a provider.
    #[cfg(feature = "tls")]
    #[expect(deprecated, reason = "the example makes no handshake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().build()?;

    for (id, story) in [
        (1, "The server fails twice, then recovers"),
        (2, "The server asks for a second's rest, with Retry-After"),
        (3, "A permanent error is not retried"),
    ] {
        println!("{story}:");
        match observe(print_event, fetch_order(&client, &api, id)).await {
            Ok(order) => println!("  => {order}\n"),
            Err(error) => println!("  => error: {error}\n"),
        }
    }
    Ok(())
}

fn print_event(event: &Event) {
    print!("  attempt {}: ", event.attempt);
    if let Some(failure) = event.verdict {
        let status = failure.http_status.map(|status| format!("HTTP {status}"));
        print!("{}, ", status.as_deref().or(failure.category).unwrap_or("failed"));
    }
    match event.outcome {
        Outcome::Succeeded => println!("ok"),
        Outcome::Retrying { wait } => println!("waiting {} ms", wait.as_millis()),
        Outcome::GaveUp { reason } => println!("giving up ({reason})"),
        outcome => println!("{outcome:?}"),
    }
}

/// Gives these replies in turn, whatever it is asked. Returns its URL.
fn start_flaky_server() -> io::Result<String> {
    let replies = [
        ("503 Service Unavailable", ""),
        ("502 Bad Gateway", ""),
        ("200 OK", "order 1: two teapots"),
        ("429 Too Many Requests\r\nRetry-After: 1", ""),
        ("200 OK", "order 2: one kettle"),
        ("404 Not Found", ""),
    ];
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || -> io::Result<()> {
        for (head, body) in replies {
            let (mut stream, _) = listener.accept()?;
            // The request ends at its first empty line.
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            write!(stream, "HTTP/1.1 {head}\r\nConnection: close\r\n\r\n{body}")?;
        }
        Ok(())
    });
    Ok(url)
}

//! Downloads 100 MB from a loopback server that closes the connection every few megabytes.
//!
//! `cargo run --example download`

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use rand::rngs::SmallRng;
use rand::{Rng, RngExt, SeedableRng};
use retry_core::{Outcome, http, observe, policy};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

const MEGABYTE: usize = 1_000_000;
const FILE_LENGTH: usize = 100 * MEGABYTE;

#[tokio::main]
pub(crate) async fn main() -> Result<()> {
    let mut file = vec![0; FILE_LENGTH];
    SmallRng::seed_from_u64(1).fill_bytes(&mut file);
    let expected_hash = Sha256::digest(&file);
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/file", listener.local_addr()?);
    tokio::spawn(serve_file(listener, file));

    let client = reqwest::Client::builder().no_proxy().build()?;
    // Three attempts are enough for any number of interruptions, since new bytes restart the limit.
    let mut chunks = http::download(client.get(url), policy!(max = 3, base_ms = 10));
    let (mut hasher, mut byte_count) = (Sha256::new(), 0);
    let print_retry = |event: &retry_core::Event| {
        if let Outcome::Retrying { wait } = event.outcome {
            println!("  connection {} was interrupted; resuming in {wait:?}", event.attempt);
        }
    };
    observe(print_retry, async {
        while let Some(chunk) = chunks.try_next().await? {
            hasher.update(&chunk);
            byte_count += chunk.len();
            if byte_count % (10 * MEGABYTE) < chunk.len() {
                println!("{} of {} MB", byte_count / MEGABYTE, FILE_LENGTH / MEGABYTE);
            }
        }
        anyhow::Ok(())
    })
    .await?;

    ensure!(hasher.finalize() == expected_hash, "the SHA-256 hash differs from the server's");
    println!("received {byte_count} bytes; the SHA-256 hash matches");
    Ok(())
}

/// Declares the rest of `file` in each response, and sends at most 2 to 6 MB of it.
async fn serve_file(listener: TcpListener, file: Vec<u8>) -> Result<()> {
    let mut rng = SmallRng::seed_from_u64(2);
    loop {
        let (mut connection, _) = listener.accept().await?;
        let (mut lines, mut start) = (BufReader::new(&mut connection).lines(), 0);
        while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
            if let Some(range) = line.strip_prefix("range: bytes=") {
                start = range.trim_end_matches('-').parse()?;
            }
        }
        let status = if start == 0 { "200 OK" } else { "206 Partial Content" };
        let head = format!(
            "HTTP/1.1 {status}\r\netag: \"v1\"\r\ncontent-length: {}\r\n\
             content-range: bytes {start}-{}/{FILE_LENGTH}\r\n\r\n",
            FILE_LENGTH - start,
            FILE_LENGTH - 1,
        );
        let end = FILE_LENGTH.min(start + rng.random_range(2 * MEGABYTE..6 * MEGABYTE));
        connection.write_all(head.as_bytes()).await?;
        connection.write_all(&file[start..end]).await?;
    }
}

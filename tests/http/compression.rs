//! Compressed bodies that the connection's close delimits.

use std::io::Read;

use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};
use retry_core::Class::{Permanent, Uncertain};

use crate::server::*;

/// Each `Content-Encoding`, with a body in that encoding.
fn create_bodies() -> [(&'static str, Vec<u8>); 2] {
    let text: String = (0..2000).map(|number| number.to_string()).collect();
    let (mut gzip, mut deflate) = (Vec::new(), Vec::new());
    GzEncoder::new(text.as_bytes(), Compression::fast()).read_to_end(&mut gzip).unwrap();
    ZlibEncoder::new(text.as_bytes(), Compression::fast()).read_to_end(&mut deflate).unwrap();
    [("gzip", gzip), ("deflate", deflate)]
}

async fn start_server(encoding: &str, body: &[u8]) -> Server {
    let head = format!("HTTP/1.1 200 OK\r\ncontent-encoding: {encoding}\r\n\r\n");
    Server::start([Reply::Bytes([head.as_bytes(), body].concat())]).await
}

#[tokio::test]
async fn a_truncated_body_is_a_lost_connection() {
    for (encoding, body) in create_bodies() {
        let server = start_server(encoding, &body).await;
        assert!(fetch_text(create_client().get(&server.url)).await.unwrap().ends_with("1999"));
        for length in [1, 12, body.len() / 2, body.len() - 1] {
            let server = start_server(encoding, &body[..length]).await;
            assert_fails(&create_client(), &server.url, Uncertain, "ConnectionLost").await;
        }
    }
}

#[tokio::test]
async fn a_corrupt_body_is_permanent() {
    for (encoding, mut body) in create_bodies() {
        body[0] ^= 0xff;
        let server = start_server(encoding, &body).await;
        assert_fails(&create_client(), &server.url, Permanent, "Decode").await;
    }
}

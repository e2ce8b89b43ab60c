//! `http::download` and `Response::bytes_stream`.

use futures_util::{StreamExt, TryStreamExt};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use reqwest::RequestBuilder;
use retry_core::http::{Error, download, send};
use retry_core::testing::Harness;
use retry_core::{Class, Policy, StopReason, Transient, retry_block};

use crate::server::*;

#[path = "../../examples/download.rs"]
mod example;

const FILE: &str = "abcdefghijklmnopqrstuvwxyz";
const TAG: &str = "etag: \"v1\"\r\n";
const MODIFIED: &str = "last-modified: Sun, 06 Nov 1994 08:00:00 GMT\r\n";

/// A response that may declare more than `body`, and then closes the connection.
fn make_reply(status: u16, headers: &str, body: &str) -> Reply {
    Reply::Raw(format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n{body}"))
}

/// Declares the whole file, and sends it up to `end`.
fn make_full_reply(headers: &str, end: usize) -> Reply {
    make_reply(200, &format!("{headers}content-length: 26\r\n"), &FILE[..end])
}

/// Declares the file from `start`, and sends it up to `end`.
fn make_partial_reply(headers: &str, start: usize, end: usize) -> Reply {
    let range = format!("content-range: bytes {start}-25/26\r\ncontent-length: {}\r\n", 26 - start);
    make_reply(206, &(range + headers), &FILE[start..end])
}

/// One HTTP/1.1 chunk, and then `trailer`.
fn make_chunked_reply(status: u16, headers: &str, body: &str, trailer: &str) -> Reply {
    let headers = format!("{headers}transfer-encoding: chunked\r\n");
    make_reply(status, &headers, &format!("{:x}\r\n{body}\r\n{trailer}", body.len()))
}

const LAST_CHUNK: &str = "0\r\n\r\n";

struct Download {
    body: Vec<u8>,
    error: Option<Error>,
    harness: Harness,
}

impl Download {
    async fn run_request(request: RequestBuilder) -> Self {
        let harness = Harness::new();
        let task =
            tokio::spawn(harness.run(download(request, Policy::DEFAULT).collect::<Vec<_>>()));
        let mut items = task.await.unwrap();
        let error = items.pop_if(|item| item.is_err()).and_then(Result::err);
        Self { body: items.into_iter().flat_map(Result::unwrap).collect(), error, harness }
    }

    async fn run_script(script: impl Into<Vec<Reply>>) -> (Self, Server) {
        let server = Server::start(script).await;
        (Self::run_request(create_client().get(&server.url)).await, server)
    }

    #[track_caller]
    fn assert_complete(&self) {
        assert!(self.error.is_none(), "{:?}", self.error);
        assert_eq!(self.body, FILE.as_bytes());
    }

    #[track_caller]
    fn assert_failed(&self, byte_count: usize, category: &str) {
        assert_eq!(self.error.as_ref().and_then(Transient::category), Some(category));
        assert_eq!(self.body, FILE.as_bytes()[..byte_count]);
    }
}

fn list_header_values(server: &Server, name: &str) -> Vec<String> {
    server
        .get_requests()
        .iter()
        .map(|request| request.get_header(name).unwrap_or("-").to_owned())
        .collect()
}

#[tokio::test]
async fn an_interrupted_body_resumes_with_range_and_if_range() {
    let script = [
        make_full_reply(TAG, 5),
        create_status_reply(503),
        make_partial_reply(TAG, 5, 9),
        make_partial_reply(TAG, 9, 26),
    ];
    let (download, server) = Download::run_script(script).await;
    download.assert_complete();
    assert_eq!(list_header_values(&server, "range"), ["-", "bytes=5-", "bytes=5-", "bytes=9-"]);
    assert_eq!(list_header_values(&server, "if-range"), ["-", "\"v1\"", "\"v1\"", "\"v1\""]);
    assert_eq!(list_header_values(&server, "accept-encoding"), ["identity"; 4]);
    assert!(download.harness.events().iter().all(|event| event.operation == "download"));
}

#[tokio::test]
async fn every_byte_is_delivered_once_whatever_the_server_repeats() {
    for seed in 0..40 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let mut offset = rng.random_range(1..10);
        let mut script = vec![make_full_reply(TAG, offset)];
        while offset < 26 {
            let (start, end) = (rng.random_range(0..=offset), rng.random_range(offset + 1..=26));
            let short_range = format!("{TAG}content-range: bytes {start}-{}/*\r\n", end - 1);
            script.extend(rng.random_bool(0.3).then(create_lost_reply));
            script.push(match rng.random_range(0..5) {
                0 => make_full_reply(TAG, end),
                1 => make_partial_reply(TAG, offset, end),
                2 => make_partial_reply(TAG, start, end),
                3 => create_reply(206, &short_range, &FILE[start..end]),
                _ => make_chunked_reply(206, &short_range, &FILE[start..end], ""),
            });
            offset = end;
        }
        let request_count = script.len();
        let (download, server) = Download::run_script(script).await;
        download.assert_complete();
        assert_eq!(server.count_requests("GET"), request_count, "seed {seed}");
    }
}

#[tokio::test]
async fn repeated_bytes_are_not_progress() {
    let (download, server) = Download::run_script([make_full_reply(TAG, 5)]).await;
    assert_eq!(download.body, b"abcde");
    assert_eq!(
        (server.count_requests("GET"), download.harness.stops()),
        (3, vec![StopReason::Attempts])
    );
}

#[tokio::test]
async fn a_changed_file_is_never_spliced() {
    let new_tag = "etag: \"v2\"\r\n";
    for second_reply in [
        make_full_reply(new_tag, 26),
        make_full_reply("", 26),
        make_partial_reply(new_tag, 5, 26),
        make_partial_reply("etag: W/\"v1\"\r\n", 5, 26),
        make_partial_reply("", 5, 26),
        make_partial_reply(&format!("{TAG}content-encoding: compress\r\n"), 5, 26),
        create_reply(200, TAG, "a shorter file"),
        create_reply(206, &format!("{TAG}content-range: bytes 5-6/27\r\n"), "FG"),
        create_status_reply(204),
    ] {
        let (download, server) =
            Download::run_script([make_full_reply(TAG, 5), second_reply]).await;
        download.assert_failed(5, "FileChanged");
        assert_eq!(server.count_requests("GET"), 2);
    }
}

#[tokio::test]
async fn a_redirect_must_keep_its_path() {
    for (location, is_same_file) in [("/v1?signature=2", true), ("/v2", false)] {
        let script = [
            create_redirect_reply(302, "/v1?signature=1"),
            make_full_reply(TAG, 5),
            create_redirect_reply(302, location),
            make_partial_reply(TAG, 5, 26),
        ];
        let (download, _) = Download::run_script(script).await;
        if is_same_file {
            download.assert_complete();
        } else {
            download.assert_failed(5, "FileChanged");
        }
    }
}

#[tokio::test]
async fn the_file_may_change_before_its_first_byte() {
    for headers in ["etag: \"v0\"\r\n", ""] {
        let script =
            [make_full_reply(headers, 0), make_full_reply(TAG, 5), make_partial_reply(TAG, 5, 26)];
        Download::run_script(script).await.0.assert_complete();
    }
}

#[tokio::test]
async fn a_wrong_content_range_is_an_error() {
    for range in [
        "bytes 6-7/26",
        "bytes 3-4/26",
        "bytes 5-25/26",
        "bytes 6-5/26",
        "bytes 5-6/6",
        "bytes 5-18446744073709551615/26",
        "bytes */26",
        "bytes 5-6",
        "items 5-6/26",
        "",
    ] {
        let second_reply = create_reply(206, &format!("{TAG}content-range: {range}\r\n"), "fg");
        let (download, _) = Download::run_script([make_full_reply(TAG, 5), second_reply]).await;
        download.assert_failed(5, "InvalidRange");
    }
    let headers = format!("{TAG}content-range: bytes 5-5/26\r\n");
    let script = [make_full_reply(TAG, 5), make_chunked_reply(206, &headers, FILE, LAST_CHUNK)];
    Download::run_script(script).await.0.assert_failed(5, "InvalidRange");
}

#[tokio::test]
async fn a_body_with_no_strong_validator_is_not_resumed() {
    let old_file = format!("{MODIFIED}date: Sun, 06 Nov 1994 08:01:00 GMT\r\n");
    let new_file = format!("{MODIFIED}date: Sun, 06 Nov 1994 08:00:59 GMT\r\n");
    for headers in ["", "etag: \r\n", MODIFIED, &new_file, &format!("etag: W/\"v1\"\r\n{old_file}")]
    {
        let (download, server) = Download::run_script([make_full_reply(headers, 5)]).await;
        download.assert_failed(5, "NoValidator");
        let message = download.error.unwrap().to_string();
        assert!(message.contains("at byte 5") && message.contains("`ETag`"), "{message}");
        assert_eq!((server.count_requests("GET"), download.harness.waits()), (1, vec![]));
        Download::run_script([make_full_reply(headers, 26)]).await.0.assert_complete();
    }

    let script = [make_full_reply(&old_file, 5), make_partial_reply(MODIFIED, 5, 26)];
    let (download, server) = Download::run_script(script).await;
    download.assert_complete();
    assert_eq!(list_header_values(&server, "if-range"), ["-", "Sun, 06 Nov 1994 08:00:00 GMT"]);
}

/// RFC 9110, section 15.3.7: the 206 to an `If-Range` should not repeat these headers.
#[tokio::test]
async fn a_range_of_the_same_length_may_omit_last_modified_and_content_encoding() {
    let old_file = format!("{MODIFIED}date: Sun, 06 Nov 1994 08:01:00 GMT\r\n");
    let encoded_file = format!("{TAG}content-encoding: compress\r\n");
    for (first_headers, headers) in [(&old_file, ""), (&encoded_file, TAG)] {
        let first_reply = make_full_reply(first_headers, 5);
        let script = [first_reply.clone(), make_partial_reply(headers, 5, 26)];
        Download::run_script(script).await.0.assert_complete();

        let unknown_length = format!("{headers}content-range: bytes 5-25/*\r\n");
        for second_reply in [
            make_full_reply(headers, 26),
            create_reply(206, &unknown_length, &FILE[5..]),
            make_partial_reply("last-modified: Mon, 07 Nov 1994 08:00:00 GMT\r\n", 5, 26),
        ] {
            let script = [first_reply.clone(), second_reply];
            Download::run_script(script).await.0.assert_failed(5, "FileChanged");
        }
    }
}

#[tokio::test]
async fn a_body_of_unknown_length_is_requested_whole() {
    let first_reply = make_chunked_reply(200, TAG, &FILE[..5], "");
    let script = [first_reply.clone(), make_chunked_reply(200, TAG, FILE, LAST_CHUNK)];
    let (download, server) = Download::run_script(script).await;
    download.assert_complete();
    assert_eq!(list_header_values(&server, "range"), ["-", "-"]);

    let script = [first_reply, make_chunked_reply(200, TAG, "abc", LAST_CHUNK)];
    Download::run_script(script).await.0.assert_failed(5, "Incomplete");
}

#[tokio::test]
async fn a_file_that_is_shorter_than_the_delivered_bytes_has_changed() {
    for body in ["", "abcd"] {
        let script = [make_chunked_reply(200, TAG, &FILE[..5], ""), create_reply(200, TAG, body)];
        Download::run_script(script).await.0.assert_failed(5, "FileChanged");
    }
}

#[tokio::test]
async fn a_status_that_does_not_carry_the_file_is_an_error() {
    for code in [202, 206, 304, 404, 416] {
        let (download, server) =
            Download::run_script([create_reply(code, "", "not the file")]).await;
        download.assert_failed(0, "Status");
        assert_eq!(download.error.unwrap().status().unwrap(), code);
        assert_eq!(server.count_requests("GET"), 1);
    }
    for code in [200, 204] {
        let (download, _) = Download::run_script([create_status_reply(code)]).await;
        assert!(download.body.is_empty() && download.error.is_none());
    }
}

#[tokio::test]
async fn a_request_that_cannot_be_resumed_is_not_sent() {
    let server = Server::start([create_ok_reply()]).await;
    for request in [
        create_client().post(&server.url),
        create_client().get(&server.url).header("range", "bytes=5-"),
        create_client().get(&server.url).body(reqwest::Body::wrap(String::from("streamed"))),
        create_client().get("not a URL"),
    ] {
        Download::run_request(request).await.assert_failed(0, "InvalidRequest");
    }
    assert!(server.get_requests().is_empty());
}

#[tokio::test]
async fn bytes_stream_yields_the_body_and_classifies_its_failure() {
    let server = Server::start([make_full_reply("", 26), make_full_reply("", 5)]).await;
    let chunks = send(create_client().get(&server.url)).await.unwrap().bytes_stream();
    assert_eq!(chunks.try_collect::<Vec<_>>().await.unwrap().concat(), FILE.as_bytes());

    for (method, class) in [("GET", Class::Transient), ("POST", Class::Uncertain)] {
        let request = create_client().request(method.parse().unwrap(), &server.url);
        let mut chunks = send(request).await.unwrap().bytes_stream();
        assert_eq!(chunks.next().await.unwrap().unwrap(), "abcde");
        assert_eq!(chunks.next().await.unwrap().unwrap_err().classify(), class);
        assert!(chunks.next().await.is_none());
    }
}

#[tokio::test]
async fn an_enclosing_call_can_restart_a_changed_file() {
    let server =
        Server::start([make_full_reply("etag: \"v0\"\r\n", 5), make_full_reply(TAG, 26)]).await;
    let is_changed = |error: &Error| error.category() == Some("FileChanged");
    let call = retry_block!(when = is_changed, async {
        download(create_client().get(&server.url), Policy::DEFAULT).try_collect::<Vec<_>>().await
    });
    assert_eq!(Harness::new().run(call).await.unwrap().concat(), FILE.as_bytes());
    assert_eq!(list_header_values(&server, "range"), ["-", "bytes=5-", "-"]);
}

/// The server ignores `Accept-Encoding: identity`, and its ranges count compressed bytes.
#[cfg(feature = "compression")]
#[tokio::test]
async fn a_compressed_transfer_gives_the_right_bytes() {
    use std::io::Read;

    let text: Vec<u8> = (0..30_000).flat_map(|number| number.to_string().into_bytes()).collect();
    let mut gzip = Vec::new();
    flate2::read::GzEncoder::new(&*text, flate2::Compression::fast())
        .read_to_end(&mut gzip)
        .unwrap();
    let length = gzip.len();
    let make_gzip_reply = |start: usize, end: usize| {
        let (status, last) = (if start == 0 { 200 } else { 206 }, length - 1);
        let head = format!(
            "HTTP/1.1 {status} X\r\n{TAG}content-encoding: gzip\r\ncontent-length: {}\r\n\
             content-range: bytes {start}-{last}/{length}\r\n\r\n",
            length - start
        );
        Reply::Bytes([head.as_bytes(), &gzip[start..end]].concat())
    };
    for end in [length / 3, length - 1] {
        for (is_decompressed, start, expected_body) in [(true, 0, &text), (false, end, &gzip)] {
            let server =
                Server::start([make_gzip_reply(0, end), make_gzip_reply(start, length)]).await;
            let client = create_client_builder().gzip(is_decompressed).build().unwrap();
            let download = Download::run_request(client.get(&server.url)).await;
            assert!(
                download.error.is_none() && download.body == *expected_body,
                "{:?}",
                download.error
            );
            let range = if is_decompressed { "-".into() } else { format!("bytes={end}-") };
            assert_eq!(list_header_values(&server, "range"), ["-", &range]);
        }
    }
}

/// After `NO_ERROR`, a client may report a clean end of the body.
#[cfg(feature = "tls")]
#[tokio::test]
async fn a_reset_http2_stream_with_no_validator_is_not_resumed() {
    for reason in [h2::Reason::NO_ERROR, h2::Reason::CANCEL, h2::Reason::INTERNAL_ERROR] {
        let (listener, url) = bind_listener().await;
        let (body_sender, mut body_receiver) = tokio::sync::mpsc::unbounded_channel();
        tokio::spawn(async move {
            let (socket, _) = listener.accept().await.unwrap();
            let mut connection = h2::server::handshake(socket).await.unwrap();
            while let Some(Ok((_, mut responder))) = connection.accept().await {
                let response = http::Response::builder().header("content-length", 26).body(());
                let mut body = responder.send_response(response.unwrap(), false).unwrap();
                body.send_data(FILE[..5].into(), false).unwrap();
                body_sender.send(body).unwrap();
            }
        });
        let client = create_client_builder().http2_prior_knowledge().build().unwrap();
        let mut chunks = download(client.get(url), retry_core::policy!(max = 1));
        assert_eq!(chunks.next().await.unwrap().unwrap(), "abcde");
        body_receiver.recv().await.unwrap().send_reset(reason);
        let error = chunks.next().await.unwrap().unwrap_err();
        assert_eq!(get_class_and_category(&error), (Class::Permanent, "NoValidator"), "{reason:?}");
    }
}

#[test]
fn the_example_downloads_its_file() {
    #[cfg(feature = "tls")]
    drop(rustls::crypto::CryptoProvider::clone(&crate::tls::create_provider()).install_default());
    example::main().unwrap();
}

#[tokio::test]
async fn a_dead_host_does_not_limit_the_retries_of_another() {
    let (client, (_port, dead_url)) = (create_client(), reserve_closed_port());
    let server = Server::start([create_status_reply(503), make_full_reply(TAG, 26)]).await;
    let call = retry_block!(max = 2, idempotent, attempt = attempt, async {
        let url = if attempt.number() == 1 { &dead_url } else { &server.url };
        download(client.get(url), Policy::DEFAULT).try_collect::<Vec<_>>().await
    });
    assert_eq!(Harness::new().run(call).await.unwrap().concat(), FILE.as_bytes());
}

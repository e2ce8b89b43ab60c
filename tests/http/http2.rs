//! HTTP/2's resets, and reqwest's own retries of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use h2::Reason;
use reqwest::Client;
use retry_core::Class::{Transient, Uncertain};
use retry_core::http::send;
use retry_core::testing::Harness;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::server::*;

#[derive(Clone)]
enum StreamAction {
    Reset(Reason),
    /// Closes the connection with a `GOAWAY` that counts the stream as accepted.
    GoAway(Reason),
    ResetMidBody(Reason),
    SeeOther(String),
}

/// Returns the URL, and the number of streams so far.
async fn start_h2_server(action: StreamAction) -> (String, Arc<AtomicUsize>) {
    let (listener, url) = bind_listener().await;
    let streams = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&streams);
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(serve_connection(socket, action.clone(), Arc::clone(&counter)));
        }
    });
    (url, streams)
}

async fn serve_connection(
    socket: tokio::net::TcpStream,
    action: StreamAction,
    streams: Arc<AtomicUsize>,
) {
    let mut connection = h2::server::handshake(socket).await.unwrap();
    while let Some(Ok((request, mut respond))) = connection.accept().await {
        streams.fetch_add(1, Ordering::Relaxed);
        match action {
            StreamAction::Reset(reason) => respond.send_reset(reason),
            StreamAction::GoAway(reason) => connection.abrupt_shutdown(reason),
            StreamAction::ResetMidBody(reason) => {
                let mut body = respond.send_response(http::Response::new(()), false).unwrap();
                // A reset would discard headers that are still queued.
                tokio::spawn(async move {
                    tokio::task::yield_now().await;
                    body.send_reset(reason);
                });
            }
            StreamAction::SeeOther(ref to) => {
                let response = http::Response::builder().status(303).header("location", to);
                respond.send_response(response.body(()).unwrap(), true).unwrap();
            }
        }
        drop(request);
    }
}

fn create_h2_client() -> Client {
    create_client_builder().http2_prior_knowledge().build().unwrap()
}

#[tokio::test]
async fn a_refused_stream_is_transient() {
    let (url, _) = start_h2_server(StreamAction::Reset(Reason::REFUSED_STREAM)).await;
    assert_fails(&create_h2_client(), &url, Transient, "StreamRefused").await;
}

#[tokio::test]
async fn a_stream_that_a_graceful_goaway_leaves_out_is_transient() {
    // As raw frames, because h2's server always counts a stream that it has read.
    const SETTINGS: &[u8] = &[0, 0, 0, 4, 0, 0, 0, 0, 0];
    const GOAWAY_AFTER_STREAM_0: &[u8] = &[0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

    let (listener, url) = bind_listener().await;
    tokio::spawn(async move {
        let (mut socket, mut received_bytes) = (listener.accept().await.unwrap().0, Vec::new());
        while !received_bytes.ends_with(b"pay") {
            assert_ne!(socket.read_buf(&mut received_bytes).await.unwrap(), 0);
        }
        socket.write_all(&[SETTINGS, GOAWAY_AFTER_STREAM_0].concat()).await.unwrap();
        socket.read_to_end(&mut received_bytes).await
    });
    let client = create_client_builder()
        .http2_prior_knowledge()
        .retry(reqwest::retry::never())
        .build()
        .unwrap();
    let error = send(client.post(url).body("pay")).await.unwrap_err();
    assert_eq!(get_class_and_category(&error), (Transient, "StreamRefused"));
}

#[tokio::test]
async fn a_stream_that_was_accepted_and_then_ended_is_uncertain() {
    for action in [
        StreamAction::Reset(Reason::INTERNAL_ERROR),
        StreamAction::Reset(Reason::CANCEL),
        StreamAction::Reset(Reason::NO_ERROR),
        StreamAction::GoAway(Reason::NO_ERROR),
        StreamAction::GoAway(Reason::INTERNAL_ERROR),
        StreamAction::ResetMidBody(Reason::INTERNAL_ERROR),
        StreamAction::ResetMidBody(Reason::REFUSED_STREAM),
    ] {
        let (url, _) = start_h2_server(action).await;
        let client = create_client_builder()
            .http2_prior_knowledge()
            .pool_max_idle_per_host(0)
            .build()
            .unwrap();
        assert_fails(&client, &url, Uncertain, "ConnectionLost").await;
    }
}

#[tokio::test]
async fn a_redirect_to_the_result_is_seen() {
    let (_port, closed) = reserve_closed_port();
    let (url, _) = start_h2_server(StreamAction::SeeOther(closed)).await;
    let client = create_h2_client();
    for post in [client.post(&url), client.post(&url).json(&[1])] {
        assert_eq!(get_class_and_category(&send(post).await.unwrap_err()), (Uncertain, "Connect"));
    }
}

#[tokio::test]
async fn reqwest_resends_a_refused_stream_twice_unless_told_not_to() {
    let never = create_client_builder().http2_prior_knowledge().retry(reqwest::retry::never());
    for (client, sent) in [(create_h2_client(), 9), (never.build().unwrap(), 3)] {
        let (url, streams) = start_h2_server(StreamAction::Reset(Reason::REFUSED_STREAM)).await;
        fetch_with_retries(&Harness::new(), || client.post(&url).body("pay")).await.unwrap_err();
        assert_eq!(streams.load(Ordering::Relaxed), sent);
    }
}

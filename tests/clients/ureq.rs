use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use retry_core::Class::{Permanent, RateLimited, Transient, Uncertain};
use retry_core::http::ureq::{Error, send};
use retry_core::testing::Harness;
use retry_core::{StopReason, retry};
use ureq::http::Request;
use ureq::{Agent, Proxy};

use crate::support::{assert_classified, reserve_closed_port, start_listener};

/// Closes the connection with no response.
const LOST: &[u8] = b"";
/// Keeps the connection open with no response.
const STALLED: &[u8] = b"stalled";

fn create_reply(status: u16, headers: &str) -> Vec<u8> {
    format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 4\r\n{headers}\r\ndone")
        .into()
}

fn create_redirect(location: &str) -> Vec<u8> {
    create_reply(303, &format!("location: {location}\r\n"))
}

struct Server {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Sends `replies` in order, and then repeats the last.
    fn start(replies: &[&[u8]]) -> Self {
        let replies: Vec<_> = replies.iter().map(|reply| reply.to_vec()).collect();
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let log = Arc::clone(&requests);
        let port = start_listener(move |mut stream| {
            let request = read_request(&mut BufReader::new(&stream));
            let index = {
                let mut log = log.lock().unwrap();
                log.push(request);
                log.len().min(replies.len()) - 1
            };
            match &*replies[index] {
                STALLED => _ = io::copy(&mut stream, &mut io::sink()),
                reply => stream.write_all(reply).unwrap(),
            }
        });
        Self { url: format!("http://127.0.0.1:{port}/"), requests }
    }

    /// The method and body of each request.
    fn get_requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(reader: &mut impl BufRead) -> String {
    let head: Vec<_> =
        reader.lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert!(!head.iter().any(|line| line.starts_with("transfer-encoding")));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
    let body = io::read_to_string(reader.take(length.unwrap_or("0").parse().unwrap())).unwrap();
    format!("{} {body}", head[0].split(' ').next().unwrap()).trim().to_owned()
}

fn create_agent() -> Agent {
    Agent::config_builder().proxy(None).build().into()
}

#[retry]
fn fetch(method: &str, url: &str, body: &str) -> Result<String, Error> {
    let request = Request::builder().method(method).uri(url).body(body)?;
    Ok(send(&create_agent(), request)?.body_mut().read_to_string()?)
}

#[test]
fn a_bare_error_is_classified() {
    let get = |url: &str| create_agent().get(url).call()?.body_mut().read_to_string();
    let truncated_gzip =
        b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\n\r\n\x1f\x8b\x08\0\0\0\0\0\0\x03K";
    for (reply, expected) in [
        (&*create_reply(404, ""), (Permanent, "Status", false)),
        (&create_reply(429, ""), (RateLimited, "Status", false)),
        (&create_reply(503, ""), (Uncertain, "Status", true)),
        (&create_redirect("/"), (Permanent, "Redirect", true)),
        (LOST, (Uncertain, "ConnectionLost", true)),
        (b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf", (Uncertain, "ConnectionLost", true)),
        (truncated_gzip, (Uncertain, "ConnectionLost", true)),
        (b"not HTTP\r\n\r\n", (Permanent, "Ureq", true)),
    ] {
        assert_classified(get(&Server::start(&[reply]).url).unwrap_err(), expected);
    }
    let (_socket, port) = reserve_closed_port();
    let error = get(&format!("http://127.0.0.1:{port}")).unwrap_err();
    assert_classified(error, (Transient, "CannotConnect", false));
    assert_classified(get("/no-host").unwrap_err(), (Permanent, "InvalidRequest", false));
}

#[test]
fn a_response_timeout_is_uncertain() {
    let request = create_agent().get(&Server::start(&[STALLED]).url).config();
    let error = request.timeout_recv_response(Some(Duration::from_millis(1))).build().call();
    assert_classified(error.unwrap_err(), (Uncertain, "TimedOut", true));
}

#[test]
fn a_failed_proxy_tunnel_is_transient_unless_it_needs_credentials() {
    let (_socket, port) = reserve_closed_port();
    for (status, expected) in
        [(502, (Transient, "CannotConnect", false)), (407, (Permanent, "Handshake", false))]
    {
        let proxy = Proxy::new(&Server::start(&[&create_reply(status, "")]).url).unwrap();
        let agent: Agent = Agent::config_builder().proxy(Some(proxy)).build().into();
        assert_classified(
            agent.get(format!("https://127.0.0.1:{port}")).call().unwrap_err(),
            expected,
        );
    }
}

#[test]
fn only_an_idempotent_method_is_repeated_after_a_possible_effect() {
    for failure in [LOST, &create_reply(500, ""), &create_reply(503, "")] {
        for (method, body, expected_count) in [
            ("GET", "", 2),
            ("DELETE", "", 2),
            ("PUT", "", 2),
            ("PUT", "order", 2),
            ("POST", "", 1),
            ("POST", "order", 1),
            ("PATCH", "order", 1),
        ] {
            let server = Server::start(&[failure, &create_reply(200, "")]);
            let result = Harness::new().run_blocking(|| fetch(method, &server.url, body));
            assert_eq!(
                server.get_requests(),
                vec![format!("{method} {body}").trim(); expected_count]
            );
            assert_eq!(result.ok().as_deref(), (expected_count == 2).then_some("done"));
        }
    }
}

#[test]
fn a_rejected_write_is_repeated_after_the_hint() {
    for status in [429, 503] {
        let server =
            Server::start(&[&create_reply(status, "retry-after: 7\r\n"), &create_reply(200, "")]);
        let harness = Harness::new();
        harness.run_blocking(|| fetch("POST", &server.url, "order")).unwrap();
        assert_eq!(server.get_requests(), ["POST order"; 2]);
        assert!(harness.waits()[0] >= Duration::from_secs(7));
    }
}

#[test]
fn a_refused_write_is_repeated_if_its_body_was_not_read() {
    let (_socket, port) = reserve_closed_port();
    for (body, expected_count) in [("order", 3), ("", 1)] {
        let harness = Harness::new();
        harness
            .run_blocking(|| fetch("POST", &format!("http://127.0.0.1:{port}"), body))
            .unwrap_err();
        assert_eq!(harness.attempts(), expected_count);
    }
}

#[test]
fn a_redirected_write_is_not_repeated() {
    let (_socket, port) = reserve_closed_port();
    for location in ["/", "/result", &format!("http://127.0.0.1:{port}")] {
        for body in ["order", ""] {
            let server = Server::start(&[&create_redirect(location), &create_reply(429, "")]);
            let harness = Harness::new();
            harness.run_blocking(|| fetch("POST", &server.url, body)).unwrap_err();
            assert_eq!((harness.attempts(), harness.stops()), (1, vec![StopReason::Uncertain]));
        }
    }
    let server = Server::start(&[&create_redirect("/result"), &create_reply(200, "")]);
    assert_eq!(fetch("POST", &server.url, "order").unwrap(), "done");
    assert_eq!(server.get_requests(), ["POST order", "GET"]);
}

#[test]
fn a_later_failure_repeats_only_an_idempotent_method() {
    #[retry]
    fn send_then_fail(method: &str, url: &str) -> io::Result<()> {
        send(&create_agent(), Request::builder().method(method).uri(url).body("order").unwrap())
            .unwrap();
        Err(io::ErrorKind::ConnectionRefused.into())
    }

    for (method, expected_count) in [("POST", 1), ("PUT", 3)] {
        let server = Server::start(&[&create_reply(200, "")]);
        Harness::new().run_blocking(|| send_then_fail(method, &server.url)).unwrap_err();
        assert_eq!(server.get_requests().len(), expected_count);
    }
}

#[test]
fn an_error_status_keeps_its_ureq_error() {
    let error =
        || fetch("POST", &Server::start(&[&create_reply(404, "")]).url, "order").unwrap_err();
    assert_classified(error(), (Permanent, "Status", false));
    assert!(matches!(error().into_inner(), ureq::Error::StatusCode(404)));
}

#[test]
fn a_decode_error_does_not_quote_the_response() {
    let server = Server::start(&[b"HTTP/1.1 200 X\r\ncontent-length: 8\r\n\r\n\"secret\""]);
    let mut response = send(&create_agent(), Request::get(&server.url).body("").unwrap()).unwrap();
    let error = Error::from(response.body_mut().read_json::<u32>().unwrap_err());
    assert_eq!(error.to_string(), "invalid JSON at line 1 column 8");
    assert!(!format!("{error:?}").contains("secret"));
    assert!(error.into_inner().to_string().contains("secret"));
}

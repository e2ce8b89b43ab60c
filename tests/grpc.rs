//! gRPC, against a real tonic server on loopback.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::uri::PathAndQuery;
use retry_core::Class::{Permanent, RateLimited, Transient, Uncertain};
use retry_core::testing::Harness;
use retry_core::{Class, StopReason, Verdict, retry};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpSocket};
use tonic::client::Grpc;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Request, Response, Status};
use tonic_prost::ProstCodec;
use tonic_types::{ErrorDetails, StatusExt};
use tower::service_fn;

const HOUR: Duration = Duration::from_hours(1);

/// What the server does with a call.
#[derive(Clone)]
enum Reply {
    Echo,
    Fail(Code, Option<&'static str>),
    Status(Status),
    /// Pauses the clock, so that a timeout comes at once.
    Stall,
}

struct EchoServer {
    endpoint: Endpoint,
    calls: Arc<Mutex<usize>>,
}

impl EchoServer {
    /// Gives the replies in turn, and the last one from then on.
    async fn start(script: impl Into<Arc<[Reply]>>) -> Self {
        let (listener, endpoint) = bind_listener().await;
        let calls = Arc::new(Mutex::new(0));
        let (script, counter) = (script.into(), Arc::clone(&calls));
        let method = service_fn(move |request| {
            let mut calls = counter.lock().unwrap();
            *calls += 1;
            handle_request(script[script.len().min(*calls) - 1].clone(), request)
        });
        let service = service_fn(move |request: http::Request<tonic::body::Body>| {
            let mut grpc = tonic::server::Grpc::new(ProstCodec::<String, String>::default());
            let method = method.clone();
            async move { Ok::<_, Infallible>(grpc.unary(method, request).await) }
        });
        tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));
        Self { endpoint, calls }
    }

    fn get_call_count(&self) -> usize {
        *self.calls.lock().unwrap()
    }
}

async fn handle_request(
    reply: Reply,
    request: Request<String>,
) -> Result<Response<String>, Status> {
    match reply {
        Reply::Echo => Ok(Response::new(request.into_inner())),
        Reply::Fail(code, pushback) => {
            let mut status = Status::new(code, "no");
            if let Some(pushback) = pushback {
                status.metadata_mut().insert("grpc-retry-pushback-ms", pushback.parse().unwrap());
            }
            Err(status)
        }
        Reply::Status(status) => Err(status),
        Reply::Stall => {
            tokio::time::pause();
            std::future::pending().await
        }
    }
}

async fn bind_listener() -> (TcpListener, Endpoint) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url.parse().unwrap())
}

async fn call_echo_with(mut grpc: Grpc<Channel>, text: &str) -> Result<String, Status> {
    grpc.ready().await.unwrap();
    let path = PathAndQuery::from_static("/test.Echo/Echo");
    Ok(grpc.unary(Request::new(text.to_owned()), path, ProstCodec::default()).await?.into_inner())
}

async fn call_echo(endpoint: &Endpoint) -> Result<String, Status> {
    call_echo_with(Grpc::new(endpoint.connect_lazy()), "hello").await
}

#[retry(idempotent = idempotent, jitter = none)]
async fn call_with_retries(endpoint: &Endpoint, idempotent: bool) -> Result<String, Status> {
    call_echo(endpoint).await
}

fn get_class_and_category(error: &impl retry_core::Transient) -> (Class, &'static str) {
    (error.classify(), error.category().unwrap())
}

#[tokio::test]
async fn each_code_has_its_class() {
    for code in (1..=16).map(Code::from_i32) {
        let (plain, pushed_back) = match code {
            Code::Aborted => (Transient, Transient),
            Code::Unavailable => (Uncertain, Transient),
            Code::ResourceExhausted => (Permanent, RateLimited),
            Code::DeadlineExceeded | Code::Internal | Code::Unknown => (Uncertain, Uncertain),
            _ => (Permanent, Permanent),
        };
        for (pushback, class) in [(None, plain), (Some("5"), pushed_back)] {
            let server = EchoServer::start([Reply::Fail(code, pushback)]).await;
            let status = call_echo(&server.endpoint).await.unwrap_err();
            assert_eq!(
                get_class_and_category(&status),
                (class, format!("{code:?}").as_str()),
                "{pushback:?}"
            );
        }
    }
}

#[tokio::test]
async fn pushback_sets_the_wait() {
    let busy = Reply::Fail(Code::ResourceExhausted, Some("1500"));
    let server =
        EchoServer::start([busy, Reply::Fail(Code::Unavailable, Some("0")), Reply::Echo]).await;
    let harness = Harness::new();
    assert_eq!(harness.run(call_with_retries(&server.endpoint, false)).await.unwrap(), "hello");
    assert_eq!(harness.waits(), [1500, 400].map(Duration::from_millis));
}

#[tokio::test]
async fn negative_or_unreadable_pushback_forbids_a_retry() {
    for pushback in ["-1", "", "1.5", "soon"] {
        let server = EchoServer::start([Reply::Fail(Code::Unavailable, Some(pushback))]).await;
        Harness::new().run(call_with_retries(&server.endpoint, true)).await.unwrap_err();
        assert_eq!(server.get_call_count(), 1, "{pushback}");
    }
}

#[tokio::test]
async fn unavailable_is_repeated_only_by_an_idempotent_function() {
    for (idempotent, calls) in [(false, 1), (true, 2)] {
        let server = EchoServer::start([Reply::Fail(Code::Unavailable, None), Reply::Echo]).await;
        let result = Harness::new().run(call_with_retries(&server.endpoint, idempotent)).await;
        assert_eq!((result.is_ok(), server.get_call_count()), (idempotent, calls));
    }
}

#[tokio::test]
async fn an_oversized_message_is_permanent() {
    let server = EchoServer::start([Reply::Echo]).await;
    let grpc = || Grpc::new(server.endpoint.connect_lazy());
    for (client, size, category) in [
        (grpc(), 5 << 20, "OutOfRange"),
        (grpc().max_encoding_message_size(1), 9, "InvalidRequest"),
        (grpc().max_decoding_message_size(1), 9, "OutOfRange"),
    ] {
        let status = call_echo_with(client, &"x".repeat(size)).await.unwrap_err();
        assert_eq!(get_class_and_category(&status), (Permanent, category), "{status:?}");
    }
}

#[tokio::test]
async fn a_refused_connection_is_transient() {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let endpoint: Endpoint = format!("http://{}", socket.local_addr().unwrap()).parse().unwrap();
    assert_eq!(
        get_class_and_category(&endpoint.connect().await.unwrap_err()),
        (Transient, "Connect")
    );

    let harness = Harness::new();
    let status = harness.run(call_with_retries(&endpoint, false)).await.unwrap_err();
    assert_eq!(get_class_and_category(&status), (Transient, "Connect"));
    assert_eq!(harness.stops(), [StopReason::Attempts]);
}

#[test]
fn a_bad_endpoint_is_permanent() {
    let invalid = "not a uri".parse::<Endpoint>().unwrap_err();
    assert_eq!(get_class_and_category(&invalid), (Permanent, "InvalidEndpoint"));
}

#[cfg(feature = "tls")]
#[tokio::test]
async fn a_bad_certificate_is_permanent_though_tonic_calls_it_unavailable() {
    use tonic::transport::{ClientTlsConfig, Identity, ServerTlsConfig};

    let certified_key = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let identity =
        Identity::from_pem(certified_key.cert.pem(), certified_key.signing_key.serialize_pem());
    let server = Server::builder().tls_config(ServerTlsConfig::new().identity(identity)).unwrap();
    let (listener, endpoint) = bind_listener().await;
    tokio::spawn(
        server.serve_with_incoming(tonic::service::Routes::default(), TcpIncoming::from(listener)),
    );

    let secure: Endpoint = endpoint.uri().to_string().replace("http", "https").parse().unwrap();
    let secure = secure.tls_config(ClientTlsConfig::new()).unwrap();
    assert_eq!(
        get_class_and_category(&secure.connect().await.unwrap_err()),
        (Permanent, "Handshake")
    );
    let status = call_echo(&secure).await.unwrap_err();
    assert!(status.message().contains("invalid peer certificate"), "{status:?}");
    assert_eq!(
        (status.code(), get_class_and_category(&status)),
        (Code::Unavailable, (Permanent, "Handshake"))
    );
}

#[tokio::test]
async fn a_connection_that_closes_after_the_request_is_uncertain() {
    let (listener, endpoint) = bind_listener().await;
    tokio::spawn(async move {
        let (mut socket, mut received_bytes) = (listener.accept().await.unwrap().0, Vec::new());
        while !received_bytes.windows(5).any(|bytes| bytes == b"hello") {
            assert_ne!(socket.read_buf(&mut received_bytes).await.unwrap(), 0);
        }
    });
    let harness = Harness::new();
    let status = harness.run(call_with_retries(&endpoint, false)).await.unwrap_err();
    assert_eq!(get_class_and_category(&status), (Uncertain, "ConnectionLost"));
    assert_eq!(harness.stops(), [StopReason::Uncertain]);
}

#[tokio::test]
async fn a_timeout_on_either_side_is_uncertain() {
    let server = EchoServer::start([Reply::Stall]).await;
    let status = call_echo(&server.endpoint.timeout(HOUR)).await.unwrap_err();
    assert_eq!(
        (status.code(), get_class_and_category(&status)),
        (Code::Cancelled, (Uncertain, "TimedOut"))
    );
    tokio::time::resume();

    let (listener, endpoint) = bind_listener().await;
    let stall = service_fn(|_| {
        tokio::time::pause();
        std::future::pending::<Result<http::Response<tonic::body::Body>, Infallible>>()
    });
    let builder = Server::builder().timeout(HOUR);
    tokio::spawn(builder.serve_with_incoming(stall, TcpIncoming::from(listener)));
    assert_eq!(
        get_class_and_category(&call_echo(&endpoint).await.unwrap_err()),
        (Uncertain, "TimedOut")
    );
}

#[cfg(feature = "tls")]
#[tokio::test]
async fn a_stream_that_the_server_resets_is_uncertain_unless_it_was_refused() {
    use h2::Reason;

    for (reason, class) in [
        (Reason::INTERNAL_ERROR, Uncertain),
        (Reason::CANCEL, Uncertain),
        (Reason::REFUSED_STREAM, Transient),
    ] {
        let (listener, endpoint) = bind_listener().await;
        tokio::spawn(async move {
            let socket = listener.accept().await.unwrap().0;
            let mut connection = h2::server::handshake(socket).await.unwrap();
            while let Some(Ok((_request, mut respond))) = connection.accept().await {
                respond.send_reset(reason);
            }
        });
        assert_eq!(
            get_class_and_category(&call_echo(&endpoint).await.unwrap_err()).0,
            class,
            "{reason:?}"
        );
    }
}

#[tokio::test]
async fn retry_info_counts_as_pushback() {
    for (code, class) in [
        (Code::Unavailable, Transient),
        (Code::ResourceExhausted, RateLimited),
        (Code::Internal, Uncertain),
        (Code::InvalidArgument, Permanent),
    ] {
        for delay in [Duration::ZERO, Duration::from_millis(1500), Duration::from_secs(7)] {
            let mut details = ErrorDetails::with_retry_info(Some(delay));
            details.add_quota_failure_violation("project", "requests per minute");
            let reply = Reply::Status(Status::with_error_details(code, "no", details));
            let status = call_echo(&EchoServer::start([reply]).await.endpoint).await.unwrap_err();
            let verdict = Verdict::of(&status);
            assert_eq!((verdict.class, verdict.retry_after), (class, Some(delay)), "{code:?}");
        }
    }
}

#[test]
fn the_pushback_trailer_overrides_retry_info() {
    for (pushback, class, hint) in
        [("5", Transient, Some(Duration::from_millis(5))), ("-1", Permanent, None)]
    {
        let details = ErrorDetails::with_retry_info(Some(HOUR));
        let mut status = Status::with_error_details(Code::Unavailable, "no", details);
        status.metadata_mut().insert("grpc-retry-pushback-ms", pushback.parse().unwrap());
        let verdict = Verdict::of(&status);
        assert_eq!((verdict.class, verdict.retry_after), (class, hint));
    }
}

#[test]
fn malformed_or_negative_retry_info_is_no_hint() {
    let create_status =
        |details: Vec<u8>| Status::with_details(Code::Unavailable, "", details.into());
    assert_eq!(Verdict::of(&create_status(b"\xff garbage".into())).retry_after, None);

    // `RetryInfo { retry_delay: { seconds, nanos } }` in an `Any` in a `google.rpc.Status`.
    let encode_field = |tag: u8, bytes: &[u8]| {
        [&[(tag << 3) | 2, bytes.len().try_into().unwrap()], bytes].concat()
    };
    for seconds in [i64::MIN, -1, 0, i64::MAX] {
        for nanos in [i32::MIN, -1, 0, i32::MAX] {
            let mut delay = Vec::new();
            prost::encoding::int64::encode(1, &seconds, &mut delay);
            prost::encoding::int32::encode(2, &nanos, &mut delay);
            let type_url = encode_field(1, b"type.googleapis.com/google.rpc.RetryInfo");
            let any = [type_url, encode_field(2, &encode_field(1, &delay))].concat();
            let hint = Verdict::of(&create_status(encode_field(3, &any))).retry_after;
            assert_eq!(hint.is_some(), seconds >= 0 && nanos >= 0, "{seconds} s, {nanos} ns");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_custom_connector_that_times_out_is_transient() {
    type Connection = hyper_util::rt::TokioIo<tokio::net::TcpStream>;

    let endpoint = bind_listener().await.1.connect_timeout(HOUR);
    let connector = service_fn(|_| std::future::pending::<std::io::Result<Connection>>());
    let error = endpoint.connect_with_connector(connector).await.unwrap_err();
    assert_eq!(get_class_and_category(&error), (Transient, "Connect"));

    let channel = endpoint.connect_with_connector_lazy(connector);
    let status = call_echo_with(Grpc::new(channel), "hello").await.unwrap_err();
    assert_eq!(get_class_and_category(&status), (Transient, "Connect"));
    assert_eq!(get_class_and_category(&std::io::Error::other(status)), (Transient, "Connect"));
}

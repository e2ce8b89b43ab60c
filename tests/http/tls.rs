//! Certificates and handshakes.

use std::sync::Arc;

use rcgen::{CertificateParams, KeyPair, date_time_ymd};
use retry_core::Class::{Permanent, Transient, Uncertain};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsAcceptor;

use crate::server::*;

#[expect(deprecated, reason = "ring builds quickly, and loopback needs no post-quantum keys")]
pub fn create_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub fn create_tls_config(root: Option<CertificateDer<'static>>) -> ClientConfig {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(root);
    let builder = ClientConfig::builder_with_provider(create_provider());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    builder.with_root_certificates(roots).with_no_client_auth()
}

/// A server that gives `reply` to every request, and a client that trusts its certificate.
async fn start_tls_server(
    name: &str,
    expires: i32,
    reply: &'static str,
) -> (String, reqwest::Client) {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.not_after = date_time_ymd(expires, 1, 1);
    let certificate = params.self_signed(&key).unwrap().der().clone();
    let config = ServerConfig::builder_with_provider(create_provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![certificate.clone()],
            PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        );
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));

    let (listener, url) = bind_listener().await;
    tokio::spawn(async move {
        loop {
            if let Ok(mut stream) = acceptor.accept(listener.accept().await.unwrap().0).await {
                assert_ne!(stream.read(&mut [0; 4096]).await.unwrap(), 0);
                stream.write_all(reply.as_bytes()).await.unwrap();
            }
        }
    });
    let client =
        create_client_builder().tls_backend_preconfigured(create_tls_config(Some(certificate)));
    (url.replace("http", "https"), client.build().unwrap())
}

#[tokio::test]
async fn a_trusted_server_answers() {
    let (url, client) =
        start_tls_server("127.0.0.1", 4000, "HTTP/1.1 204 No Content\r\n\r\n").await;
    assert_eq!(fetch_text(client.get(url)).await.unwrap(), "");
}

#[tokio::test]
async fn a_bad_certificate_is_permanent_though_reqwest_calls_it_a_connect_error() {
    let untrusted = (start_tls_server("127.0.0.1", 4000, "").await.0, create_client());
    let expired = start_tls_server("127.0.0.1", 2000, "").await;
    let misnamed = start_tls_server("other.invalid", 4000, "").await;
    for (url, client) in [untrusted, expired, misnamed] {
        assert!(client.get(&url).send().await.unwrap_err().is_connect());
        assert_fails(&client, &url, Permanent, "Handshake").await;
        let error = fetch_text(client.get(&url)).await.unwrap_err();
        assert!(format!("{error:?}").contains("invalid peer certificate"), "{error:?}");
    }
}

#[tokio::test]
async fn a_connection_that_closes_during_the_handshake_is_transient() {
    let (listener, url) = bind_listener().await;
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    assert_fails(&create_client(), &url.replace("http", "https"), Transient, "Connect").await;
}

#[tokio::test]
async fn a_connection_that_closes_after_the_request_is_uncertain() {
    for reply in ["", TRUNCATED_RESPONSE] {
        let (url, client) = start_tls_server("127.0.0.1", 4000, reply).await;
        assert_fails(&client, &url, Uncertain, "ConnectionLost").await;
    }
}

/// Replies to the `ClientHello` with `response`, and returns the server's URL.
async fn start_handshake_server(response: Vec<u8>) -> String {
    let (listener, url) = bind_listener().await;
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            assert_ne!(socket.read(&mut [0; 4096]).await.unwrap(), 0);
            socket.write_all(&response).await.unwrap();
            _ = socket.read_to_end(&mut Vec::new()).await;
        }
    });
    url.replace("http", "https")
}

#[tokio::test]
async fn an_alert_is_transient_unless_it_is_about_a_certificate_or_protocol() {
    use rustls::AlertDescription as Alert;

    for (alert, class, category) in [
        (Alert::InternalError, Transient, "Connect"),
        (Alert::BadRecordMac, Transient, "Connect"),
        (Alert::UnrecognisedName, Transient, "Connect"),
        (Alert::HandshakeFailure, Permanent, "Handshake"),
        (Alert::ProtocolVersion, Permanent, "Handshake"),
        (Alert::InsufficientSecurity, Permanent, "Handshake"),
        (Alert::NoApplicationProtocol, Permanent, "Handshake"),
        (Alert::BadCertificate, Permanent, "Handshake"),
        (Alert::CertificateRequired, Permanent, "Handshake"),
        (Alert::UnknownCA, Permanent, "Handshake"),
    ] {
        let fatal_alert_record = vec![21, 3, 3, 0, 2, 2, alert.into()];
        assert_fails(
            &create_client(),
            &start_handshake_server(fatal_alert_record).await,
            class,
            category,
        )
        .await;
    }
}

#[tokio::test]
async fn a_server_without_tls_is_permanent() {
    let url = start_handshake_server(b"HTTP/1.1 400 Bad Request\r\n\r\n".into()).await;
    assert_fails(&create_client(), &url, Permanent, "Handshake").await;
}

#[tokio::test]
async fn a_failed_proxy_tunnel_is_transient_unless_it_needs_authentication() {
    let (_port, closed_url) = reserve_closed_port();
    for (reply, class, category) in [
        (create_lost_reply(), Transient, "Connect"),
        (create_status_reply(502), Transient, "Connect"),
        (create_status_reply(503), Transient, "Connect"),
        (create_status_reply(407), Permanent, "Handshake"),
    ] {
        let proxy = Server::start([reply]).await;
        let client = create_client_builder()
            .proxy(reqwest::Proxy::all(&proxy.url).unwrap())
            .build()
            .unwrap();
        assert_fails(&client, &closed_url.replace("http", "https"), class, category).await;
        assert_eq!(proxy.count_requests("CONNECT"), 3);
    }
}

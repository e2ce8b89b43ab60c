//! Work that may have had an effect is not run again by a duplicate.

mod backlog;
#[cfg(feature = "tonic")]
mod grpc;
mod requests;
#[expect(dead_code, reason = "these tests need only a part of it")]
#[path = "../http/server.rs"]
mod server;
#[cfg(feature = "sqlx")]
mod sql;

/// What `server` needs to build a client.
#[cfg(feature = "tls")]
mod tls {
    use rustls::{ClientConfig, RootCertStore};

    pub fn create_tls_config(_: Option<()>) -> ClientConfig {
        #[expect(deprecated, reason = "no test here makes a handshake")]
        let builder =
            ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth()
    }
}

use retry_core::idempotency::{Error, Idempotency, MemoryStore};
use retry_core::testing::Harness;
use retry_core::{Class, Transient};

fn build_idempotency() -> Idempotency<MemoryStore> {
    Idempotency::new(MemoryStore::new(100), "test")
}

/// Runs `operation`, which must fail, under the key "order-7". Says whether a duplicate may run.
async fn is_key_released<E: Transient>(operation: impl Future<Output = Result<String, E>>) -> bool {
    let calls = build_idempotency();
    assert!(Harness::new().run(calls.run("order-7", &(), || operation)).await.is_err());
    match calls.run("order-7", &(), || async { Ok::<_, Class>(String::new()) }).await {
        Ok(_) => true,
        Err(Error::InDoubt) => false,
        Err(other) => panic!("{other:?}"),
    }
}

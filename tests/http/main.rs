//! HTTP, against real servers on loopback.

mod classes;
mod composition;
#[cfg(feature = "compression")]
mod compression;
mod download;
#[cfg(feature = "reqwest-middleware")]
mod hedging;
mod hints;
#[cfg(feature = "tls")]
mod http2;
mod keys;
mod matching;
#[cfg(feature = "reqwest-middleware")]
mod middleware;
mod once;
mod rate_limits;
#[cfg(feature = "reqwest-012")]
mod reqwest_012;
mod secrets;
mod server;
#[cfg(feature = "tls")]
mod tls;
mod write_keys;

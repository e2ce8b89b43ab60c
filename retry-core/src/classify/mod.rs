//! Turns errors into verdicts: one file for each foreign error type, and the user's classifiers.

mod aborted;
pub(crate) mod classifier;
pub(crate) mod delegate;
#[cfg(feature = "tonic")]
mod grpc;
mod io;
#[cfg(any(feature = "idempotency", feature = "reqwest", feature = "reqwest-012"))]
pub(crate) mod json;
pub(crate) mod matcher;
#[cfg(feature = "tokio-postgres")]
mod postgres;
pub(crate) mod probe;
#[cfg(feature = "redis")]
mod redis;
pub(crate) mod sources;
#[cfg(feature = "sqlx")]
mod sql;
#[cfg(any(feature = "sqlx", feature = "tokio-postgres"))]
mod sqlstate;
#[cfg(feature = "tokio")]
mod tokio;
#[cfg(any(feature = "reqwest", feature = "reqwest-012", feature = "tonic"))]
pub(crate) mod transport;
#[cfg(feature = "ureq")]
mod ureq;

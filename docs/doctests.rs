//! Compiles and runs the code in the README and the manual. `retry-aws` does so for its own pages.
//!
//! The examples need this package's dev-dependencies, so the `guide` modules are empty in doctests.

#![cfg(doctest)]

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("tasks.md")]
mod tasks {}

#[doc = include_str!("troubleshooting.md")]
mod troubleshooting {}

#[doc = include_str!("options.md")]
mod options {}

#[doc = include_str!("effects.md")]
mod effects {}

#[doc = include_str!("hedging.md")]
mod hedging {}

#[doc = include_str!("derive.md")]
mod derive {}

#[doc = include_str!("functions.md")]
mod functions {}

#[doc = include_str!("recipes.md")]
mod recipes {}

#[cfg(feature = "migration")]
#[doc = include_str!("migrating.md")]
mod migrating {}

#[doc = include_str!("testing.md")]
mod testing {}

#[doc = include_str!("storms.md")]
mod storms {}

#[doc = include_str!("cost.md")]
mod cost {}

#[doc = include_str!("http.md")]
mod http {}

#[doc = include_str!("streams.md")]
mod streams {}

#[cfg(feature = "reqwest-middleware")]
#[doc = include_str!("middleware.md")]
mod middleware {}

#[doc = include_str!("idempotency.md")]
mod idempotency {}

#[cfg(feature = "clients")]
#[doc = include_str!("clients.md")]
mod clients {}

#[cfg(feature = "metrics")]
#[doc = include_str!("observability.md")]
mod observability {}

#[cfg(feature = "sqlx")]
#[doc = include_str!("databases.md")]
mod databases {}

#[cfg(feature = "tonic")]
#[doc = include_str!("grpc.md")]
mod grpc {}

#[cfg(feature = "tower")]
#[doc = include_str!("tower.md")]
mod tower {}

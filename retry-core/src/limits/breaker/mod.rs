//! The circuit breaker.

pub(crate) mod builder;
pub(crate) mod circuit;
pub(crate) mod drops;
pub(crate) mod state;
mod window;

//! Limits that are shared between calls.

pub(crate) mod breaker;
pub(crate) mod deadline;
pub(crate) mod hedge_budget;
pub(crate) mod throttle;

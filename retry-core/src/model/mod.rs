//! Plain data and pure decisions. Nothing here reads a clock or a thread-local.

pub(crate) mod aborted;
pub(crate) mod backoff;
pub(crate) mod class;
pub(crate) mod config_error;
pub(crate) mod effect;
pub(crate) mod event;
pub(crate) mod intern;
pub(crate) mod jitter;
pub(crate) mod listeners;
pub(crate) mod policy;
pub(crate) mod site;
pub(crate) mod step;
pub(crate) mod time;
pub(crate) mod time_unit;
pub(crate) mod transient;
pub(crate) mod verdict;

//! What passes between a call and the code around it, for the duration of one poll.
//!
//! Frames pass inward, on a [stack]. [Effects](effects), [signals](serial) and [reports] pass
//! outward, numbered by a [serial] counter.

pub(crate) mod attempt_id;
pub(crate) mod capture;
pub(crate) mod effects;
pub(crate) mod frame;
pub(crate) mod history;
pub(crate) mod nesting;
pub(crate) mod propagate;
pub(crate) mod reports;
pub(crate) mod request;
pub(crate) mod request_id;
pub(crate) mod scoped;
pub(crate) mod serial;
pub(crate) mod stack;
pub(crate) mod tasks;
pub(crate) mod write_keys;

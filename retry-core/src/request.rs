//! Lets a client that this crate does not integrate report its requests, so that enclosing calls
//! repeat only what is safe to repeat. Start with [`RequestGuard`].

pub use crate::context::history::{KeyConflict, RequestOutcome};
pub use crate::context::request::RequestGuard;
pub use crate::context::request_id::RequestId;

//! Selects reqwest 0.13 for the files that both versions share.

pub(super) use ::reqwest;

/// Whether reqwest keeps a second copy of a request's headers until the response arrives.
pub(super) const RETAINS_REQUEST_HEADERS: bool = false;

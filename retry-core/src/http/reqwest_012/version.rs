//! Selects reqwest 0.12 for the files that both versions share.

pub(super) use ::reqwest_012 as reqwest;

/// Whether reqwest keeps a second copy of a request's headers until the response arrives.
pub(super) const RETAINS_REQUEST_HEADERS: bool = true;

//! The four classes of failure.

use std::fmt;

/// The class of a failure, which decides whether it is retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// It will fail again. Never retried.
    Permanent,
    /// It did not take effect, and may work later.
    Transient,
    /// The server rejected it to limit the request rate. Retried, and reported separately.
    RateLimited,
    /// It may have taken effect, as after a timeout. Retried only if the function is `idempotent`.
    Uncertain,
}

impl Class {
    /// The name in logs and metrics, such as `rate_limited`.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Permanent => "permanent",
            Self::Transient => "transient",
            Self::RateLimited => "rate_limited",
            Self::Uncertain => "uncertain",
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

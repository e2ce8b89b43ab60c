//! The ways to randomise a wait.

use std::fmt;
use std::str::FromStr;

use super::config_error::ConfigError;

/// How a wait is randomised, so that calls that failed together do not retry together.
///
/// It is displayed as its name in lower case, and parsed from that name in any case.
///
/// ```
/// use retry_core::Jitter;
///
/// assert_eq!(" Full ".parse(), Ok(Jitter::Full));
/// assert_eq!(Jitter::Full.to_string(), "full");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Jitter {
    /// From 0.5 to 1.5 times the backoff, and never above the cap.
    #[default]
    Spread,
    /// From just above zero to the backoff.
    Full,
    /// From the base to three times the last wait. It ignores `factor`.
    Decorrelated,
    /// Exactly the backoff.
    None,
}

impl Jitter {
    pub(crate) const fn as_str(self) -> &'static str {
        match self {
            Self::Spread => "spread",
            Self::Full => "full",
            Self::Decorrelated => "decorrelated",
            Self::None => "none",
        }
    }
}

impl fmt::Display for Jitter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Jitter {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        [Self::Spread, Self::Full, Self::Decorrelated, Self::None]
            .into_iter()
            .find(|jitter| jitter.as_str().eq_ignore_ascii_case(text.trim()))
            .ok_or(ConfigError {
                field: "jitter",
                message: "`jitter` must be `spread`, `full`, `decorrelated` or `none`",
            })
    }
}

//! The error for a setting that cannot work.

use std::fmt;

/// A [`Policy`](crate::Policy) or [`Breaker`](crate::Breaker) setting that is invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConfigError {
    pub(crate) field: &'static str,
    /// Starts with the field, and is one literal so that a `const` can panic with it.
    pub(crate) message: &'static str,
}

impl ConfigError {
    /// The name of the setting at fault, such as `max`.
    #[must_use]
    pub const fn field(&self) -> &'static str {
        self.field
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message)
    }
}

impl std::error::Error for ConfigError {}

/// Returns a [`ConfigError`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $field:ident, $rule:expr) => {
        let holds = $condition;
        if !holds {
            return Err($crate::model::config_error::ConfigError {
                field: stringify!($field),
                message: concat!("`", stringify!($field), "` ", $rule),
            });
        }
    };
}

pub(crate) use require;

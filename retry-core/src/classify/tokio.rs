//! The class of tokio's timeout error.

use crate::model::class::Class;
use crate::model::transient::Transient;

/// `Uncertain`: the work that timed out may have taken effect.
#[diagnostic::do_not_recommend]
impl Transient for tokio::time::error::Elapsed {
    fn classify(&self) -> Class {
        Class::Uncertain
    }

    fn category(&self) -> Option<&'static str> {
        Some("Elapsed")
    }
}

//! `Error` for `Aborted`, which needs the probe and so cannot be in `model`.

use std::error::Error;

use super::probe::expose_error;
use crate::model::aborted::Aborted;

impl Error for Aborted {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        expose_error(self);
        None
    }
}

//! What the macros' output names. It is not public API, and changes with them.

mod arguments;
mod classify;
mod hedge;
mod values;

pub use std::clone::Clone;
pub use std::default::Default;
pub use std::future::IntoFuture;
pub use std::iter::IntoIterator;
pub use std::option::Option::{self, None, Some};
pub use std::pin::{Pin, pin};
pub use std::primitive::{bool, str, u16};
pub use std::result::Result::{self, Err, Ok};
pub use std::time::Duration;
pub use std::{concat, line, module_path};

pub use self::arguments::*;
pub use self::classify::*;
pub use self::hedge::*;
pub use self::values::*;
pub use crate::call::attempt::SharedCallState;
pub use crate::call::config::{CallConfig, read_start_time};
pub use crate::call::handle::Call;
pub use crate::call::schedule::ReplaySchedule;
pub use crate::call::timeout::with_timeout;
pub use crate::call::wait::wait_for_cancel;
pub use crate::classify::classifier::{classify_error, classify_value};
pub use crate::classify::matcher::{classify_as, classify_sources};
pub use crate::limits::breaker::circuit::Breaker;
pub use crate::limits::throttle::selection::Throttling;
pub use crate::model::aborted::Aborted;
pub use crate::model::class::Class;
pub use crate::model::effect::Effect;
pub use crate::model::event::Outcome;
pub use crate::model::jitter::Jitter;
pub use crate::model::policy::{DELAYS_POLICY, Policy};
pub use crate::model::site::{Site, Timer};
pub use crate::model::transient::Transient;
pub use crate::model::verdict::{IntoVerdict, Verdict};
pub use crate::runtime::timer::{start_timer, thread_sleep};

/// Calls `code`, which gives a `return` inside it somewhere to go.
#[inline]
pub fn run<T>(code: impl FnOnce() -> T) -> T {
    code()
}

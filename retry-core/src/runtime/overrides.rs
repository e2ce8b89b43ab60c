//! Finds the test harness that replaces the runtime.

use crate::context::frame::{Frame, RuntimeOverride};
use crate::context::stack::{get_subscribed_sites, with_frames};

/// Passes the innermost override to `visit`, if there is one.
#[inline]
pub(crate) fn with_override<T>(visit: impl FnOnce(&dyn RuntimeOverride) -> T) -> Option<T> {
    if !cfg!(feature = "testing") || get_subscribed_sites().is_empty() {
        return None;
    }
    with_frames(|frames| {
        let mut overrides = frames.iter().filter_map(|frame| match frame {
            Frame::Runtime(runtime) => Some(&**runtime),
            _ => None,
        });
        overrides.next_back().map(visit)
    })
}

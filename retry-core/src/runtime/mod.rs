//! The clock, the timer and the source of jitter: everything that depends on the platform.

pub(crate) mod clock;
pub(crate) mod overrides;
pub(crate) mod random;
pub(crate) mod shared_timer;
pub(crate) mod timer;

#[cfg_attr(all(target_family = "wasm", target_os = "unknown"), path = "javascript.rs")]
#[cfg_attr(not(all(target_family = "wasm", target_os = "unknown")), path = "native.rs")]
pub(crate) mod platform;

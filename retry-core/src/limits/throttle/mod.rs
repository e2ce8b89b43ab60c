//! The retry throttle.

mod controller;
mod feedback;
mod registry;
pub(crate) mod selection;
pub(crate) mod shared;

//! The throttle's rules. The outage lab in `benches/lab` holds its targets.

mod feedback;
mod isolation;
mod load;
mod promises;
mod score;
mod support;

//! The part of the argument rules that needs types: cloning, and the probes that reject a body
//! whose retry would lose or duplicate data.

mod clone;
mod kind;
mod pointer;
mod probe;

pub use self::clone::{CloneArgument, CloneField, FromField, clone_argument};
pub use self::pointer::{Gate, IntoInner};
pub use self::probe::{Allowed, Denied, Probe, assert_allowed, inspect, inspect_argument, probe};

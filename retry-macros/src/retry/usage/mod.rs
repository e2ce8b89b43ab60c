//! What a body does with the variables around it.
//!
//! The syntax says where a value comes from and what is done to it. Whether that loses data depends
//! on its type, so the body gets a probe there, and the compiler decides.

mod analyzer;
mod assignments;
mod calls;
mod clones;
mod macros;
mod methods;
mod operation;
mod origin;
mod patterns;
mod probes;
mod scope;
mod visitor;

pub use self::analyzer::{Environment, Treatment, Usage};
pub use self::visitor::{analyze, rewrite};

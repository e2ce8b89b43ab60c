//! `#[retry]`, `retry_block!` and `#[derive(Transient)]` on code that compiles. What must not is in
//! `tests/ui`, and what needs a crate of its own is in `tests/crates`.

#![deny(warnings)]

mod arguments;
mod blocks;
mod bodies;
mod classes;
mod derive;
mod hooks;
mod hygiene;
mod signatures;
mod support;
mod wrapped;

//! Whether the retried code is async or blocking.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Async,
    Blocking,
}

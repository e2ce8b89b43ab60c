//! Handles SQS batches on Lambda, and moves dead letters back.
//!
//! See [the guide](crate::guide::sqs).

mod batch;
mod consumer;
mod error;
mod hooks;
mod no_store;
mod partitions;
mod payload;
mod queue;
mod redrive;
mod settings;

pub use self::consumer::Consumer;
pub use self::error::Error;
pub use self::hooks::{ErrorHandler, Hooks, MessageOutcome, MessageReport};
pub use self::no_store::NoStore;
pub use self::queue::Queue;
pub use self::redrive::Progress;

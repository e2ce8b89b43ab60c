//! `BatchWriteItem` and `BatchGetItem` for any number of items.

mod error;
mod limits;
mod table;

pub use self::error::BatchError;
pub use self::table::BatchTable;

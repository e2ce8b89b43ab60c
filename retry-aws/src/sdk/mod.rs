//! Connects the AWS SDK's clients to retrying calls, and classifies their errors.
//!
//! Build each client with [`client!`](crate::client), and pass its errors to [`classify`].
//!
//! See [the guide](crate::guide::sdk).

mod classify;
mod client;
mod interceptor;
mod outcome;
mod parameters;
mod reads;
mod safety;
mod token;

pub use self::classify::classify;
#[cfg(feature = "dynamodb")]
pub(crate) use self::classify::classify_read;
#[expect(deprecated, reason = "it is a re-export")]
pub use self::client::without_retries;
#[cfg(any(feature = "dynamodb", feature = "sqs"))]
pub(crate) use self::interceptor::InternalRequests;
pub use self::interceptor::RetryInterceptor;

//! Retries for the AWS SDK, Lambda, SQS and DynamoDB, built on [`retry_core`].
//!
//! This page is an introduction, and the [`guide`] is the manual. The crate takes your own SDK
//! clients, and enables no HTTP client or TLS library for them. Its logs have the target
//! `retry_aws`.
//!
//! # Build a client
//!
//! [`client!`] disables the SDK's own retries, which would multiply yours, and reports each write
//! to the enclosing calls. It works for [any service](guide::sdk).
//!
//! ```
//! # #[cfg(feature = "sqs")]
//! fn create_client(config: &aws_config::SdkConfig) -> aws_sdk_sqs::Client {
//!     retry_aws::client!(aws_sdk_sqs, config)
//! }
//! ```
//!
//! # Retry a request
//!
//! [`sdk::classify`] retries throttling and failed connections. It retries a timeout only for a
//! read, or a write with an idempotency token.
//!
//! ```
//! # #[cfg(feature = "sqs")] mod example {
//! use aws_sdk_sqs::{Client, error::SdkError, operation::list_queues::ListQueuesError};
//!
//! #[retry_core::retry(when = retry_aws::sdk::classify)]
//! async fn count_queues(client: &Client) -> Result<usize, SdkError<ListQueuesError>> {
//!     Ok(client.list_queues().send().await?.queue_urls().len())
//! }
//! # }
//! ```
//!
//! # Stay inside a Lambda invocation
//!
//! With the `lambda` feature, a [`Guard`](guide::lambda) ends every retry before the invocation's
//! deadline, so that the handler returns its real error.
//!
//! ```
//! # #[cfg(feature = "lambda")] mod example {
//! use lambda_runtime::{Error, LambdaEvent};
//! # async fn handle_event(_: LambdaEvent<String>) -> Result<(), Error> { Ok(()) }
//!
//! async fn run_function() -> Result<(), Error> {
//!     lambda_runtime::run(retry_aws::lambda::Guard::new().wrap(handle_event)).await
//! }
//! # }
//! ```
//!
//! # Consume a queue
//!
//! With the `sqs` feature, a [`Consumer`](guide::sqs) acknowledges the messages that succeed. The
//! others wait in the queue, where the time is not billed.
//!
//! ```
//! # #[cfg(feature = "sqs")] mod example {
//! use retry_aws::sqs::{Consumer, Queue};
//! # async fn refresh_cache(_: String) -> std::io::Result<()> { Ok(()) }
//!
//! async fn run_consumer(queue: Queue) -> Result<(), lambda_runtime::Error> {
//!     let consumer = Consumer::idempotent(queue);
//!     lambda_runtime::run(retry_aws::lambda::Guard::new().wrap(|event| async {
//!         Ok::<_, lambda_runtime::Error>(consumer.handle(event, refresh_cache).await?)
//!     }))
//!     .await
//! }
//! # }
//! ```
//!
//! # Run an operation once
//!
//! With the `dynamodb` feature, all instances share their idempotency records. The feature [also
//! has](guide::dynamodb) optimistic locking, batches and a shared circuit breaker.
//!
//! ```
//! # #[cfg(feature = "dynamodb")] mod example {
//! use retry_aws::dynamodb::DynamoStore;
//! use retry_core::idempotency::{Error, Idempotency};
//! # async fn charge_card(_: u64) -> std::io::Result<()> { Ok(()) }
//!
//! async fn charge_once(
//!     charges: &Idempotency<DynamoStore>,
//!     order_id: &str,
//!     cents: u64,
//! ) -> Result<(), Error<std::io::Error>> {
//!     charges.run(order_id, &cents, || charge_card(cents)).await
//! }
//! # }
//! ```

#![warn(missing_docs, missing_debug_implementations)]

#[cfg(feature = "dynamodb")]
pub mod dynamodb;
#[cfg(feature = "lambda")]
pub mod lambda;
pub mod sdk;
#[cfg(feature = "sqs")]
pub mod sqs;

/// The manual of `retry-aws`. Start with [the SDK](guide::sdk), and
/// [which layer should retry](guide::layers). The rest is in [`retry_core::guide`].
#[cfg_attr(all(doc, not(doctest)), retry_macros::include_guide)]
#[allow(missing_docs, reason = "`include_guide` adds the pages when rustdoc runs")]
pub mod guide {
    #[cfg(doc)]
    #[allow(unused_imports, reason = "the pages link to them")]
    use retry_core::guide::{cost, databases, effects, idempotency, storms};

    pub mod dynamodb {}
    pub mod lambda {}
    pub mod layers {}
    pub mod sdk {}
    pub mod sqs {}
}

#[cfg(all(doctest, feature = "dynamodb", feature = "sqs"))]
mod doctests {
    #[doc = include_str!("../docs/dynamodb.md")]
    mod dynamodb {}

    #[doc = include_str!("../docs/lambda.md")]
    mod lambda {}

    #[doc = include_str!("../docs/layers.md")]
    mod layers {}

    #[doc = include_str!("../docs/sdk.md")]
    mod sdk {}

    #[doc = include_str!("../docs/sqs.md")]
    mod sqs {}
}

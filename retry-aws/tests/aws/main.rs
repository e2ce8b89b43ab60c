//! The SDK's errors, Lambda and SQS. Some tests need moto and cfn-lint: see `scripts/with-services`.

mod examples;
mod fake;
mod interceptor;
mod lambda;
mod process;
mod sdk;
mod sqs;
#[path = "../support/mod.rs"]
mod support;
mod tokens;
mod worker;
mod wrapped_errors;

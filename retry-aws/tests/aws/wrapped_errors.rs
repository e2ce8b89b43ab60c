//! `on(..)` finds this crate's errors behind `#[error(transparent)]`.

use std::convert::Infallible;
use std::error::Error;

use retry_aws::dynamodb::UpdateError;
use retry_aws::lambda::{Guard, TimedOut};
use retry_aws::sqs;
use retry_core::testing::Harness;
use retry_core::{StopReason, Transient, retry_block};

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Transparent<E: Error>(E);

/// Why a call with `on(E)` stops if every attempt fails with a wrapped `E`.
fn get_stop_reason<E: Error + Transient + 'static>(create_error: impl Fn() -> E) -> StopReason {
    let harness = Harness::new();
    let fail = || Err::<(), Box<dyn Error>>(Transparent(create_error()).into());
    harness.run_blocking(|| retry_block!(on(E), { fail() })).unwrap_err();
    harness.stops()[0]
}

#[tokio::test]
async fn on_finds_each_error_behind_a_transparent_wrapper() {
    assert_eq!(get_stop_reason(|| sqs::Error::RedriveNotListed), StopReason::Attempts);
    assert_eq!(get_stop_reason(|| UpdateError::<Infallible>::Conflict), StopReason::Attempts);

    let mut context = lambda_runtime::Context::default();
    context.deadline = 1_000_000_000_000;
    let handler = std::future::pending::<Result<(), lambda_runtime::Error>>();
    let error = Guard::new().run(&context, handler).await.unwrap_err();
    let timed_out = *error.downcast::<TimedOut>().unwrap();
    assert_eq!(get_stop_reason(|| timed_out), StopReason::Uncertain);
}

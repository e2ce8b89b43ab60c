//! Statuses that forbid a retry.

use retry_core::retry_block;
use tonic::{Code, Status};

use crate::is_key_released;

#[tokio::test]
async fn a_status_that_forbids_a_retry_holds_the_key_if_the_call_may_have_acted() {
    for (code, pushback, acted) in [
        (Code::Unavailable, Some("-1"), true),
        (Code::Internal, Some("-1"), true),
        (Code::DeadlineExceeded, Some("soon"), true),
        (Code::Cancelled, None, true),
        (Code::DataLoss, Some("5"), true),
        (Code::Aborted, Some("-1"), false),
        (Code::ResourceExhausted, None, true),
        (Code::OutOfRange, None, false),
    ] {
        let mut status = Status::new(code, "no");
        if let Some(pushback) = pushback {
            status.metadata_mut().insert("grpc-retry-pushback-ms", pushback.parse().unwrap());
        }
        let mut attempts = 0;
        let call = retry_block!(async {
            attempts += 1;
            Err(status.clone())
        });
        assert_eq!((is_key_released(call).await, attempts), (!acted, 1), "{code:?}");
    }
}

#[tokio::test]
async fn so_does_a_reply_that_is_too_large() {
    let text = "Error, decoded message length too large: found 11 bytes, the limit is: 1 bytes";
    assert!(!is_key_released(async { Err(Status::out_of_range(text)) }).await);
}

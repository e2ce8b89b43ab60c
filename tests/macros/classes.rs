//! The types that are `Transient` already.

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use retry_core::{Aborted, Class, Transient, Verdict};

#[test]
fn aborted_keeps_its_class_inside_an_io_error() {
    for (aborted, class) in [
        (Aborted::TimedOut, Class::Uncertain),
        (Aborted::Cancelled, Class::Permanent),
        (Aborted::BreakerOpen, Class::Transient),
    ] {
        assert_eq!([aborted.classify(), io::Error::from(aborted).classify()], [class; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tokio_timeout_is_uncertain() {
    let elapsed = tokio::time::timeout(Duration::ZERO, std::future::pending::<()>()).await;
    assert_eq!(elapsed.unwrap_err().classify(), Class::Uncertain);
}

#[test]
fn pointers_forward_everything() {
    let verdict = Verdict::new(Class::RateLimited)
        .with_retry_after(Duration::from_secs(1))
        .with_category("Limited")
        .with_http_status(429);
    let erased: Box<dyn Transient + Sync> = Box::new(verdict);
    assert_eq!(Verdict::of(&Rc::new(Arc::new(&erased))), verdict);
}

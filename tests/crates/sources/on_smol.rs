//! Without tokio: blocking code on the thread's own sleep, and async code on smol's timer.

#![deny(warnings)]

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use retry_core::{Attempt, retry, retry_block};

fn call(attempt: Attempt) -> io::Result<u32> {
    match attempt.number() {
        1 => Err(ErrorKind::ConnectionRefused.into()),
        number => Ok(number),
    }
}

#[retry(base_ms = 5, jitter = none, attempt = attempt)]
fn blocking() -> io::Result<u32> {
    call(attempt)
}

#[retry(base_ms = 5, jitter = none, attempt = attempt, sleep = smol::Timer::after)]
async fn awaited() -> io::Result<u32> {
    call(attempt)
}

#[retry(base_ms = 0, timeout_ms = 5, idempotent, attempt = attempt, sleep = smol::Timer::after)]
async fn hangs_once() -> io::Result<u32> {
    if attempt.number() == 1 {
        std::future::pending::<()>().await;
    }
    call(attempt)
}

async fn in_part() -> io::Result<u32> {
    retry_block!(base_ms = 5, jitter = none, attempt = attempt, sleep = smol::Timer::after, async {
        call(attempt)
    })
    .await
}

fn main() {
    let calls: [fn() -> io::Result<u32>; 4] = [
        blocking,
        || smol::block_on(smol::spawn(awaited())),
        || smol::block_on(smol::spawn(hangs_once())),
        || smol::block_on(smol::spawn(in_part())),
    ];
    for call in calls {
        let start = Instant::now();
        assert_eq!(call().unwrap(), 2);
        // A lower bound, which a slow machine cannot break.
        assert!(start.elapsed() >= Duration::from_millis(5));
    }
}

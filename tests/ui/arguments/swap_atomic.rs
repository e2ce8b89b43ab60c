use std::io;
use std::sync::atomic::{AtomicU8, Ordering};

use retry_core::retry;

#[retry]
fn report(counter: &AtomicU8) -> io::Result<u8> {
    Ok(counter.swap(0, Ordering::Relaxed))
}

fn main() {}

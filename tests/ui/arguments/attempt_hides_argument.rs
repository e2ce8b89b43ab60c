use std::io;

use retry_core::retry;

#[retry(attempt = attempt)]
async fn fetch(attempt: usize) -> io::Result<usize> {
    Ok(attempt)
}

fn main() {}

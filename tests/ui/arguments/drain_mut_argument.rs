use std::io;

use retry_core::retry;

#[retry]
async fn flush(buffer: &mut Vec<u8>) -> io::Result<usize> {
    Ok(buffer.drain(..).count())
}

fn main() {}

use std::io;

use retry_core::retry;

#[retry(keep(bufer))]
async fn flush(mut buffer: Vec<u8>) -> io::Result<usize> {
    Ok(buffer.drain(..).count())
}

fn main() {}

use std::io;

use retry_core::retry;

#[retry]
async fn flush(buffer: &std::sync::Mutex<Vec<u8>>) -> io::Result<usize> {
    Ok(buffer.lock().unwrap().drain(..).count())
}

fn main() {}

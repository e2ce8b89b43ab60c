use std::io;

use retry_core::retry;

struct Sink {
    buffer: Vec<u8>,
}

impl Sink {
    #[retry]
    async fn flush(&mut self) -> io::Result<usize> {
        Ok(std::mem::take(&mut self.buffer).len())
    }
}

fn main() {}

use std::io;

use retry_core::retry;

struct Sink {
    buffer: Vec<u8>,
}

impl Sink {
    #[retry]
    async fn flush(mut self) -> io::Result<usize> {
        self.buffer.push(0);
        Ok(self.buffer.len())
    }
}

fn main() {}

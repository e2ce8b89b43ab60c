use std::io;

use retry_core::retry;

struct Sink {
    buffer: Vec<u8>,
}

#[async_trait::async_trait]
trait Flush {
    async fn flush(&mut self) -> io::Result<usize>;
}

#[async_trait::async_trait]
impl Flush for Sink {
    #[retry]
    async fn flush(&mut self) -> io::Result<usize> {
        Ok(std::mem::take(&mut self.buffer).len())
    }
}

fn main() {}

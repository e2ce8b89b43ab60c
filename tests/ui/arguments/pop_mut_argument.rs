use std::io;

use retry_core::retry;

#[retry(keep(out))]
async fn send_all(queue: &mut Vec<u8>, out: &mut impl io::Write) -> io::Result<()> {
    while let Some(byte) = queue.pop() {
        out.write_all(&[byte])?;
    }
    Ok(())
}

fn main() {}

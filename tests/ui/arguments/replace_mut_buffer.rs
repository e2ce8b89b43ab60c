use std::io;

use retry_core::retry;

#[retry]
fn upload(buffer: &mut Vec<u8>) -> io::Result<()> {
    *buffer = buffer[1..].to_vec();
    Ok(())
}

fn main() {}

use std::io;

use retry_core::retry;

fn take_all(buffer: &mut Vec<u8>) -> Vec<u8> {
    std::mem::take(buffer)
}

#[retry]
fn upload(buffer: &mut Vec<u8>) -> io::Result<Vec<u8>> {
    Ok(take_all(buffer))
}

fn main() {}

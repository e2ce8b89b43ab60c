use std::io;
use std::sync::mpsc::Receiver;

use retry_core::retry;

#[retry]
fn upload(receiver: &Receiver<u8>) -> io::Result<Vec<u8>> {
    Ok(receiver.try_iter().collect())
}

fn main() {}

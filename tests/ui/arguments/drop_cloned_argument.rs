use std::io;
use std::sync::mpsc::Sender;

use retry_core::retry;

#[retry]
fn close(sender: Sender<u8>) -> io::Result<()> {
    drop(sender);
    Ok(())
}

fn main() {}

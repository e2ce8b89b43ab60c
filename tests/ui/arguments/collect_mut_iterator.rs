use std::io;

use retry_core::retry;

#[retry]
fn upload(items: &mut dyn Iterator<Item = u8>) -> io::Result<Vec<u8>> {
    Ok(items.collect())
}

fn main() {}

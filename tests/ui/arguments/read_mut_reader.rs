use std::io::{self, Read};

use retry_core::retry;

#[retry]
fn upload(reader: &mut dyn Read) -> io::Result<usize> {
    reader.read_to_end(&mut Vec::new())
}

fn main() {}

use std::fs::File;
use std::io::{self, Read};

use retry_core::retry;

#[retry]
fn upload(file: File) -> io::Result<usize> {
    (&file).read_to_end(&mut Vec::new())
}

fn main() {}

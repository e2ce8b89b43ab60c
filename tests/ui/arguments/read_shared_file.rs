use std::fs::File;
use std::io;

use retry_core::retry;

#[retry]
fn upload(file: &File) -> io::Result<String> {
    io::read_to_string(file)
}

fn main() {}

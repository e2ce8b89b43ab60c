use std::io;

use retry_core::retry;

#[retry]
fn read(mut file: impl io::Read) -> io::Result<usize> {
    file.read(&mut [0; 8])
}

fn main() {}

use std::io::{self, Write};

use retry_core::retry;

#[retry]
fn download(output: &mut impl Write) -> io::Result<()> {
    output.write_all(b"chunk")
}

fn main() {}

use std::{io, time::Duration};

use retry_core::retry;

async fn report(_: &io::Error, _: u32, _: Duration) {}

#[retry(on_retry = report)]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}

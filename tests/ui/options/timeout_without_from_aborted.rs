use retry_core::{Transient, retry};

#[derive(Transient)]
#[transient]
struct Busy;

#[retry(idempotent, timeout_ms = 100)]
async fn fetch() -> Result<(), Busy> {
    Err(Busy)
}

fn main() {}

use retry_core::retry;

#[retry(hedge_ms = 30, idempotent)]
fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {}

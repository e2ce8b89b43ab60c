use retry_core::retry;

#[retry(idempotent, timeout_ms = 100)]
fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

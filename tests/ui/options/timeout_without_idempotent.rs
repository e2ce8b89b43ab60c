use retry_core::retry;

#[retry(timeout_ms = 100)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

use retry_core::retry;

#[retry(delays = [std::time::Duration::ZERO], base_ms = 5)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

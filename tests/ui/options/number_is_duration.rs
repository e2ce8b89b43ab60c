use retry_core::retry;

#[retry(base_ms = std::time::Duration::from_secs(1))]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

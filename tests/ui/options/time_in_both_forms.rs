use retry_core::retry;

#[retry(base_ms = 5, base = std::time::Duration::from_millis(5))]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

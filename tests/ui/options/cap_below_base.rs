use retry_core::retry;

#[retry(base_ms = 500, max_delay_ms = 100)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

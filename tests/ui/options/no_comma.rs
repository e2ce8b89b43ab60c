use retry_core::retry;

#[retry(max = 3 base_ms = 10)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

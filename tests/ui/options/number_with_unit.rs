use retry_core::retry;

#[retry(base_ms = 200ms)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

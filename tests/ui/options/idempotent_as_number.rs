use retry_core::retry;

#[retry(idempotent = 1)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

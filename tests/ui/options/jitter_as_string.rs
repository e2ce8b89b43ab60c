use retry_core::retry;

#[retry(jitter = "full")]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

use retry_core::retry;

#[retry(on = std::io::Error)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

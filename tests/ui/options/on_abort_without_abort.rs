use retry_core::retry;

#[retry(on_abort = std::io::Error::other)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

use retry_core::retry;

#[retry(on_retry = || continue)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

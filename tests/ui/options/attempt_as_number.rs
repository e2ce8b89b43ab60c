use retry_core::retry;

#[retry(attempt = 3)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

use retry_core::retry;

#[retry(on(std::fmt::Error))]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

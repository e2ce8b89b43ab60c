use retry_core::retry;

#[retry(factor = 1e999)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

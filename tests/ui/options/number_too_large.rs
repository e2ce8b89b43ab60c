use retry_core::retry;

#[retry(max = 4294967296)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

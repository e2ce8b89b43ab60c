use retry_core::retry;

#[retry(max = 2.5)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

use retry_core::retry;

#[retry(budgt_ms = 4000)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

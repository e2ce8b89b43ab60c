use retry_core::retry;

#[retry(budget = limit)]
async fn fetch(limit: u64) -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch(1);
}

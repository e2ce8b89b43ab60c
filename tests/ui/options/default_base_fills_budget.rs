use retry_core::retry;

#[retry(budget_ms = 100)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

use retry_core::retry;

#[retry(budget_ms = 0)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

use retry_core::retry;

#[retry(base_ms = 500, budget_ms = 500)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

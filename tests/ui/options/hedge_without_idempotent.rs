use retry_core::retry;

#[retry(hedge_ms = 30)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {}

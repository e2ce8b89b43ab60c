use retry_core::retry;

#[retry(hedge_ms = 30, idempotent)]
async fn fetch(count: &mut u32) -> std::io::Result<()> {
    *count += 1;
    Ok(())
}

fn main() {}

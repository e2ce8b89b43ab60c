use retry_core::retry_block;

async fn fetch() -> std::io::Result<()> {
    let mut count = 0;
    retry_block!(hedge_ms = 30, idempotent, async {
        count += 1;
        Ok(())
    })
    .await
}

fn main() {}

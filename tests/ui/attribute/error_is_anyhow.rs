use retry_core::retry;

#[retry]
async fn fetch() -> anyhow::Result<()> {
    Ok(())
}

fn main() {}

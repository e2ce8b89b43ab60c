use retry_core::retry;

#[retry]
#[retry(max = 5)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {}

use retry_core::retry;

#[retry]
async fn fetch() -> Result<(), Box<dyn std::error::Error>> {
    Ok(())
}

fn main() {}

use retry_core::retry;

#[retry(max = 0, attempt = attempt)]
async fn fetch() -> std::io::Result<u32> {
    Ok(attempt.number())
}

fn main() {}

use retry_core::retry;

#[retry(delays = [10_u64, 50])]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

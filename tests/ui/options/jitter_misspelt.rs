use retry_core::retry;

#[retry(jitter = ful)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

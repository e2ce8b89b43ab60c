use retry_core::retry;

#[retry(policy = 3_u8)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

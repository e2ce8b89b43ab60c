use retry_core::retry;

#[retry(when = |_| 1_u8)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

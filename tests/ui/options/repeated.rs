use retry_core::retry;

#[retry(max = 3, max = 4)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

use retry_core::retry;

#[retry(max = 3, forever)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

use retry_core::retry;

#[retry(on(std::io::Error), when = |_| true)]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

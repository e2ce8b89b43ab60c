use retry_core::retry;

#[retry(on_retry = println!("again"))]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

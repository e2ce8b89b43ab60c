use retry_core::retry;

#[retry(on_retry = |_, _, _, _| ())]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

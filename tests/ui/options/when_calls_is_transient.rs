use retry_core::retry;

#[retry(when = |error| retry_core::Transient::is_transient(error))]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

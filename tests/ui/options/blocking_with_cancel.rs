use retry_core::retry;

#[retry(cancel = std::future::pending::<()>())]
fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

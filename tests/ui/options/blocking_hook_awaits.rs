use retry_core::retry;

#[retry(on_retry = || async {}.await)]
fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

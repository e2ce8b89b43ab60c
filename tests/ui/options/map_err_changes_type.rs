use retry_core::retry;

#[retry(map_err = |error| error.to_string())]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = fetch();
}

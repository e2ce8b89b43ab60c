use retry_core::retry;

#[retry]
async fn fetch() -> std::io::Result<u8> {
    let id = ;
    Ok(id)
}

fn main() {
    let _ = fetch();
}

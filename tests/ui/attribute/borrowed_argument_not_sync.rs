use retry_core::retry;

#[retry]
async fn fetch(id: std::cell::Cell<u8>) -> std::io::Result<u8> {
    Ok(id.get())
}

fn spawn(_: impl Send) {}

fn main() {
    spawn(fetch(1.into()));
}

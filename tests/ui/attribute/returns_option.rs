use retry_core::retry;

#[retry]
async fn fetch() -> Option<u8> {
    None
}

fn main() {}

use retry_core::retry;

#[retry]
fn fetch() -> impl Future<Output = std::io::Result<()>> {
    std::future::ready(Ok(()))
}

fn main() {}

use retry_core::retry;

struct Failure;

#[retry]
async fn fetch() -> Result<(), Failure> {
    Err(Failure)
}

fn main() {}

use retry_core::retry;

#[retry]
async fn fetch(done: bool) -> std::io::Result<()> {
    if done {
        break;
    }
    Ok(())
}

fn main() {}

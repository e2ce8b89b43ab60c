//! Without tokio, async code has to name a timer.

#[retry_core::retry]
async fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    drop(fetch());
}

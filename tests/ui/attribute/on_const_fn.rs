use retry_core::retry;

#[retry]
const fn fetch() -> std::io::Result<()> {
    Ok(())
}

fn main() {}

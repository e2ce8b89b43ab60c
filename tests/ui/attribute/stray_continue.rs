use retry_core::retry;

#[retry]
fn fetch(busy: bool) -> std::io::Result<()> {
    if busy {
        continue;
    }
    Ok(())
}

fn main() {}

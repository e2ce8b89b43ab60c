use retry_core::retry;

#[retry(keep(buffer))]
async fn fill(buffer: &mut Vec<u8>) -> std::io::Result<&[u8]> {
    buffer.push(1);
    Ok(buffer)
}

fn main() {}

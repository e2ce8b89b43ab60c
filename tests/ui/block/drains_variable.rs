use retry_core::retry_block;

fn main() {
    let mut batch = vec![1];
    let _ = retry_block!(async { std::io::Result::Ok(batch.drain(..).count()) });
}

use retry_core::retry_block;

fn main() {
    let batch = vec![1];
    let _ = retry_block!({ std::io::Result::Ok(batch) });
}

use retry_core::retry_block;

fn main() {
    let _ = retry_block!({ std::io::Result::Ok(()) }, max = 3);
}

use retry_core::retry_block;

fn main() {
    let _ = retry_block!(max = 0, { std::io::Result::Ok(()) });
}

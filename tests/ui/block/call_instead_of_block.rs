use retry_core::retry_block;

fn main() {
    let _ = retry_block!(max = 3, std::fs::read("orders"));
}

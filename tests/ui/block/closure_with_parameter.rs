use retry_core::retry_block;

fn main() {
    let _ = retry_block!(|attempt| std::io::Result::Ok(()));
}

use retry_core::retry_block;

fn main() {
    let _ = retry_block!(keep(batch), { std::io::Result::Ok(()) });
}

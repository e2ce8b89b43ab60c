use retry_core::retry_block;

fn main() {
    let _ = retry_block!({ 7_u8 });
}

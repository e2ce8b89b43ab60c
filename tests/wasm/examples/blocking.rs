//! Must not compile for WebAssembly, because it is blocking code without `sleep`.

#[cfg_attr(target_family = "wasm", retry_core::retry)]
fn read_input() -> std::io::Result<String> {
    std::io::read_to_string(std::io::stdin())
}

fn main() -> std::io::Result<()> {
    read_input().map(drop)
}

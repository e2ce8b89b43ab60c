//! `wasm-bindgen --target nodejs`, without the HTTP server and client that its CLI compiles.

use std::env;
use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let (Some(module), Some(output_directory)) = (env::args().nth(1), env::args().nth(2)) else {
        return Err("usage: bindgen MODULE OUTPUT_DIRECTORY".into());
    };
    Ok(Bindgen::new().input_path(module).nodejs(true)?.generate(output_directory)?)
}

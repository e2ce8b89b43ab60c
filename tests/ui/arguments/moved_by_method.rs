use std::io;

use retry_core::retry;

#[derive(Clone)]
struct Request(String);

impl Request {
    fn finish(self) -> String {
        self.0
    }
}

#[retry]
fn send(request: Request) -> io::Result<String> {
    Ok(request.finish())
}

fn main() {}

use retry_core::{Breaker, breaker};

pub static BREAKER: Breaker = breaker!(probes = 0);

fn main() {}

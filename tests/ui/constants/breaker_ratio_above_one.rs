use retry_core::{Breaker, breaker};

pub static BREAKER: Breaker = breaker!(failure_ratio = 50.0);

fn main() {}

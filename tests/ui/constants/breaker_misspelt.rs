use retry_core::{Breaker, breaker};

pub static BREAKER: Breaker = breaker!(min_call = 5);

fn main() {}

use retry_core::{Policy, policy};

const ATTEMPTS: u32 = 0;
pub const POLICY: Policy = policy!(max = ATTEMPTS);

fn main() {}

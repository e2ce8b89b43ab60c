use retry_core::{Policy, policy};

pub const POLICY: Policy = policy!(max = 0);

fn main() {}

use retry_core::{Policy, policy};

pub const POLICY: Policy = policy!(max = 3, idempotent);

fn main() {}

use retry_core::{Policy, policy};

pub const POLICY: Policy = policy!(bas_ms = 10);

fn main() {}

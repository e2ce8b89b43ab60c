//! retry-core is `again` here.

#![deny(warnings)]

use again::{Breaker, Policy, Transient, breaker, policy, retry, retry_block};

const AT_ONCE: Policy = policy!(crate = again, base_ms = 0);
static BREAKER: Breaker = breaker!();

#[derive(Debug, Transient)]
#[transient(crate = again)]
enum Error {
    #[transient]
    Busy,
    #[transient(transparent)]
    Aborted(again::Aborted),
}

impl From<again::Aborted> for Error {
    fn from(aborted: again::Aborted) -> Self {
        Self::Aborted(aborted)
    }
}

#[retry(crate = "again", policy = AT_ONCE, breaker = BREAKER, attempt = attempt)]
fn fetch(text: String) -> Result<String, Error> {
    if attempt.number() < 2 { Err(Error::Busy) } else { Ok(text) }
}

fn main() {
    assert_eq!(retry_block!(crate = ::again, max = 1, { fetch("a".into()) }).unwrap(), "a");
}

//! Valid in editions 2018 to 2024, with no dependency but retry-core.

#![deny(warnings, unused_qualifications, unused_results)]

use std::cell::RefCell;
use std::future::Future;
use std::task::{Context, Poll, Waker};

use retry_core::{Policy, Transient, policy, retry, retry_block};

const AT_ONCE: Policy = policy!(base_ms = 0);

#[derive(Debug, PartialEq, Transient)]
enum Error {
    #[transient(when = *_0 < 2)]
    Busy(u32),
}

fn call(calls: &mut u32) -> Result<(), Error> {
    *calls += 1;
    if *calls < 2 { Err(Error::Busy(*calls)) } else { Ok(()) }
}

/// The last expression's temporary borrows an argument, which each attempt has a copy of.
#[retry(policy = AT_ONCE)]
async fn temporary(calls: &mut u32, mut text: RefCell<String>) -> Result<usize, Error> {
    text.get_mut().push('b');
    call(calls)?;
    Ok(text.borrow().len())
}

#[retry(policy = AT_ONCE, on_retry = |error| assert!(error.is_transient()))]
fn blocking(calls: &mut u32, mut text: RefCell<String>) -> Result<usize, Error> {
    text.get_mut().push('b');
    call(calls)?;
    Ok(text.borrow().len())
}

#[retry(policy = AT_ONCE)]
async unsafe fn raw(calls: *mut u32) -> Result<(), Error> {
    call(unsafe { &mut *calls })
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = Box::pin(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
    }
}

fn main() {
    let text = || RefCell::new("a".to_owned());
    assert_eq!(block_on(temporary(&mut 0, text())), Ok(2));
    assert_eq!(blocking(&mut 0, text()), Ok(2));
    let mut calls = 0;
    assert_eq!(block_on(unsafe { raw(&mut calls) }), Ok(()));
    calls = 0;
    assert_eq!(block_on(retry_block!(policy = AT_ONCE, async { call(&mut calls) })), Ok(()));
}

//! Whatever a body does, it means what it would in the plain function.

use std::convert::Infallible;
use std::fmt::{Debug, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use retry_core::{Transient, retry};
use tokio::task::yield_now;

use crate::support::{Fault, Flaky, R, assert_recovers, run, run_blocking, run_send};

macro_rules! or_return {
    ($result:expr) => {
        if $result.is_err() {
            return Err(Fault::Busy);
        }
    };
}

#[test]
fn every_way_of_failing_is_retried() {
    macro_rules! check {
        ($flaky:ident: $($body:block)*) => {$({
            #[retry(on(Fault))]
            async fn awaited($flaky: &Flaky) -> anyhow::Result<()> $body
            #[retry(on(Fault))]
            fn blocking($flaky: &Flaky) -> anyhow::Result<()> $body

            assert_recovers((), |flaky| run_send(awaited(flaky)).map_err(|_| Fault::Invalid));
            assert_recovers((), |flaky| blocking(flaky).map_err(|_| Fault::Invalid));
        })*};
    }
    check! { flaky:
        { flaky.call().map_err(anyhow::Error::new) }
        { flaky.call()?; Ok(()) }
        { if let Err(fault) = flaky.call() { return Err(fault.into()); } Ok(()) }
        { if let Err(fault) = flaky.call() { anyhow::bail!(fault) } Ok(()) }
        { anyhow::ensure!(flaky.call().is_ok(), Fault::Busy); Ok(()) }
    }
}

#[test]
fn a_macro_that_returns_is_retried() {
    #[retry]
    async fn by_macro(flaky: &Flaky) -> R {
        or_return!(flaky.call());
        Ok(())
    }
    assert_recovers((), |flaky| run(by_macro(flaky)));
}

#[test]
fn the_caller_gets_the_last_error() {
    #[retry]
    async fn fetch(flaky: &Flaky) -> R {
        flaky.call()?;
        Err(Fault::Invalid)
    }
    for (failures, error, attempts) in
        [(0, Fault::Invalid, 1), (1, Fault::Invalid, 2), (9, Fault::Busy, 3)]
    {
        let flaky = Flaky::new(failures);
        assert_eq!((run(fetch(&flaky)), flaky.sent().len()), (Err(error), attempts));
    }
}

#[test]
fn inner_exits_stay_local() {
    #[retry]
    async fn fetch(flaky: &Flaky) -> R<[R; 3]> {
        fn nested() -> R {
            Err(Fault::Busy)?;
            Ok(())
        }
        let closure = || {
            or_return!(nested());
            Ok(())
        };
        let block = async {
            nested()?;
            Ok(())
        };
        for index in 0..3 {
            if index == 0 {
                continue;
            }
            flaky.call()?;
            if index == 1 {
                break;
            }
        }
        Ok([nested(), closure(), block.await])
    }
    assert_recovers([(); 3].map(|()| Err(Fault::Busy)), |flaky| run(fetch(flaky)));
}

#[test]
fn types_are_inferred_from_the_signature() {
    #[derive(Debug, thiserror::Error, Transient)]
    #[error(transparent)]
    #[transient(transparent)]
    struct Outer(#[from] Fault);

    #[retry]
    async fn converts(flaky: &Flaky) -> Result<u8, Outer> {
        flaky.call()?;
        Ok("7".parse().unwrap())
    }
    #[retry]
    async fn collects(flaky: &Flaky) -> R<Vec<()>> {
        [flaky].into_iter().map(Flaky::call).collect()
    }
    #[retry]
    fn coerces(flaky: &Flaky, is_text: bool) -> R<Box<dyn Display>> {
        flaky.call()?;
        if is_text { Ok(Box::new("seven")) } else { Ok(Box::new(7)) }
    }
    assert_recovers(7, |flaky| run(converts(flaky)).map_err(|outer| outer.0));
    assert_recovers(vec![()], |flaky| run(collects(flaky)));
    assert_recovers("7".to_owned(), |flaky| Ok(coerces(flaky, false)?.to_string()));
}

#[test]
fn opaque_types_can_be_returned() {
    #[retry]
    async fn deep(flaky: &Flaky) -> Result<Vec<(impl Debug, impl Fn(u8) -> u8)>, impl Transient> {
        flaky.call()?;
        R::Ok(vec![("seven", |n| n + 1)])
    }
    #[retry]
    fn future(flaky: &Flaky) -> R<impl Future<Output = u8>> {
        flaky.call()?;
        Ok(async { 7 })
    }
    assert_recovers(8, |flaky| Ok(run(deep(flaky)).ok().unwrap()[0].1(7)));
    assert_recovers(7, |flaky| future(flaky).map(run));
}

#[test]
fn a_body_that_never_ends_gives_no_warning() {
    #[retry]
    async fn unfinished(mut _text: String) -> R {
        todo!()
    }
    #[retry]
    async fn serve(flaky: &Flaky) -> R<Infallible> {
        loop {
            flaky.send(()).await?;
        }
    }
    let flaky = Flaky::new(9);
    assert_eq!((run(serve(&flaky)), flaky.sent().len()), (Err(Fault::Busy), 3));
    assert!(catch_unwind(|| run(unfinished(String::new()))).is_err());
}

#[test]
fn a_result_that_is_not_send_leaves_the_future_send() {
    #[derive(Debug, Transient)]
    #[transient]
    struct Local(Rc<()>);

    #[retry(on_retry = |error| assert_eq!(Rc::strong_count(&error.0), 1))]
    async fn fetch(flaky: &Flaky, key: &str) -> Result<Rc<usize>, Local> {
        flaky.send(key).await.map_err(|_| Local(Rc::default()))?;
        Ok(Rc::new(key.len()))
    }
    assert_recovers(3, |flaky| Ok(*run_send(fetch(flaky, "key")).unwrap()));
}

#[tokio::test(start_paused = true)]
async fn calls_run_in_spawned_and_local_tasks() {
    #[retry]
    async fn borrows(flaky: &Flaky, key: &str) -> R {
        flaky.send(key).await
    }
    #[retry]
    async fn local(flaky: Rc<Flaky>) -> R {
        let held = Rc::clone(&flaky);
        yield_now().await;
        held.call()
    }
    let spawned = tokio::spawn(async { borrows(&Flaky::once(), &String::from("key")).await });
    assert_eq!(spawned.await.unwrap(), Ok(()));
    let tasks = tokio::task::LocalSet::new();
    let task = tasks.spawn_local(local(Rc::new(Flaky::once())));
    assert_eq!(tasks.run_until(task).await.unwrap(), Ok(()));
}

mod size {
    use super::{R, yield_now};

    crate::support::define_plain_and_retried! {
        pub async fn hold<const N: usize>() -> R<u8> {
            let array = [1; N];
            yield_now().await;
            Ok(std::hint::black_box(&array)[0])
        }
    }

    #[test]
    fn the_future_grows_by_a_constant() {
        let small = size_of_val(&retried::hold::<8>()) - size_of_val(&plain::hold::<8>());
        let large = size_of_val(&retried::hold::<4096>()) - size_of_val(&plain::hold::<4096>());
        assert_eq!(small, large);
    }
}

#[test]
fn deep_and_recursive_calls_compile_at_default_limits() {
    macro_rules! chain {
        ($last:ident) => {
            #[retry]
            async fn $last(flaky: &Flaky) -> R { flaky.send(()).await }
        };
        ($name:ident $next:ident $($rest:ident)*) => {
            #[retry]
            async fn $name(flaky: &Flaky) -> R { $next(flaky).await }
            chain!($next $($rest)*);
        };
    }
    chain!(f0 f1 f2 f3 f4 f5 f6 f7 f8 f9);

    #[retry]
    async fn descend(flaky: &Flaky, depth: u8) -> R {
        if depth == 0 { flaky.call() } else { Box::pin(descend(flaky, depth - 1)).await }
    }
    assert_recovers((), |flaky| run_send(f0(flaky)));
    assert_recovers((), |flaky| run_send(descend(flaky, 3)));
}

#[test]
fn a_panic_is_not_retried_and_leaves_nothing_behind() {
    #[retry]
    fn inner(flaky: &Flaky) -> R {
        flaky.call()
    }
    // By its second attempt it has marked `inner` as exhausted.
    #[retry(attempt = attempt)]
    fn outer(flaky: &Flaky) -> R {
        assert_eq!(attempt.number(), 1);
        inner(flaky)
    }
    let flaky = Flaky::new(9);
    assert!(catch_unwind(AssertUnwindSafe(|| run_blocking(|| outer(&flaky)))).is_err());
    assert_eq!(flaky.sent().len(), 3);
    assert_recovers((), inner);
}

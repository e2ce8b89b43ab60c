//! Receivers, patterns, generics, traits and returned futures.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::pin::{Pin, pin};
use std::sync::Arc;

use retry_core::retry;
use smol::future::FutureExt;

use crate::support::{Flaky, R, Unique, assert_recovers, assert_sends_twice, run, run_send};

#[derive(Clone, Debug)]
struct Client<'a> {
    flaky: &'a Flaky,
    id: u8,
}

impl<'a> Client<'a> {
    fn new(flaky: &'a Flaky) -> Self {
        Self { flaky, id: 7 }
    }

    #[retry]
    async fn shared(&self) -> R<&u8> {
        self.flaky.send(self.id).await?;
        Ok(&self.id)
    }

    #[retry]
    async fn exclusive(&mut self) -> R<u8> {
        self.id += 1;
        tokio::select! {
            sent = self.flaky.send(self.id) => sent?,
            () = std::future::pending() => self.id = 0,
        }
        Ok(self.id)
    }

    #[retry]
    async fn moves_its_borrow(&mut self) -> R<u8> {
        let this = self;
        this.id += 1;
        this.flaky.call().map(|()| this.id)
    }

    #[retry]
    async fn formats_and_lends(&mut self) -> R<u8> {
        self.flaky.send(format!("{self:?}").len()).await?;
        Self::blocking(self)
    }

    #[retry]
    async fn owned(self) -> R<Self> {
        self.flaky.send(format!("{}", self.id)).await?;
        Ok(self)
    }

    #[retry(keep(self))]
    async fn kept(mut self) -> R<u8> {
        self.id += 1;
        self.flaky.call().map(|()| self.id)
    }

    #[retry]
    async fn counted(self: Arc<Self>) -> R<u8> {
        async move { self.flaky.call().map(|()| self.id) }.await
    }

    #[retry]
    async fn pinned(self: Pin<&mut Self>) -> R<u8> {
        let this = self.get_mut();
        this.id += 1;
        this.flaky.call().map(|()| this.id)
    }

    #[retry]
    fn blocking(&mut self) -> R<u8> {
        self.id += 1;
        self.flaky.call().map(|()| self.id)
    }
}

#[test]
fn every_receiver_works() {
    assert_recovers(7, |flaky| run_send(Client::new(flaky).shared()).copied());
    assert_recovers(9, |flaky| run_send(Client::new(flaky).exclusive()));
    assert_recovers(9, |flaky| run_send(Client::new(flaky).moves_its_borrow()));
    assert_recovers(7, |flaky| run_send(Client::new(flaky).owned()).map(|client| client.id));
    assert_recovers(9, |flaky| run_send(Client::new(flaky).kept()));
    assert_recovers(7, |flaky| run_send(Arc::new(Client::new(flaky)).counted()));
    assert_recovers(9, |flaky| run_send(pin!(Client::new(flaky)).pinned()));
    assert_recovers(9, |flaky| Client::new(flaky).blocking());
    assert_eq!(run_send(Client::new(&Flaky::once()).formats_and_lends()), Ok(8));
}

#[test]
fn arguments_that_are_not_sync_leave_the_future_send() {
    #[retry(keep(kept))]
    async fn read(
        flaky: &Flaky,
        borrowed: &mut Cell<u8>,
        consumed: Cell<u8>,
        mut kept: Cell<u8>,
    ) -> R {
        flaky.send([borrowed.get(), consumed.into_inner(), kept.get()]).await
    }
    assert_sends_twice("[1, 2, 3]", |flaky| {
        run_send(read(flaky, &mut 1.into(), 2.into(), 3.into()))
    });
}

mod drop_order {
    use super::{R, RefCell, run};

    pub struct Guard<'a>(&'static str, &'a RefCell<Vec<&'static str>>);

    impl Guard<'_> {
        fn record(&self, event: &'static str) {
            self.1.borrow_mut().push(event);
        }
    }

    impl Drop for Guard<'_> {
        fn drop(&mut self) {
            self.record(self.0);
        }
    }

    crate::support::define_plain_and_retried! {
        pub async fn hold(
            _: Guard<'_>,
            named: Guard<'_>,
            (left, _): (Guard<'_>, Guard<'_>),
            _unused: Guard<'_>,
            #[cfg(any())] absent: Missing,
        ) -> R {
            let _local = Guard("local", named.1);
            tokio::task::yield_now().await;
            left.record("body");
            Ok(())
        }
    }

    #[test]
    fn is_that_of_the_plain_function() {
        macro_rules! order {
            ($function:path) => {{
                let log = RefCell::default();
                let guard = |name| Guard(name, &log);
                run($function(guard("a"), guard("b"), (guard("c"), guard("d")), guard("e")))
                    .unwrap();
                log.take()
            }};
        }
        assert_eq!(order!(retried::hold), order!(plain::hold));
    }
}

#[test]
fn patterns_bind_as_usual() {
    struct Page {
        items: Vec<u8>,
        id: Unique,
    }
    #[retry]
    async fn send(
        flaky: &Flaky,
        (mut count, text): (u8, String),
        Page { mut items, ref id }: Page,
        &[first, ..]: &[u8; 64],
        #[cfg(test)] mut r#type: u8,
        #[cfg(not(test))] mut r#type: String,
    ) -> R {
        count += 1;
        r#type += 1;
        items.push(first);
        flaky.send((count, text, items, id.0, r#type)).await
    }
    assert_sends_twice(r#"(2, "a", [3, 5], 4, 7)"#, |flaky| {
        run(send(flaky, (1, "a".into()), Page { items: vec![3], id: Unique(4) }, &[5; 64], 6))
    });
}

#[test]
fn generics_are_unchanged() {
    #[retry]
    async fn send<'a, T, const N: usize>(
        flaky: &Flaky,
        items: &'a [T; N],
        tag: impl Debug,
    ) -> R<&'a T>
    where
        T: Debug,
    {
        #![expect(unused_variables, reason = "an inner attribute still covers the body")]
        let unused = N;
        flaky.send(&tag).await?;
        Ok(&items[N - 1])
    }
    #[retry]
    fn call<E: retry_core::Transient>(work: impl Fn() -> Result<(), E>) -> Result<(), E> {
        work()
    }
    assert_recovers(&2, |flaky| run_send(send::<u8, 2>(flaky, &[1, 2], Unique(0))));
    assert_recovers((), |flaky| call(|| flaky.call()));
}

#[test]
fn trait_methods_are_retried() {
    trait Store {
        fn flaky(&self) -> &Flaky;

        async fn required(&self) -> R;

        #[retry]
        async fn provided(&self) -> R {
            self.flaky().send(()).await
        }
    }
    impl Store for Flaky {
        fn flaky(&self) -> &Flaky {
            self
        }

        #[cfg_attr(test, retry(max = 2))]
        async fn required(&self) -> R {
            self.send(()).await
        }
    }
    assert_recovers((), |flaky| run_send(flaky.required()));
    assert_recovers((), |flaky| run_send(flaky.provided()));
}

#[test]
fn a_returned_future_is_retried_and_the_code_before_it_is_not() {
    #[retry]
    fn opaque<'a>(
        flaky: &'a Flaky,
        text: &str,
        made: &mut u8,
    ) -> impl Future<Output = R> + use<'a> {
        *made += 1;
        let text = text.to_owned();
        let mut items = vec![*made];
        async move {
            items.push(2);
            flaky.send((text, items)).await
        }
    }
    #[retry]
    fn boxed(flaky: &Flaky, text: String) -> Pin<Box<dyn Future<Output = R> + Send + '_>> {
        Box::pin(async { flaky.send(text).await })
    }
    #[retry]
    fn by_method(flaky: &Flaky) -> Pin<Box<dyn Future<Output = R> + Send + '_>> {
        async move { flaky.call() }.boxed()
    }
    type Reply<'a> = Pin<Box<dyn Future<Output = R> + 'a>>;

    #[retry]
    #[rustfmt::skip]
    fn aliased(flaky: &Flaky, text: String) -> Reply<'_> { Box::pin(async move { flaky.send_blocking(text) }) }

    assert_recovers((), |flaky| run(by_method(flaky)));
    assert_sends_twice(r#""a""#, |flaky| run(aliased(flaky, "a".into())));
    assert_sends_twice(r#"("a", [1, 2])"#, |flaky| run_send(opaque(flaky, "a", &mut 0)));
    assert_sends_twice(r#""a""#, |flaky| run_send(boxed(flaky, "a".into())));
}

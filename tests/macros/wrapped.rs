//! Beside `#[async_trait]` and `#[instrument]`, which rewrite the body too.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use retry_core::{retry, retry_block};
use tracing::span::{Attributes, Id};
use tracing::{Subscriber, instrument};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::support::{Flaky, R, Unique, assert_recovers, assert_sends_twice, run, run_send};

/// Neither `Clone` nor `Sync`.
#[derive(Debug, Default)]
struct Client {
    attempts: Cell<u8>,
    slot: Option<u8>,
}

#[async_trait]
trait Store: Send {
    async fn put(&mut self, flaky: &Flaky, id: Unique, text: String, batch: Vec<u8>) -> R;
    async fn patterns(&mut self, flaky: &Flaky, pair: (u8, String), _: Unique) -> R;
    async fn hooked(&mut self, flaky: &Flaky) -> R<u8>;
    async fn in_part(&mut self, flaky: &Flaky) -> R<Option<u8>>;

    #[retry]
    async fn provided(&mut self, flaky: &Flaky) -> R {
        flaky.send(()).await
    }
}

#[async_trait]
impl Store for Client {
    #[retry]
    async fn put(&mut self, flaky: &Flaky, id: Unique, text: String, mut batch: Vec<u8>) -> R {
        self.attempts.set(self.attempts.get() + 1);
        flaky.send((id.0, text, batch.split_off(0))).await
    }

    #[retry]
    async fn patterns(&mut self, flaky: &Flaky, (mut count, text): (u8, String), _: Unique) -> R {
        count += 1;
        flaky.send((count, text)).await
    }

    #[retry(max = self.attempts.get() + 2, keep(self), on_retry = |_, n| self.slot = n.try_into().ok())]
    async fn hooked(&mut self, flaky: &Flaky) -> R<u8> {
        flaky.send(()).await?;
        Ok(self.slot.take().unwrap())
    }

    async fn in_part(&mut self, flaky: &Flaky) -> R<Option<u8>> {
        retry_block!(keep(self), async { flaky.send(()).await.map(|()| self.slot.take()) }).await
    }
}

#[test]
fn async_trait_methods_follow_the_same_rules() {
    let store: &mut dyn Store = &mut Client::default();
    assert_sends_twice(r#"(1, "a", [2])"#, |flaky| {
        run(store.put(flaky, Unique(1), "a".into(), vec![2]))
    });
    assert_sends_twice(r#"(2, "a")"#, |flaky| {
        run(store.patterns(flaky, (1, "a".into()), Unique(0)))
    });
    assert_recovers(1, |flaky| run(store.hooked(flaky)));
    assert_recovers(None, |flaky| run(store.in_part(flaky)));
    assert_recovers((), |flaky| run(store.provided(flaky)));
}

#[test]
fn async_trait_methods_need_not_be_send() {
    #[async_trait(?Send)]
    trait Local {
        async fn get(self: Rc<Self>, flaky: &Flaky) -> R<Rc<Self>>;
    }
    #[async_trait(?Send)]
    impl Local for u8 {
        #[retry]
        async fn get(self: Rc<Self>, flaky: &Flaky) -> R<Rc<Self>> {
            flaky.send(&self).await?;
            Ok(self)
        }
    }
    assert_recovers(Rc::new(7), |flaky| run(Rc::new(7).get(flaky)));
}

/// How many spans `call` opens, having recovered from one failure.
fn spans(call: impl FnOnce(&Flaky) -> R) -> usize {
    struct Count(Arc<AtomicUsize>);

    impl<S: Subscriber> Layer<S> for Count {
        fn on_new_span(&self, _: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    let count = Arc::new(AtomicUsize::new(0));
    let subscriber = tracing_subscriber::registry().with(Count(Arc::clone(&count)));
    tracing::subscriber::with_default(subscriber, || assert_sends_twice("(1, [2])", call));
    count.load(Ordering::Relaxed)
}

/// Checks the spans of each kind of function under these attributes.
macro_rules! check_spans {
    ($spans:literal, $(#[$attribute:meta])*) => {{
        $(#[$attribute])*
        async fn awaited(flaky: &Flaky, id: Unique, mut batch: Vec<u8>) -> R {
            flaky.send((id.0, batch.split_off(0))).await
        }
        $(#[$attribute])*
        fn blocking(flaky: &Flaky, id: Unique, mut batch: Vec<u8>) -> R {
            flaky.send_blocking((id.0, batch.split_off(0)))
        }
        #[async_trait]
        trait Boxed {
            async fn boxed(&mut self, flaky: &Flaky, id: Unique, batch: Vec<u8>) -> R;
        }
        #[async_trait]
        impl Boxed for Client {
            $(#[$attribute])*
            async fn boxed(&mut self, flaky: &Flaky, id: Unique, mut batch: Vec<u8>) -> R {
                self.slot = None;
                flaky.send((id.0, batch.split_off(0))).await
            }
        }
        assert_eq!(spans(|flaky| run_send(awaited(flaky, Unique(1), vec![2]))), $spans);
        assert_eq!(spans(|flaky| blocking(flaky, Unique(1), vec![2])), $spans);
        assert_eq!(spans(|flaky| run(Client::default().boxed(flaky, Unique(1), vec![2]))), $spans);
    }};
}

#[test]
fn instrument_below_gives_a_span_for_the_call() {
    check_spans!(1, #[retry] #[instrument]);
    check_spans!(1, #[retry] #[instrument(err, ret)]);
}

#[test]
fn instrument_above_gives_a_span_for_each_attempt() {
    check_spans!(2, #[instrument] #[retry]);
    check_spans!(2, #[instrument(skip_all, err)] #[retry]);
    check_spans!(2, #[instrument(ret)] #[retry]);
    check_spans!(2, #[instrument(err, ret)] #[retry]);
}

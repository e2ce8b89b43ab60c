//! Every attempt sees an owned argument as the caller passed it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt::Debug;
use std::mem;

use retry_core::retry;

use crate::support::{Flaky, R, Unique, assert_recovers, assert_sends_twice, run, run_send};

#[test]
fn a_changed_argument_is_restored() {
    macro_rules! check {
        ($flaky:ident, $batch:ident: $($body:block)*) => {$({
            #[retry]
            async fn awaited($flaky: &Flaky, mut $batch: Vec<u8>) -> R $body
            #[retry]
            fn blocking($flaky: &Flaky, mut $batch: Vec<u8>) -> R $body

            assert_sends_twice("[1, 2]", |flaky| run_send(awaited(flaky, vec![1, 2])));
            assert_sends_twice("[1, 2]", |flaky| blocking(flaky, vec![1, 2]));
        })*};
    }
    check! { flaky, batch:
        { flaky.send_blocking(batch.drain(..2).collect::<Vec<_>>()) }
        { flaky.send_blocking(mem::take(&mut batch)) }
        { let sent = flaky.send_blocking(&batch); batch.clear(); sent }
        { let mut take = || batch.split_off(0); flaky.send_blocking(take()) }
        { macro_rules! take { () => { batch.split_off(0) }; } flaky.send_blocking(take!()) }
        { #[cfg(any())] let batch = (); flaky.send_blocking(batch.split_off(0)) }
    }
}

#[test]
fn changed_numbers_and_cursors_are_reset() {
    #[retry]
    fn send(flaky: &Flaky, mut count: u8, mut input: &[u8], mut output: &mut [u8]) -> R {
        count += 1;
        input = &input[1..];
        output = &mut output[1..];
        flaky.send_blocking((count, input, output.len()))
    }
    assert_sends_twice("(1, [2], 2)", |flaky| send(flaky, 0, &[1, 2], &mut [0; 3]));
}

#[test]
fn a_consumed_argument_is_cloned() {
    #[derive(Clone)]
    struct Page {
        items: Vec<String>,
    }
    macro_rules! check {
        ($flaky:ident, $text:ident: $($ty:ty = $value:expr => $body:block)*) => {$({
            #[retry]
            async fn send($flaky: &Flaky, $text: $ty) -> R $body
            assert_sends_twice(r#""a""#, |flaky| run_send(send(flaky, $value)));
        })*};
    }
    check! { flaky, text:
        String = "a".into() => { flaky.send(text).await }
        String = "a".into() => { flaky.send(text.into_boxed_str()).await }
        String = "a".into() => { flaky.send(text + "").await }
        String = "a".into() => { let moved = text; flaky.send(moved).await }
        String = "a".into() => { async move { flaky.send(&text).await }.await }
        String = "a".into() => { async move { flaky.send(format!("{text:1}")).await }.await }
        String = "a".into() => { flaky.send(vec![text; 2].pop().unwrap()).await }
        String = "a".into() => { tokio::select! { sent = flaky.send(text) => sent } }
        Option<String> = Some("a".into()) => { flaky.send(text.unwrap_or_default()).await }
        Option<String> = Some("a".into()) => { let Some(text) = text else { return Ok(()) }; flaky.send(text).await }
        Page = Page { items: vec!["a".into()] } => { for item in text.items { flaky.send(item).await?; } Ok(()) }
        Page = Page { items: vec!["a".into()] } => { flaky.send(text.items.into_iter().next().unwrap()).await }
    }
}

#[test]
fn a_moved_field_is_cloned_and_its_struct_need_not_be() {
    struct Order {
        id: String,
        items: Vec<String>,
        note: Option<String>,
        unique: Unique,
    }
    struct Wire {
        id: String,
        items: Vec<String>,
    }
    fn build_order() -> Order {
        Order { id: "a".into(), items: vec!["a".into()], note: Some("a".into()), unique: Unique(1) }
    }
    macro_rules! check {
        ($order:ident: $($value:expr,)*) => {$({
            #[retry]
            async fn send_async(flaky: &Flaky, $order: Order) -> R {
                let value = $value;
                flaky.send(value).await
            }
            #[retry]
            fn send_blocking(flaky: &Flaky, $order: Order) -> R {
                flaky.send_blocking($value)
            }
            assert_sends_twice(r#""a""#, |flaky| run_send(send_async(flaky, build_order())));
            assert_sends_twice(r#""a""#, |flaky| send_blocking(flaky, build_order()));
        })*};
    }
    check! { order:
        order.id,
        { let id = order.id; id.repeat(order.unique.0.into()) },
        { let wire = Wire { id: order.id, items: order.items }; wire.id.repeat(wire.items.len()) },
        order.id + "",
        order.note.unwrap_or_default(),
        order.note.filter(|note| !note.is_empty()).unwrap(),
        order.items.into_iter().next().unwrap(),
        vec![order.id; 2].remove(1),
        if let Some(note) = order.note { note } else { order.id },
        match order.note { Some(note) if note.len() == 1 => note, _ => order.id },
        { let mut all = String::new(); for item in order.items { all += &item; } all },
    }
}

#[test]
fn an_option_is_cloned_for_an_adapter_that_moves_it() {
    use anyhow::Context;

    #[retry]
    async fn send_filtered(flaky: &Flaky, note: Option<String>) -> R {
        flaky.send(note.filter(|note| !note.is_empty()).unwrap()).await
    }
    #[retry]
    async fn send_required(flaky: &Flaky, note: Option<String>) -> R {
        flaky.send(note.context("no note").unwrap()).await
    }
    assert_sends_twice(r#""a""#, |flaky| run_send(send_filtered(flaky, Some("a".into()))));
    assert_sends_twice(r#""a""#, |flaky| run_send(send_required(flaky, Some("a".into()))));
}

#[test]
fn a_field_that_is_moved_out_of_a_kept_argument_is_cloned_with_its_changes() {
    #[retry(keep(order))]
    async fn send(flaky: &Flaky, mut order: (String, Unique)) -> R {
        order.0.push('a');
        flaky.send(order.0).await
    }
    let flaky = Flaky::once();
    run_send(send(&flaky, (String::new(), Unique(0)))).unwrap();
    assert_eq!(flaky.sent(), [r#""a""#, r#""aa""#]);
}

#[test]
fn a_kept_argument_that_the_body_drops_is_still_cloned() {
    #[retry(keep(text))]
    fn send(flaky: &Flaky, text: String) -> R {
        let result = flaky.send_blocking(&text);
        drop(text);
        result
    }
    assert_sends_twice(r#""a""#, |flaky| send(flaky, "a".into()));
}

#[test]
fn a_borrowed_argument_needs_no_clone() {
    macro_rules! check {
        ($id:ident: $($value:expr,)*) => {$({
            #[retry]
            async fn send(flaky: &Flaky, $id: Unique) -> R {
                let value = $value;
                flaky.send(value).await
            }
            assert_sends_twice("1", |flaky| run_send(send(flaky, Unique(1))));
        })*};
    }
    check! { id:
        id.0,
        u32::from(id.0),
        size_of_val(&id),
        u8::from(id == Unique(1)),
        u8::from(matches!(id, Unique(id) if id == 1)),
        format!("{id:?}{0:?}{0:?}", &id).len() / 27,
        { assert_eq!(id, Unique(1)); 1 },
        { tracing::info!(?id, again = ?id); 1 },
        serde_json::json!({ "ids": [id.0] })["ids"][0].as_u64().unwrap(),
        match id { Unique(0) => 0, Unique(ref inner) => *inner },
        { let id = id.0; id.pow(1) + id - 1 },
        [id.0].map(|id| id * id)[0],
        if id.0 > 0 && let Some(id) = Some(1) { id } else { 0 },
    }
}

#[test]
fn clones_are_made_only_for_what_is_consumed() {
    #[derive(Debug)]
    struct Counted<'a>(&'a Cell<u8>);

    impl Clone for Counted<'_> {
        fn clone(&self) -> Self {
            self.0.set(self.0.get() + 1);
            Self(self.0)
        }
    }

    #[retry]
    async fn send(flaky: &Flaky, borrowed: Counted<'_>, consumed: Counted<'_>) -> R {
        flaky.send((&borrowed, consumed)).await
    }
    let clones = [Cell::new(0), Cell::new(0)];
    assert_recovers((), |flaky| run(send(flaky, Counted(&clones[0]), Counted(&clones[1]))));
    assert_eq!(clones.map(Cell::into_inner), [0, 2]);
}

#[test]
fn a_kept_argument_carries_its_changes() {
    #[retry(keep(own, queue))]
    async fn send(flaky: &Flaky, mut own: Unique, queue: &mut VecDeque<u8>) -> R {
        own.0 += 1;
        flaky.send((own.0, queue.pop_front())).await
    }
    let flaky = Flaky::once();
    run_send(send(&flaky, Unique(0), &mut [7].into())).unwrap();
    assert_eq!(flaky.sent(), ["(1, Some(7))", "(2, None)"]);
}

#[test]
fn changes_behind_a_reference_persist() {
    fn push(mut log: impl Extend<u8> + Debug) {
        log.extend([1]);
    }
    #[derive(Debug)]
    struct Log(Vec<u8>);

    impl Extend<u8> for &mut Log {
        fn extend<I: IntoIterator<Item = u8>>(&mut self, items: I) {
            self.0.extend(items);
        }
    }

    #[retry]
    async fn send(flaky: &Flaky, log: &mut Log) -> R {
        push(log);
        flaky.call()
    }
    let mut log = Log(Vec::new());
    assert_recovers((), |flaky| run_send(send(flaky, &mut log)));
    assert_eq!(log.0, [1, 1]);
}

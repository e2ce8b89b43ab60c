//! `retry_block!` in each of its forms.

use retry_core::{retry, retry_block};

use crate::support::{
    Fault, Flaky, R, assert_recovers, assert_sends_twice, run, run_blocking, run_send,
};

#[test]
fn every_form_is_retried() {
    assert_recovers((), |flaky| run_send(retry_block!(async { flaky.send(()).await })));
    assert_recovers((), |flaky| {
        run_send(retry_block!(max = 2, async move { flaky.send(()).await },))
    });
    assert_recovers((), |flaky| retry_block!({ flaky.call() }));
    assert_recovers((), |flaky| retry_block!(max = 2, || flaky.call()));
    assert_recovers((), |flaky| retry_block!(idempotent, move || flaky.call()));
    assert_recovers(2, |flaky| {
        retry_block!(attempt = attempt, || -> R<u32> {
            flaky.call()?;
            Ok(attempt.number())
        })
    });
}

#[test]
fn the_code_may_come_from_a_macro() {
    macro_rules! twice {
        ($code:expr) => {
            retry_block!(max = 2, $code)
        };
    }
    assert_recovers((), |flaky| run(twice!(async { flaky.call() })));
    assert_recovers((), |flaky| twice!({ flaky.call() }));
}

#[test]
fn what_is_taken_before_the_block_is_sent_on_every_attempt() {
    async fn flush(flaky: &Flaky, buffer: &mut Vec<u8>) -> R {
        let batch = std::mem::take(buffer);
        retry_block!(async { flaky.send(batch.clone()).await }).await
    }
    assert_sends_twice("[1, 2]", |flaky| run_send(flush(flaky, &mut vec![1, 2])));
}

#[test]
fn changes_to_variables_persist() {
    let (mut count, mut slot) = (0, Some(7));
    let flaky = Flaky::once();
    let block = retry_block!(keep(slot), async {
        count += 1;
        flaky.send((count, slot.take())).await
    });
    run_send(block).unwrap();
    assert_eq!(flaky.sent(), ["(1, Some(7))", "(2, None)"]);
}

#[test]
fn a_moved_block_owns_its_variables_and_starts_when_awaited() {
    fn owned(failures: usize) -> impl Future<Output = R<usize>> + Send + 'static {
        let flaky = Flaky::new(failures);
        retry_block!(async move { flaky.call().map(|()| flaky.sent().len()) })
    }
    assert_eq!(run(owned(1)), Ok(2));

    let flaky = Flaky::once();
    drop(retry_block!(async { flaky.call() }));
    assert!(flaky.sent().is_empty());
}

#[test]
fn exits_leave_only_the_block() {
    fn both(flaky: &Flaky) -> R<[R; 2]> {
        let from_body = retry_block!({
            Err(Fault::Invalid)?;
            Ok(())
        });
        let from_hook = retry_block!(on_retry = || Err(Fault::Invalid)?, { flaky.call() });
        flaky.call().map(|()| [from_body, from_hook])
    }
    assert_eq!(run_blocking(|| both(&Flaky::once())), Ok([(); 2].map(|()| Err(Fault::Invalid))));
}

#[test]
fn a_block_inside_a_retried_function_has_its_own_options() {
    #[retry(max = 1, attempt = outer)]
    async fn send(flaky: &Flaky, text: String) -> R {
        retry_block!(attempt = inner, async {
            flaky.send((&text, outer.number(), inner.number())).await
        })
        .await
    }
    let flaky = Flaky::once();
    run_send(send(&flaky, "a".into())).unwrap();
    assert_eq!(flaky.sent(), [r#"("a", 1, 1)"#, r#"("a", 1, 2)"#]);
}

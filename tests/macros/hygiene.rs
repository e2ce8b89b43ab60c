//! The user's names and the macros' names never collide.

use retry_core::{Class, Transient, retry};

use crate::support::{Flaky, R, assert_recovers, assert_sends_twice, run};

#[test]
fn likely_names_keep_their_values() {
    #[expect(non_upper_case_globals, reason = "a local of this name would become a pattern")]
    const state: u8 = 4;

    #[retry(max = attempt + 1, budget_ms = 9000, timeout_ms = 9000, idempotent, on_retry = || ())]
    async fn send(flaky: &Flaky, attempt: u8, delay: u8, result: u8) -> R {
        flaky.send_blocking([attempt, delay, result, state])
    }
    assert_sends_twice("[1, 2, 3, 4]", |flaky| run(send(flaky, 1, 2, 3)));
}

#[test]
fn fragments_work_as_if_written_inline() {
    macro_rules! define {
        ($name:ident($($argument:ident: $ty:ty),*) -> $ret:ty, $n:expr, $jitter:expr, $when:expr, $body:block) => {
            #[retry(max = $n, base_ms = $n * 2, jitter = $jitter, when = $when)]
            async fn $name($($argument: $ty),*) -> $ret $body
        };
    }
    define!(send(flaky: &Flaky, text: String, count: &mut u8) -> R, 1 + 1, none, |_| true, {
        *count += 1;
        flaky.send(text).await
    });
    let harness = retry_core::testing::Harness::new();
    let mut count = 0;
    assert!(smol::block_on(harness.run(send(&Flaky::new(9), "a".into(), &mut count))).is_err());
    assert_eq!((count, harness.waits()[0].as_millis()), (2, 4));
}

#[test]
fn fragments_keep_their_precedence() {
    macro_rules! check {
        ($sum:expr) => {
            #[derive(Clone, Transient)]
            #[transient(when = $sum * 2 == 6)]
            struct Number(u8);

            impl Number {
                #[retry]
                fn products(self) -> R<Vec<u8>> {
                    let mut products = vec![$sum * self.0];
                    products.extend([$sum * 2, format!("{}", $sum * 2).parse().unwrap()]);
                    let _consumed = self;
                    Ok(products)
                }
            }
            assert!(Number(2).is_transient());
            assert_eq!(Number(2).products(), Ok(vec![6; 3]));
            assert_eq!(retry_core::retry_block!({ R::Ok($sum * 2) }), Ok(6));
        };
    }
    check!(1 + 2);
}

#[test]
fn the_derive_works_inside_a_macro() {
    macro_rules! define {
        ($name:ident, $field:ident: $ty:ty, $when:expr) => {
            #[derive(Transient)]
            enum $name {
                #[transient(when = $when)]
                Status { $field: $ty },
                #[transient(transparent)]
                Inner(Class),
            }
        };
    }
    define!(Error, code: u16, *code >= 500);
    assert_eq!(Error::Status { code: 503 }.classify(), Class::Transient);
    assert_eq!(Error::Inner(Class::Uncertain).classify(), Class::Uncertain);
}

#[no_implicit_prelude]
#[expect(dead_code, non_camel_case_types, reason = "these exist only to shadow")]
mod shadowed_prelude {
    struct Ok;
    struct Err;
    struct Some;
    struct None;
    struct Option;
    struct Result;
    struct bool;
    struct str;
    mod core {}
    mod std {}
    mod tokio {}
    mod retry_core {}

    use crate::support::{Fault, Flaky, R};

    #[derive(::retry_core::Transient)]
    pub enum Error {
        #[transient(transparent, when = true, after = ::std::time::Duration::ZERO)]
        Inner(Fault),
    }

    static BREAKER: ::retry_core::Breaker = ::retry_core::breaker!();

    #[::retry_core::retry(
        policy = ::retry_core::policy!(jitter = full),
        max = text.len() + 1,
        idempotent = text.len() < 9,
        timeout_ms = 9000,
        cancel = ::std::future::pending::<()>(),
        breaker = BREAKER,
        on(Fault),
        keep(text),
        when_ok = |()| false,
        on_retry = |_| (),
        on_give_up = |_| (),
    )]
    pub async fn send(flaky: &Flaky, text: ::std::string::String) -> R {
        ::std::mem::drop(text);
        ::retry_core::retry_block!(max = 1, when = |_| true, { flaky.call() })
    }
}

#[test]
fn nothing_comes_from_the_prelude() {
    assert_recovers((), |flaky| run(shadowed_prelude::send(flaky, "a".into())));
}

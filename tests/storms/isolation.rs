//! What shares a throttle, and what does not.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;

use futures_util::future::join_all;
use retry_core::testing::Harness;
use retry_core::{Class, Throttle, retry, retry_block};
use tokio::runtime::Handle;

use crate::support::{Script, Subject, run_on_paused_clock, sleep_ms};

/// Engages the throttle of `call`, and returns whether it refuses a retry of `other_call`. Each
/// returns its attempt count as its error.
async fn is_shared(
    call: impl AsyncFn() -> Result<(), u32>,
    other_call: impl AsyncFn() -> Result<(), u32>,
) -> bool {
    join_all((0..20).map(|_| call())).await;
    join_all((0..5).map(|_| other_call())).await.contains(&Err(1))
}

#[retry(base_ms = 1, when = |_| true, attempt = attempt)]
async fn fail_with<T>(_argument: &T) -> Result<(), u32> {
    Err(attempt.number())
}

#[tokio::test(start_paused = true)]
async fn each_function_has_its_own() {
    Subject::Default.call_concurrently(20, Script::FUTILE).await;
    assert_eq!(join_all((0..5).map(|_| fail_with(&()))).await, [Err(3); 5]);
    for _ in 0..1000 {
        retry_block!({ Ok::<_, Class>(()) }).unwrap();
    }
    assert!(Subject::Default.is_engaged().await);
}

#[tokio::test(start_paused = true)]
async fn each_instance_of_a_generic_function_has_its_own() {
    assert!(!is_shared(async || fail_with(&0_u8).await, async || fail_with(&0_i8).await).await);
    // Lifetimes do not distinguish instances.
    let text = String::from("borrowed");
    let (borrowed, literal) = (text.as_str(), "static");
    assert!(
        is_shared(async || fail_with(&borrowed).await, async || fail_with(&literal).await).await
    );
    // Two closures have the same type name.
    let (first, second) = (|| (), || ());
    assert!(!is_shared(async || fail_with(&first).await, async || fail_with(&second).await).await);
}

#[tokio::test(start_paused = true)]
async fn each_instance_of_a_generic_impl_has_its_own() {
    struct Client<const ID: u8>;

    impl<const ID: u8> Client<ID> {
        #[retry(base_ms = 1, when = |_| true, attempt = attempt)]
        async fn fail() -> Result<(), u32> {
            Err(attempt.number())
        }
    }

    assert!(!is_shared(Client::<0>::fail, Client::<1>::fail).await);
    assert!(is_shared(Client::<2>::fail, Client::<2>::fail).await);
}

#[tokio::test(start_paused = true)]
async fn a_shared_one_joins_functions_and_no_other_throttle() {
    let subject = Subject::Shared(Throttle::default());
    let Subject::Shared(throttle) = &subject else { unreachable!() };
    for _ in 0..20 {
        retry_block!(base_ms = 0, throttle = throttle, { Err::<(), _>(Class::Transient) })
            .unwrap_err();
    }
    assert!(subject.is_engaged().await);
    assert!(!Subject::Shared(Throttle::new()).is_engaged().await);
    assert!(!Subject::Default.is_engaged().await);
}

#[tokio::test(start_paused = true)]
async fn successes_on_other_threads_of_the_runtime_all_count() {
    for (thread_count, is_engaged) in [(19, true), (20, false)] {
        for subject in [Subject::Default, Subject::Shared(Throttle::new())] {
            sleep_ms(60_000).await;
            subject.call_concurrently(20, Script::FUTILE).await;
            let runtime = Handle::current();
            thread::scope(|scope| {
                for _ in 0..thread_count {
                    scope.spawn(|| runtime.block_on(subject.call(Script::SUCCESS)));
                }
            });
            assert_eq!(subject.is_engaged().await, is_engaged, "{subject:?}");
        }
    }
}

#[test]
fn threads_outside_a_runtime_share_one() {
    /// Runs `during_wait` in place of each wait.
    #[retry(sleep = |_| during_wait())]
    fn fail(attempt_count: &AtomicU32, during_wait: &dyn Fn()) -> Result<(), Class> {
        attempt_count.fetch_add(1, Relaxed);
        Err(Class::Transient)
    }

    /// Overlaps `depth` calls, each on its own thread, and returns whether one was refused.
    fn is_any_refused(depth: u32) -> bool {
        let (attempt_count, is_refused) = (AtomicU32::new(0), std::cell::Cell::new(false));
        let start_next_call = || {
            if depth > 1 && attempt_count.load(Relaxed) == 1 {
                is_refused.set(thread::spawn(move || is_any_refused(depth - 1)).join().unwrap());
            }
        };
        fail(&attempt_count, &start_next_call).unwrap_err();
        is_refused.get() || attempt_count.into_inner() == 1
    }

    for _ in 0..20 {
        assert!(!thread::spawn(|| is_any_refused(1)).join().unwrap());
    }
    assert!(is_any_refused(100));
}

#[test]
fn parallel_runtimes_do_not_throttle_each_other() {
    let run_test = || run_on_paused_clock(Subject::Default.call_concurrently(20, Script::FUTILE));
    for thread in [(); 64].map(|()| thread::spawn(run_test)) {
        assert_eq!(thread.join().unwrap(), [3; 20]);
    }
}

#[test]
fn successive_runtimes_on_one_thread_do_not_throttle_each_other() {
    // Each paused clock starts at about the real time, so these are ahead of and behind the last.
    for start_ms in [0, 0, 500, 100, 3_600_000, 0] {
        run_on_paused_clock(async {
            sleep_ms(start_ms).await;
            assert_eq!(Subject::Default.call_concurrently(20, Script::FUTILE).await, [3; 20]);
            assert!(Subject::Default.is_engaged().await);
        });
    }
}

#[tokio::test(start_paused = true)]
async fn a_harness_that_skips_waits_turns_off_the_default_throttle() {
    let subject = Subject::Default;
    let attempt_counts = Harness::new().run(subject.call_concurrently(100, Script::FUTILE)).await;
    assert_eq!(attempt_counts, [3; 100]);
    assert!(!subject.is_engaged().await);

    subject.call_concurrently(20, Script::FUTILE).await;
    assert!(!Harness::new().run(subject.is_engaged()).await);
    assert!(Harness::new().keep_waits().run(subject.is_engaged()).await);
}

#[test]
fn a_shared_one_resets_if_its_clock_goes_back_30_s() {
    for (lead_ms, is_engaged) in [(20_000, true), (3_600_000, false)] {
        let subject = Subject::Shared(Throttle::new());
        run_on_paused_clock(async {
            sleep_ms(lead_ms).await;
            subject.call_concurrently(20, Script::FUTILE).await;
        });
        assert_eq!(run_on_paused_clock(subject.is_engaged()), is_engaged);
    }
}

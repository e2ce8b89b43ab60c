//! What a call takes from the heap, the timer and the source of jitter.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::future::{pending, ready};
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use futures_util::stream::{self, StreamExt, TryStreamExt};
use retry_core::stream::resume;
use retry_core::testing::Harness;
use retry_core::{Aborted, Breaker, Class, Policy, Stepper, Throttle, policy, retry, retry_block};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

/// Counts for each thread, so that parallel tests stay apart.
struct Counting;

#[expect(unsafe_code, reason = "there is no safe way to write an allocator")]
// SAFETY: every call is passed on to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

async fn count_allocations(work: impl Future<Output = Reply>) -> usize {
    let before = ALLOCATIONS.get();
    assert_eq!(work.await, Ok(()));
    ALLOCATIONS.get() - before
}

/// Runs a future that never has to wait, with no runtime.
fn poll_to_end<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("it waited"),
    }
}

/// With `metrics`, a function's first call on each thread makes its keys, so measure the second.
fn measure_first_try<F: Future>(measure: impl Fn() -> F) -> F::Output {
    if cfg!(feature = "metrics") {
        poll_to_end(measure());
    }
    poll_to_end(measure())
}

type Reply = Result<(), Aborted>;

/// Fails with a transient error until `failures` reaches zero.
fn work(failures: &mut u32) -> Reply {
    let Some(left) = black_box(*failures).checked_sub(1) else { return Ok(()) };
    *failures = left;
    Err(Aborted::BreakerOpen)
}

macro_rules! define_forms {
    () => {
        #[retry(max = 100, base_ms = 2, factor = 1, budget_ms = 4000)]
        async fn function(failures: &mut u32) -> Reply {
            work(failures)
        }

        #[retry(max = 100, base_ms = 2, factor = 1, budget_ms = 4000, sleep = drop)]
        fn blocking(failures: &mut u32) -> Reply {
            work(failures)
        }

        async fn block(failures: &mut u32) -> Reply {
            retry_block!(max = 100, base_ms = 2, factor = 1, budget_ms = 4000, async {
                work(failures)
            })
            .await
        }

        /// How many allocations each form makes. An error ends the test.
        async fn count_allocations_of_each_form(failures: u32) -> [usize; 3] {
            [
                count_allocations(function(&mut { failures })).await,
                count_allocations(async { blocking(&mut { failures }) }).await,
                count_allocations(block(&mut { failures })).await,
            ]
        }
    };
}

define_forms!();

#[retry(
    policy = policy,
    timeout_ms = 1000,
    idempotent,
    cancel = pending::<()>(),
    breaker = breaker,
    throttle = throttle,
    attempt = attempt,
    when_ok = |()| false,
    on_retry = |_| ready(()).await,
    sleep = |_| -> std::future::Ready<()> { panic!("a timer was started") }
)]
async fn every_option(policy: Policy, breaker: &Breaker, throttle: &Throttle) -> Reply {
    black_box(attempt.remaining());
    Ok(())
}

#[test]
fn the_counter_counts() {
    assert_eq!(poll_to_end(count_allocations(async { *black_box(Box::new(Ok(()))) })), 1);
}

// With no runtime here, no tokio timer can have been started either.
#[test]
fn a_first_try_success_allocates_nothing() {
    assert_eq!(measure_first_try(|| count_allocations_of_each_form(0)), [0; 3]);
}

#[test]
fn a_nested_success_allocates_nothing() {
    #[retry(idempotent = is_idempotent)]
    async fn call_nested(is_idempotent: bool) -> Reply {
        function(&mut 0).await?;
        blocking(&mut 0)?;
        retry_block!(idempotent, async { block(&mut 0).await }).await
    }

    for is_idempotent in [false, true] {
        assert_eq!(measure_first_try(|| count_allocations(call_nested(is_idempotent))), 0);
    }
}

#[test]
fn with_every_option_it_allocates_nothing_and_starts_no_timer() {
    let (breaker, throttle) = (Breaker::new(), Throttle::new());
    let call = || count_allocations(every_option(policy!(budget_ms = 4000), &breaker, &throttle));
    assert_eq!(measure_first_try(call), 0);
}

#[test]
fn a_first_try_success_draws_no_random_number() {
    let draw_after = |work: fn()| {
        Harness::new().run_blocking(|| {
            work();
            Stepper::new(policy!(base_ms = 1_000_000_000)).next(&Class::Transient)
        })
    };
    let untouched = draw_after(|| ());
    assert_eq!(draw_after(|| _ = poll_to_end(count_allocations_of_each_form(0))), untouched);
    assert_ne!(draw_after(|| _ = blocking(&mut 1)), untouched);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_retries_allocates_once_however_often_it_waits() {
    // Separate functions, or the parallel tests' successes would look up an active throttle.
    define_forms!();

    // The first failures on a thread set up its throttle, log sites and metric keys.
    count_allocations_of_each_form(1).await;
    for failures in [1, 2, 50] {
        assert_eq!(
            count_allocations_of_each_form(failures).await,
            [1; 3],
            "after {failures} failures"
        );
    }
}

#[test]
fn a_stream_that_does_not_fail_allocates_nothing() {
    let read_items = || {
        let open = |&offset: &u32| ready(Ok(stream::iter(offset..1000).map(Ok)));
        let items = resume("items", Policy::DEFAULT, 0, open, |offset, _| *offset += 1);
        count_allocations(items.try_for_each(|_| ready(Ok(()))))
    };
    // The first stream with a name creates its site.
    poll_to_end(read_items());
    assert_eq!(poll_to_end(read_items()), 0);
}

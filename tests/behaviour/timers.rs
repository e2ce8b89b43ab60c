//! Who does the waiting, and what happens when nobody can.

use std::cell::RefCell;
use std::future::{pending, ready};

use retry_core::{Aborted, StopReason, policy, retry, retry_block};

use crate::support::*;

async fn fails_without_a_timer() {
    let service = Service::recovering_after([Busy]);
    assert_eq!(
        collect_stop_reasons(call_with_three_attempts(&service)).await,
        (Err(Busy), vec![StopReason::NoTimer])
    );
    assert_eq!(
        call_with_policy(policy!(base_ms = 0), &Service::recovering_after([Busy])).await,
        Ok(2)
    );

    let timed = retry_block!(timeout_ms = 1, idempotent, async {
        smol::future::yield_now().await;
        service.send_request_blocking()
    });
    assert_eq!(timed.await, Ok(2));
}

#[test]
fn outside_a_runtime_the_real_error_comes_back() {
    smol::block_on(fails_without_a_timer());
}

#[test]
fn in_a_runtime_without_timers_the_real_error_comes_back() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(fails_without_a_timer());
}

#[test]
fn sleep_is_given_each_wait() {
    let (service, slept) = (Service::failing_with(Busy), RefCell::new(Vec::new()));
    let note = |wait| slept.borrow_mut().push(wait);
    let sleep = |wait| {
        note(wait);
        ready(())
    };
    let call =
        retry_block!(jitter = none, sleep = sleep, async { service.send_request_blocking() });
    assert_eq!(smol::block_on(call), Err(Busy));
    assert_eq!(
        retry_block!(jitter = none, sleep = note, { service.send_request_blocking() }),
        Err(Busy)
    );
    assert_eq!(slept.take(), [200, 400, 200, 400].map(ms));

    let call = retry_block!(base_ms = 0, sleep = sleep, async { service.send_request_blocking() });
    assert_eq!(smol::block_on(call), Err(Busy));
    assert_eq!((slept.take(), service.get_request_count()), (vec![], 9));
}

#[test]
fn sleep_also_times_an_attempt() {
    let slept = RefCell::new(Vec::new());
    let sleep = |wait| {
        slept.borrow_mut().push(wait);
        ready(())
    };
    let call =
        retry_block!(max = 2, jitter = none, timeout_ms = 7, idempotent, sleep = sleep, async {
            pending::<Reply>().await
        });
    assert_eq!(smol::block_on(call), Err(Aborted::TimedOut.into()));
    assert_eq!(slept.take(), [7, 200, 7].map(ms));
}

#[test]
fn a_call_works_while_its_thread_is_ending() {
    struct Flush(std::sync::mpsc::Sender<Reply>);

    impl Drop for Flush {
        fn drop(&mut self) {
            self.0.send(nested_failure()).unwrap();
        }
    }

    fn nested_failure() -> Reply {
        let inner = || retry_block!(base_ms = 2, sleep = drop, { Reply::Err(Busy) });
        retry_core::with_deadline_blocking(ms(60_000), || retry_block!(base_ms = 0, { inner() }))
    }

    thread_local!(static FLUSH: RefCell<Option<Flush>> = const { RefCell::new(None) });
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(|| {
        // Thread-locals are dropped in reverse order of first use: the library's, then this one,
        // then that of tokio, whose test clock needs it.
        tokio::runtime::Handle::try_current().unwrap_err();
        FLUSH.set(Some(Flush(sender)));
        nested_failure()
    });
    assert_eq!(receiver.recv(), Ok(Err(Busy)));
}

#[tokio::test(start_paused = true)]
async fn in_a_crowd_each_wait_ends_on_time_whichever_others_are_dropped() {
    #[retry(base_ms = base_ms, jitter = none, throttle = off)]
    async fn call(base_ms: u64, service: &Service) -> Reply {
        service.send_request_blocking()
    }

    let start = tokio::time::Instant::now();
    let spawn_call = |index: u64| {
        tokio::spawn(async move {
            let (base_ms, service) =
                (100 + index % 3 * 256, Service::recovering_after([Busy, Busy]));
            let time_limit = ms(if index.is_multiple_of(2) { 50 } else { 5000 });
            let result = tokio::time::timeout(time_limit, call(base_ms, &service)).await;
            let expected = [0, base_ms, 3 * base_ms].map(u128::from);
            assert_eq!(
                service.get_arrival_times_ms(),
                expected[..if result.is_ok() { 3 } else { 1 }]
            );
            result.is_ok()
        })
    };
    let mut tasks: Vec<_> = (0..600).collect();
    tasks.sort_by_key(|index| index % 3);
    for (index, task) in
        tasks.into_iter().map(|index| (index, spawn_call(index))).collect::<Vec<_>>()
    {
        assert_eq!(task.await.unwrap(), index % 2 == 1);
    }
    assert_eq!(start.elapsed(), ms(3 * 612));
}

#[tokio::test(start_paused = true)]
async fn a_late_executor_does_not_make_retries_look_slow() {
    #[retry(base_ms = 10, jitter = none)]
    async fn call(service: Service) -> Reply {
        service.send_request_blocking()
    }

    let tasks: Vec<_> =
        (0..2000).map(|_| tokio::spawn(call(Service::recovering_after([Busy, Busy])))).collect();
    tokio::time::sleep(ms(1)).await;
    tokio::time::advance(ms(1000)).await;
    for task in tasks {
        assert_eq!(task.await.unwrap(), Ok(3));
    }
}

//! Load and success for shapes of traffic that the lab does not have.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use futures_util::future::join_all;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::support::{ALWAYS, Script, Subject, run_on_paused_clock, sleep_ms};

/// The clock is paused, and each 10 ms step polls the calls in flight on four new threads.
#[tokio::test(start_paused = true)]
async fn an_outage_on_many_threads_adds_little_load() {
    type Calls = Vec<Pin<Box<dyn Future<Output = u32> + Send>>>;
    let runtime = Handle::current();
    let poll_calls = |calls: &mut Calls| {
        let (_guard, mut request_count) = (runtime.enter(), 0);
        calls.retain_mut(|call| {
            match call.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(attempt_count) => {
                    request_count += attempt_count;
                    false
                }
                Poll::Pending => true,
            }
        });
        request_count
    };

    // Like a runtime's workers, this thread outlives the calls.
    Subject::Default.call(Script::FUTILE).await;
    let (mut partitions, mut request_count) = (<[Calls; 4]>::default(), 0);
    for step in 0..1050 {
        for calls in partitions.iter_mut().filter(|_| step < 1000) {
            calls.push(Box::pin(Subject::Default.call(Script::FUTILE)));
        }
        request_count += thread::scope(|scope| {
            let threads = partitions.each_mut().map(|calls| scope.spawn(|| poll_calls(calls)));
            threads.map(|thread| thread.join().unwrap()).iter().sum::<u32>()
        });
        sleep_ms(10).await;
    }
    assert!(partitions.iter().all(Vec::is_empty));
    assert!((4040..=4400).contains(&request_count), "{request_count} requests for 4,000 calls");
}

/// The requests in 130 s of workers that start `interval_ms` apart, and call a dead server.
fn count_pool_requests(
    subject: &Subject,
    worker_count: u64,
    interval_ms: u64,
    latency_ms: u64,
) -> u32 {
    let request_count = Cell::new(0);
    let run_worker = async |index| {
        sleep_ms(index * interval_ms).await;
        loop {
            let attempt_count = subject.call(Script { latency_ms, ..Script::FUTILE }).await;
            request_count.set(request_count.get() + attempt_count);
        }
    };
    run_on_paused_clock(async {
        let workers = join_all((0..worker_count).map(run_worker));
        let _: Result<Vec<()>, _> = timeout(Duration::from_secs(130), workers).await;
    });
    request_count.get()
}

#[test]
fn a_pool_that_grows_during_an_outage_sends_about_as_much_as_plain_backoff() {
    for (worker_count, interval_ms) in [(2, 0), (5, 7), (16, 0), (16, 2000), (24, 5000)] {
        for latency_ms in [1, 50] {
            let [throttled, plain] = [Subject::Default, Subject::Off].map(|subject| {
                count_pool_requests(&subject, worker_count, interval_ms, latency_ms)
            });
            assert!(
                throttled * 100 <= plain * 115,
                "{worker_count} workers {interval_ms} ms apart, latency {latency_ms} ms: {throttled} requests, not {plain}"
            );
        }
    }
}

/// In each batch, the futile calls end after all the others.
#[test]
fn batches_in_which_a_fifth_always_fails_keep_their_recoverable_items() {
    for (batch_size, failure_latency_ms) in
        [(50, 20), (200, 20), (1000, 20), (200, 150), (1000, 150)]
    {
        let mut rng = SmallRng::seed_from_u64(batch_size);
        let (mut recoverable_count, mut lost_count) = (0, 0);
        run_on_paused_clock(async {
            for _ in 0..5000 / batch_size {
                let mut draw_script = |_| {
                    let failure_count =
                        if rng.random_bool(0.2) { ALWAYS } else { rng.random_bool(0.2).into() };
                    let latency_ms = if failure_count > 0 { failure_latency_ms } else { 20 };
                    Script {
                        latency_ms: latency_ms + rng.random_range(0..10),
                        ..Script::from_failure_count(failure_count)
                    }
                };
                let scripts: Vec<_> = (0..batch_size).map(&mut draw_script).collect();
                let attempt_counts =
                    join_all(scripts.iter().map(|&script| Subject::Default.call(script))).await;
                for (script, attempt_count) in scripts.iter().zip(attempt_counts) {
                    recoverable_count += u32::from(script.failure_count != ALWAYS);
                    lost_count += u32::from(script.failure_count == 1 && attempt_count == 1);
                }
            }
        });
        assert!(
            lost_count * 100 <= recoverable_count,
            "batches of {batch_size}: lost {lost_count} of {recoverable_count}"
        );
    }
}

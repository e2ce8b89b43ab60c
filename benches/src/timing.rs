//! Times contenders in turn, so that a noisy moment hits them all alike.

use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use crate::operation::Answer;

const ROUNDS: usize = 101;
const CALLS: u32 = 20_000;

pub struct Contender<'a> {
    pub name: &'static str,
    /// The size of its future.
    pub bytes: Option<usize>,
    batch: Box<dyn FnMut() + 'a>,
}

impl<'a> Contender<'a> {
    pub fn blocking(name: &'static str, mut call: impl FnMut(u64) -> Answer + 'a) -> Self {
        let batch = move || repeat_call(CALLS, &mut call);
        Self { name, bytes: None, batch: Box::new(batch) }
    }

    pub fn future<F: Future<Output = Answer>>(
        name: &'static str,
        mut call: impl FnMut(u64) -> F + 'a,
    ) -> Self {
        Self {
            bytes: Some(size_of::<F>()),
            ..Self::blocking(name, move |input| poll_to_end(|| call(input)))
        }
    }
}

#[inline(never)]
pub fn repeat_call(calls: u32, mut call: impl FnMut(u64) -> Answer) {
    for input in 0..u64::from(calls) {
        assert!(matches!(call(black_box(input)), Ok(output) if output == input));
    }
}

/// Polls with no scheduler, whose cost would hide the differences. The future lives in memory, as
/// it does in a task.
#[inline]
pub fn poll_to_end<F: Future>(make: impl FnOnce() -> F) -> F::Output {
    let mut future = pin!(make());
    let mut cx = Context::from_waker(Waker::noop());
    loop {
        if let Poll::Ready(output) = black_box(future.as_mut()).poll(&mut cx) {
            return output;
        }
    }
}

/// Each contender's median nanoseconds a call.
pub fn time_contenders(contenders: &mut [Contender<'_>]) -> Vec<f64> {
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            samples.push(measure_seconds(&mut contender.batch) * 1e9 / f64::from(CALLS));
        }
    }
    samples.into_iter().map(compute_median).collect()
}

pub fn measure_seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    black_box(work());
    started.elapsed().as_secs_f64()
}

pub fn compute_median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

//! What hedging adds to a call whose first attempt wins, beside seatbelt's and tower's.

use std::task::{Context, Waker};
use std::time::Duration;

use anyhow::Result;
use layered::{Execute, Service as _, Stack};
use retry_core::tower::RetryLayer;
use retry_core::{Policy, retry};
use seatbelt::hedging::Hedging;
use seatbelt::{RecoveryInfo, ResilienceContext};
use tower::hedge::Hedge;
use tower::{Layer, Service, service_fn};

use crate::contenders::plain;
use crate::operation::{Answer, Error, Large, Operation, Ready, Yields};
use crate::overhead::print_table;
use crate::timing::{Contender, poll_to_end};

const DELAY_MS: u64 = 30;

pub fn run() -> Result<()> {
    let runtime = crate::build_runtime()?;
    // Inside a task, as users' code is.
    Ok(runtime.block_on(runtime.spawn(async {
        compare_hedges::<Ready>();
        compare_hedges::<Yields>();
        compare_hedges::<Large>();
    }))?)
}

fn compare_hedges<O: Operation>() {
    let seatbelt_layer = Hedging::layer("bench", &ResilienceContext::new(tick::Clock::new_tokio()))
        .clone_input()
        .recovery_with(|answer: &Answer, _| match answer {
            Err(Error::Busy) => RecoveryInfo::retry(),
            _ => RecoveryInfo::never(),
        })
        .hedging_delay(Duration::from_millis(DELAY_MS));
    let seatbelt = (seatbelt_layer, Execute::new(O::run)).into_service();
    let layer = RetryLayer::new("bench", Policy::DEFAULT).idempotent().hedge_ms(DELAY_MS);
    // tower needs an error that it can box, and a histogram that stays filled.
    let inner = service_fn(|input| async move { O::run(input).await.map_err(|_| "failed") });
    let period = Duration::from_hours(1);
    let tower = Hedge::new_with_mock_latencies(inner, HedgeAll, 1, 0.95, period, &[DELAY_MS]);
    print_table(
        &format!("hedging, {}", O::NAME),
        vec![
            Contender::future("bare call", plain::bare::<O>),
            Contender::future("tokio's timer alone", plain::with_timeout::<O>),
        ],
        vec![
            Contender::future("hedge_ms", call_hedged::<O>),
            make_contender("RetryLayer::hedge_ms", layer.layer(service_fn(O::run))),
        ],
        vec![
            Contender::future("seatbelt", |input| seatbelt.execute(input)),
            make_contender("tower's hedge", tower),
        ],
    );
}

#[retry(idempotent, hedge_ms = DELAY_MS)]
async fn call_hedged<O: Operation>(input: u64) -> Answer {
    O::run(input).await
}

fn make_contender<'a, S: Service<u64, Response = u64> + 'a>(
    name: &'static str,
    mut service: S,
) -> Contender<'a> {
    let mut contender = Contender::blocking(name, move |input| {
        assert!(service.poll_ready(&mut Context::from_waker(Waker::noop())).is_ready());
        poll_to_end(|| service.call(input)).map_err(|_| Error::Invalid)
    });
    contender.bytes = Some(size_of::<S::Future>());
    contender
}

#[derive(Clone)]
struct HedgeAll;

impl tower::hedge::Policy<u64> for HedgeAll {
    fn clone_request(&self, request: &u64) -> Option<u64> {
        Some(*request)
    }

    fn can_retry(&self, _: &u64) -> bool {
        true
    }
}

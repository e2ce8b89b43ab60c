//! The hedging strategies, behind one interface.

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use layered::{Execute, Service as _, Stack};
use retry_core::retry;
use seatbelt::hedging::Hedging;
use seatbelt::{RecoveryInfo, ResilienceContext};
use tower::hedge::Hedge;
use tower::{Service, service_fn};

use crate::server::{Call, send_request};

/// How often tower replaces its latency histogram.
pub const HISTOGRAM_PERIOD: Duration = Duration::from_secs(2);

/// Starts a call, whose future returns whether it succeeded.
pub type StartCall = Box<dyn FnMut(Arc<Call>) -> LocalBoxFuture<'static, bool>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Client {
    Unhedged,
    Seatbelt,
    /// With a constant histogram, which gives it the same delay as the others.
    TowerFixed,
    /// With the delay at the 95th percentile of recent latencies, as it is designed to be used.
    TowerAdaptive,
    Retry,
}

impl Client {
    pub const ALL: [Self; 5] =
        [Self::Unhedged, Self::Seatbelt, Self::TowerFixed, Self::TowerAdaptive, Self::Retry];

    pub fn get_name(self) -> &'static str {
        match self {
            Self::Unhedged => "no hedge",
            Self::Seatbelt => "seatbelt",
            Self::TowerFixed => "tower, fixed",
            Self::TowerAdaptive => "tower, p95",
            Self::Retry => "#[retry]",
        }
    }

    /// `clock` is seatbelt's timer.
    pub fn build_service(self, delay: Duration, clock: tick::Clock) -> StartCall {
        let inner = service_fn(send_request);
        match self {
            Self::Unhedged => box_service(inner),
            Self::Seatbelt => {
                let layer = Hedging::layer("lab", &ResilienceContext::new(clock))
                    .clone_input()
                    .recovery_with(|_: &io::Result<()>, _| RecoveryInfo::never())
                    .hedging_delay(delay);
                let service = Rc::new((layer, Execute::new(send_request)).into_service());
                Box::new(move |call| {
                    let service = Rc::clone(&service);
                    async move { service.execute(call).await.is_ok() }.boxed_local()
                })
            }
            Self::TowerFixed => {
                let latencies_ms = [delay.as_millis().try_into().unwrap_or(u64::MAX)];
                let period = Duration::from_hours(24);
                box_service(Hedge::new_with_mock_latencies(
                    inner,
                    HedgeAll,
                    1,
                    0.95,
                    period,
                    &latencies_ms,
                ))
            }
            Self::TowerAdaptive => {
                box_service(Hedge::new(inner, HedgeAll, 10, 0.95, HISTOGRAM_PERIOD))
            }
            Self::Retry => box_service(service_fn(move |call| send_hedged(call, delay))),
        }
    }
}

#[retry(idempotent, hedge = delay)]
async fn send_hedged(call: Arc<Call>, delay: Duration) -> io::Result<()> {
    send_request(call).await
}

fn box_service(mut service: impl Service<Arc<Call>, Future: 'static> + 'static) -> StartCall {
    Box::new(move |call| {
        assert!(service.poll_ready(&mut Context::from_waker(Waker::noop())).is_ready());
        service.call(call).map(|result| result.is_ok()).boxed_local()
    })
}

#[derive(Clone)]
struct HedgeAll;

impl tower::hedge::Policy<Arc<Call>> for HedgeAll {
    fn clone_request(&self, call: &Arc<Call>) -> Option<Arc<Call>> {
        Some(Arc::clone(call))
    }

    fn can_retry(&self, _: &Arc<Call>) -> bool {
        true
    }
}

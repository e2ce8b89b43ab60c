//! Our tower layer beside tower's own retry.

use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use retry_core::Policy;
use retry_core::tower::RetryLayer;
use tower::retry::Retry;
use tower::retry::budget::{Budget, TpsBudget};
use tower::{Layer, Service, service_fn};

use crate::operation::{Answer, Error, Operation};
use crate::overhead::print_table;
use crate::timing::Contender;

pub fn compare<O: Operation>() {
    let inner = service_fn(O::run);
    let theirs = |budget| Retry::new(TowerPolicy { failures: 0, budget }, inner);
    print_table(
        &format!("tower layer, {}", O::NAME),
        vec![make_contender("bare service", inner)],
        vec![make_contender("RetryLayer", RetryLayer::new("bench", Policy::DEFAULT).layer(inner))],
        vec![
            make_contender("tower, no budget", theirs(None)),
            make_contender("tower, with its budget", theirs(Some(Arc::default()))),
        ],
    );
}

fn make_contender<'a>(
    name: &'static str,
    mut service: impl Service<u64, Response = u64, Error = Error> + 'a,
) -> Contender<'a> {
    Contender::future(name, move |input| {
        assert!(service.poll_ready(&mut Context::from_waker(Waker::noop())).is_ready());
        service.call(input)
    })
}

/// The least that tower's retry needs. Its budget does the job of our throttle.
#[derive(Clone)]
struct TowerPolicy {
    failures: u32,
    budget: Option<Arc<TpsBudget>>,
}

impl tower::retry::Policy<u64, u64, Error> for TowerPolicy {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, _: &mut u64, answer: &mut Answer) -> Option<Self::Future> {
        let Err(error) = answer else {
            self.budget.iter().for_each(|budget| budget.deposit());
            return None;
        };
        self.failures += 1;
        let retries = error.is_busy()
            && self.failures < 3
            && self.budget.iter().all(|budget| budget.withdraw());
        retries.then(|| tokio::time::sleep(Duration::from_millis(200) * self.failures))
    }

    fn clone_request(&mut self, request: &u64) -> Option<u64> {
        Some(*request)
    }
}

//! Runs a scenario through each front end.

use std::sync::Arc;

use futures_util::{TryStreamExt, stream};
use retry_core::stream::resume;
use retry_core::tower::RetryLayer;
use retry_core::{Breaker, retry, retry_block};
use tower::{Layer, ServiceExt, service_fn};

use crate::middleware::run_middleware;
use crate::scenarios::Scenario;
use crate::service::{Failure, Reply, Service};

#[derive(Clone, Copy, Debug)]
pub enum FrontEnd {
    Attribute,
    BlockingAttribute,
    Block,
    BlockingBlock,
    Tower,
    Stream,
    Middleware,
}

/// Defines the macro front ends, with the same options for each.
macro_rules! define_macro_front_ends {
    ($name:ident, $scenario:ident, $($options:tt)*) => {
        async fn $name(front_end: FrontEnd, $scenario: &Scenario, service: &Service, breaker: &Breaker) -> Reply {
            #[retry(breaker = breaker, $($options)*)]
            async fn call_async($scenario: &Scenario, service: &Service, breaker: &Breaker) -> Reply {
                service.send_request().await
            }

            #[retry(breaker = breaker, $($options)*)]
            fn call_blocking($scenario: &Scenario, service: &Service, breaker: &Breaker) -> Reply {
                service.send_request_blocking()
            }

            match front_end {
                FrontEnd::Attribute => call_async($scenario, service, breaker).await,
                FrontEnd::BlockingAttribute => call_blocking($scenario, service, breaker),
                FrontEnd::Block => retry_block!(breaker = breaker, $($options)*, async { service.send_request().await }).await,
                _ => retry_block!(breaker = breaker, $($options)*, { service.send_request_blocking() }),
            }
        }
    };
}

define_macro_front_ends!(
    run_macro,
    scenario,
    policy = scenario.policy,
    idempotent = scenario.is_idempotent,
    when_ok = |is_ready| !*is_ready
);
define_macro_front_ends!(
    run_macro_with_classifier,
    scenario,
    policy = scenario.policy,
    idempotent = scenario.is_idempotent,
    when_ok = |is_ready| !*is_ready,
    when = |_| scenario.when == Some(true)
);

impl FrontEnd {
    pub const ALL: [Self; 7] = [
        Self::Attribute,
        Self::BlockingAttribute,
        Self::Block,
        Self::BlockingBlock,
        Self::Tower,
        Self::Stream,
        Self::Middleware,
    ];

    /// Whether the front end has the options that `scenario` sets.
    pub fn supports_scenario(self, scenario: &Scenario) -> bool {
        let has_breaker = scenario.breaker_min_calls <= scenario.policy.max().unwrap();
        let is_polling = scenario.replies.contains(&Ok(false));
        let has_defaults = scenario.when.is_none() && !has_breaker && !is_polling;
        match self {
            Self::BlockingAttribute | Self::BlockingBlock => {
                !scenario.replies.contains(&Err(Failure::NoReply))
            }
            Self::Stream => has_defaults && scenario.is_idempotent,
            Self::Middleware => has_defaults && !scenario.is_idempotent,
            _ => true,
        }
    }

    pub async fn run_call(self, scenario: &Scenario, service: &Arc<Service>) -> Reply {
        let breaker = Breaker::builder().min_calls(scenario.breaker_min_calls).build().unwrap();
        match (self, scenario.when) {
            (Self::Tower, _) => run_tower(*scenario, service, breaker).await,
            (Self::Stream, _) => run_stream(scenario, service).await,
            (Self::Middleware, _) => run_middleware(scenario, service).await,
            (_, None) => run_macro(self, scenario, service, &breaker).await,
            (_, Some(_)) => run_macro_with_classifier(self, scenario, service, &breaker).await,
        }
    }
}

async fn run_tower(scenario: Scenario, service: &Service, breaker: Breaker) -> Reply {
    let layer = RetryLayer::new("parity", scenario.policy)
        .idempotent_if(move |(): &()| scenario.is_idempotent)
        .when_ok(|is_ready: &bool| !*is_ready)
        .breaker(Arc::new(breaker));
    let layer = match scenario.when {
        None => layer.boxed(),
        Some(answer) => layer.when(move |_: &Failure| answer).boxed(),
    };
    layer.layer(service_fn(|()| service.send_request())).oneshot(()).await
}

async fn run_stream(scenario: &Scenario, service: &Service) -> Reply {
    let open = |(): &()| async { Ok(stream::once(service.send_request())) };
    let items = resume("parity", scenario.policy, (), open, |(), _| ());
    items.try_fold(false, |_, item| async move { Ok(item) }).await
}

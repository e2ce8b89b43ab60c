//! Runs a scenario through `RetryMiddleware`, with each reply as an HTTP status.

use std::sync::Arc;

use http::{Extensions, Method};
use reqwest::{Request, Response, ResponseBuilderExt};
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use retry_core::http::RetryMiddleware;

use crate::scenarios::Scenario;
use crate::service::{Failure, Reply, Service};

/// Ends the chain in place of the network.
struct ServiceMiddleware(Arc<Service>);

#[async_trait::async_trait]
impl Middleware for ServiceMiddleware {
    async fn handle(
        &self,
        request: Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        let reply = self.0.send_request().await;
        let response = http::Response::builder().url(request.url().clone()).extension(reply);
        let response = match reply {
            Ok(_) => response,
            Err(Failure::Busy | Failure::BusyAfterWrite | Failure::BusyAfterRequest) => {
                response.status(425)
            }
            Err(Failure::SlowDown(seconds)) => response.status(429).header("retry-after", seconds),
            Err(Failure::Lost | Failure::LostRepeatable(())) => response.status(500),
            Err(_) => response.status(400),
        };
        Ok(response.body("").unwrap().into())
    }
}

pub async fn run_middleware(scenario: &Scenario, service: &Arc<Service>) -> Reply {
    let builder = reqwest::Client::builder();
    #[cfg(feature = "tls")]
    #[expect(deprecated, reason = "the client needs a provider, and opens no connection")]
    let builder = {
        _ = rustls::crypto::ring::default_provider().install_default();
        builder.tls_certs_only([])
    };
    let client = ClientBuilder::new(builder.build().unwrap())
        .with(RetryMiddleware::new("parity", scenario.policy))
        .with(ServiceMiddleware(Arc::clone(service)))
        .build();
    let is_repeatable = scenario.replies.contains(&Err(Failure::LostRepeatable(())));
    let method = if is_repeatable { Method::PUT } else { Method::POST };
    let response = client.request(method, "http://127.0.0.1/").send().await.unwrap();
    *response.extensions().get().unwrap()
}

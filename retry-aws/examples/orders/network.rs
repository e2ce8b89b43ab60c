//! The worker's network: it counts requests, and makes some writes of orders fail.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use serde_json::{Value, json};
use tokio::sync::Mutex;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Throttled,
    Unavailable,
    ReplyLost,
}

/// The fault that the `write`th write of an order meets, if any.
fn find_fault(order: &str, write: u32) -> Option<Fault> {
    match (order, write) {
        ("order-3" | "order-11" | "order-18", 1) => Some(Fault::Throttled),
        // `order-7` fails every attempt of one invocation, so its message has to come back.
        ("order-7", 1 | 2) => Some(Fault::Unavailable),
        ("order-7", 3) | ("order-13", 1) => Some(Fault::ReplyLost),
        _ => None,
    }
}

#[derive(Clone, Debug)]
pub struct Network {
    real: SharedHttpConnector,
    counts: Arc<Mutex<Counts>>,
}

#[derive(Debug, Default)]
struct Counts {
    requests: BTreeMap<String, u32>,
    writes: BTreeMap<String, u32>,
}

impl Network {
    pub fn new() -> Self {
        let real = aws_smithy_http_client::Connector::builder().build_http();
        Self { real: SharedHttpConnector::new(real), counts: Arc::default() }
    }

    pub fn build_client(&self) -> SharedHttpClient {
        let connector = SharedHttpConnector::new(self.clone());
        http_client_fn(move |_, _| connector.clone())
    }

    /// The requests so far, by purpose.
    pub async fn count_requests(&self) -> BTreeMap<String, u32> {
        self.counts.lock().await.requests.clone()
    }

    async fn send(self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let target = request.headers().get("x-amz-target").unwrap_or_default();
        let action = target.rsplit('.').next().unwrap_or_default();
        let body = request.body().bytes().unwrap_or_default();
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let items = [&body["Item"], &body["Key"], &body["TransactItems"][0]["Put"]["Item"]];
        let id = items.into_iter().find_map(|item| item["id"]["S"].as_str());
        let purpose = match id {
            None => "queue",
            Some(id) if id.starts_with('[') => "idempotency",
            Some(id) => id.split(['#', '-']).next().unwrap_or_default(),
        };

        // Held to the end, since an emulator's conditional writes need not be atomic.
        let mut counts = self.counts.lock().await;
        *counts.requests.entry(format!("{purpose} {action}")).or_default() += 1;
        let order = id.unwrap_or_default();
        let write = counts.writes.entry(order.to_owned()).or_default();
        *write += 1;
        let Some(fault) = find_fault(order, *write) else {
            return self.real.call(request).await;
        };
        println!("  injected: {order} {fault:?}");
        let (status, code) = match fault {
            Fault::Throttled => (400, "ThrottlingException"),
            Fault::Unavailable => (503, "ServiceUnavailable"),
            Fault::ReplyLost => {
                self.real.call(request).await?;
                return Err(ConnectorError::io("the reply was lost".into()));
            }
        };
        let status = status.try_into().expect("a valid status");
        Ok(HttpResponse::new(status, json!({ "__type": code }).to_string().into()))
    }
}

impl HttpConnector for Network {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().send(request))
    }
}

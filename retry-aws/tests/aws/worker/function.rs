//! A worker with default settings: it reads an item, charges over HTTP, and saves the order.

use std::time::Duration;

use aws_sdk_dynamodb::types::AttributeValue::{N, S};
use lambda_runtime::Error;
use retry_aws::dynamodb::DynamoStore;
use retry_aws::lambda::Guard;
use retry_aws::sqs::{Consumer, MessageOutcome, MessageReport, Queue};
use retry_aws::{client, sdk};
use retry_core::idempotency::Idempotency;
use retry_core::{Verdict, http, retry};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::retrying_config;

/// How an order is charged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChargeMode {
    #[default]
    Keyed,
    KeyedWithAttemptTimeout,
    KeyedWithClientTimeout,
    Unkeyed,
}

#[derive(Deserialize)]
struct Order {
    id: String,
    cents: u32,
    #[serde(default)]
    mode: ChargeMode,
}

struct Worker {
    endpoint: String,
    http: reqwest::Client,
    dynamodb: aws_sdk_dynamodb::Client,
    orders_table: String,
}

impl Worker {
    async fn place_order(&self, order: Order) -> Result<(), Verdict> {
        self.read_order(&order).await?;
        let result = match order.mode {
            ChargeMode::KeyedWithAttemptTimeout => self.charge_with_timeout(&order).await,
            _ => self.charge_order(&order).await,
        };
        result.map_err(|error| Verdict::of(&error))?;
        self.save_order(&order).await
    }

    #[retry]
    async fn read_order(&self, order: &Order) -> Result<(), Verdict> {
        let request = self.dynamodb.get_item().table_name(&self.orders_table);
        let result = Box::pin(request.key("id", S(order.id.clone())).send()).await;
        result.map(drop).map_err(|error| sdk::classify(&error))
    }

    #[retry]
    async fn charge_order(&self, order: &Order) -> Result<(), http::Error> {
        http::send(self.build_charge(order)).await.map(drop)
    }

    #[retry(idempotent, timeout_ms = 300)]
    async fn charge_with_timeout(&self, order: &Order) -> Result<(), http::Error> {
        http::send(self.build_charge(order)).await.map(drop)
    }

    #[retry(idempotent)]
    async fn save_order(&self, order: &Order) -> Result<(), Verdict> {
        let request = (self.dynamodb.put_item().table_name(&self.orders_table))
            .item("id", S(order.id.clone()))
            .item("cents", N(order.cents.to_string()));
        Box::pin(request.send()).await.map(drop).map_err(|error| sdk::classify(&error))
    }

    fn build_charge(&self, order: &Order) -> reqwest::RequestBuilder {
        let mut request = self.http.post(&self.endpoint).json(&json!({ "id": order.id }));
        if order.mode == ChargeMode::KeyedWithClientTimeout {
            request = request.timeout(Duration::from_millis(300));
        }
        if order.mode != ChargeMode::Unkeyed {
            request = request.header("Idempotency-Key", &order.id);
        }
        request
    }
}

fn print_failure(report: &MessageReport<'_, Verdict>) {
    if let MessageOutcome::Failed(verdict) = report.outcome {
        println!("failure of {}: {}", report.key.unwrap(), verdict.category.unwrap());
    }
}

pub async fn serve_invocations() -> Result<(), Error> {
    tracing_subscriber::fmt().without_time().with_ansi(false).init();
    let endpoint = std::env::var("AWS_ENDPOINT_URL")?;
    let config = retrying_config(&endpoint);
    let dynamodb = client!(aws_sdk_dynamodb, &config);
    let queue =
        Queue::connect(&client!(aws_sdk_sqs, &config), &std::env::var("QUEUE_URL")?).await?;
    let store = DynamoStore::new(&dynamodb, std::env::var("STATE_TABLE")?);
    let consumer = Consumer::once(queue, Idempotency::new(store, "order"))
        .report_batch_item_failures()
        .on_outcome(print_failure);
    let orders_table = std::env::var("ORDERS_TABLE")?;
    let worker = Worker { endpoint, http: build_http_client(), dynamodb, orders_table };
    let handler = Guard::new().with_metrics().wrap(|event| async {
        let get_key = |order: &Order| order.id.clone();
        let handler = |order| worker.place_order(order);
        Ok::<_, Error>(consumer.handle_by_key(event, get_key, handler).await?)
    });
    lambda_runtime::run(handler).await
}

fn build_http_client() -> reqwest::Client {
    // Other packages of the workspace enable reqwest's TLS, which then needs a provider.
    #[expect(deprecated, reason = "no request here makes a handshake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().build().unwrap()
}

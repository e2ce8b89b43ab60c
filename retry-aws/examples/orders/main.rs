//! Runs the order worker against an emulator: 20 orders, 5 duplicates and a poison message.
//!
//! `scripts/with-services cargo run -p retry-aws --all-features --example orders`
//!
//! It replaces the queues `orders` and `orders-dlq` and the tables `orders` and `orders-state` at
//! `AWS_ENDPOINT_URL`. Its credentials are fake, so it cannot touch a real account.

mod network;
pub(crate) mod stack;
#[path = "../order_worker/worker.rs"]
mod worker;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_sdk_sqs::error::DisplayErrorContext;
use aws_types::sdk_config::SharedCredentialsProvider;
use lambda_runtime::{Config, Context, Error, LambdaEvent};
use retry_aws::lambda::Guard;
use serde_json::json;

use self::network::Network;
use self::stack::{Queues, create_table, sum_cents};
use self::worker::Worker;

#[tokio::main]
pub(crate) async fn main() -> ExitCode {
    let endpoint = std::env::var("AWS_ENDPOINT_URL").unwrap_or_default();
    let endpoint = endpoint.trim();
    if !endpoint.to_ascii_lowercase().starts_with("http://") {
        eprintln!("set AWS_ENDPOINT_URL to an emulator, such as moto at http://127.0.0.1:5000");
        return ExitCode::FAILURE;
    }
    let scenario = Box::pin(run_scenario(build_config(endpoint)));
    match tokio::time::timeout(Duration::from_secs(55), scenario).await {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => eprintln!("failed at {endpoint}: {}", DisplayErrorContext(&*error)),
        Err(_) => eprintln!("the queue at {endpoint} was not empty after 55 s"),
    }
    ExitCode::FAILURE
}

fn build_config(endpoint: &str) -> SdkConfig {
    let credentials = Credentials::new("test", "test", None, None, "example");
    let region = std::env::var("AWS_REGION").unwrap_or_else(|_| "us-east-1".to_owned());
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(endpoint)
        .region(Region::new(region))
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .build()
}

async fn run_scenario(config: SdkConfig) -> Result<(), Error> {
    let queues = Queues::create(&config, "orders").await?;
    create_table(&config, "orders").await?;
    create_table(&config, "orders-state").await?;

    let order = |n: u32| json!({ "id": format!("order-{n}"), "customer": format!("c{}", n % 10), "cents": n * 100 });
    let orders = (1..=20).chain([2, 5, 9, 14, 20]).map(|n| order(n).to_string());
    for body in orders.chain(["not an order".to_owned()]) {
        queues.sqs.send_message().queue_url(&queues.url).message_body(body).send().await?;
    }
    println!("sent 20 orders, 5 duplicates and 1 poison message");

    let network = Network::new();
    let unreliable = config.to_builder().http_client(network.build_client()).build();
    let worker = Worker::connect(&unreliable, &queues.url, "orders", "orders-state").await?;
    let (mut invocations, mut deliveries) = (0, 0);
    let function = async |event: aws_lambda_events::sqs::SqsEvent| {
        invocations += 1;
        deliveries += event.records.len();
        println!("invocation {invocations}: a batch of {}", event.records.len());
        let context = build_context(invocations)?;
        let work = worker.handle_batch(LambdaEvent::new(event, context.clone()));
        let response = Guard::new().with_metrics().run(&context, work).await?;
        println!("  handed back: {}", response.batch_item_failures.len());
        Ok(response)
    };
    queues.drain(function).await?;

    let requests = network.count_requests().await;
    let total: u32 = requests.values().sum();
    println!("\nthe worker made {total} requests for {deliveries} deliveries of 26 messages:");
    for (purpose, count) in requests {
        println!("{count:5} {purpose}");
    }
    let (items, ordered) = sum_cents(&config, "orders", "").await?;
    let (_, charged) = sum_cents(&config, "orders-state", "customer#").await?;
    println!("\norders in the table: {items}");
    println!("cents ordered: {ordered}, in customers' totals: {charged}");
    println!("left in the queue: {}", queues.count_messages(&queues.url).await?);
    println!("dead letters: {}", queues.count_messages(&queues.dead_letter_url).await?);
    Ok(())
}

/// An invocation of the template's function.
fn build_context(invocation: u32) -> Result<Context, Error> {
    let deadline = SystemTime::UNIX_EPOCH.elapsed()? + Duration::from_secs(30);
    let function = Config { function_name: "orders".to_owned(), memory: 256, ..Config::default() };
    let mut context = Context::default();
    context.request_id = invocation.to_string();
    context.deadline = deadline.as_millis().try_into()?;
    context.env_config = Arc::new(function);
    Ok(context)
}

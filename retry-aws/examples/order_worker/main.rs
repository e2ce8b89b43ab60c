//! A Lambda function that takes orders from SQS. `template.yaml` deploys it.

mod worker;

use aws_config::BehaviorVersion;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use lambda_runtime::Error;
use retry_aws::lambda::Guard;

use self::worker::Worker;

fn main() -> Result<(), Error> {
    tokio::runtime::Runtime::new()?.block_on(serve())
}

pub(crate) async fn serve() -> Result<(), Error> {
    tracing_subscriber::fmt().without_time().init();
    let read_setting = |name| std::env::var(name).map_err(|_| format!("{name} is not set"));
    let (queue, orders, state) =
        (read_setting("QUEUE_URL")?, read_setting("ORDERS_TABLE")?, read_setting("STATE_TABLE")?);

    // With the SDK's default features, `aws_config::load_defaults` does this.
    let http =
        aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring));
    let config = aws_config::defaults(BehaviorVersion::latest()).http_client(http.build_https());

    let worker = Worker::connect(&config.load().await, &queue, &orders, &state).await?;
    lambda_runtime::run(Guard::new().with_metrics().wrap(|event| worker.handle_batch(event))).await
}

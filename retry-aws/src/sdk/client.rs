//! The set-up of an SDK client.

use aws_smithy_types::retry::RetryConfig;
use aws_types::SdkConfig;
use aws_types::origin::Origin;

/// Builds a client of any AWS service crate from an `&SdkConfig`, with a
/// [`RetryInterceptor`](crate::sdk::RetryInterceptor).
///
/// ```
/// # #[cfg(feature = "sqs")]
/// fn connect(config: &aws_config::SdkConfig) -> aws_sdk_sqs::Client {
///     retry_aws::client!(aws_sdk_sqs, config)
/// }
/// ```
#[macro_export]
macro_rules! client {
    ($($service:ident)::+, $config:expr $(,)?) => {
        $($service)::+::Client::from_conf(
            $($service)::+::Config::new($config)
                .to_builder()
                .interceptor($crate::sdk::RetryInterceptor::new())
                .build(),
        )
    };
}

/// Turns the SDK's own retries off for every client built from the result. Their requests are not
/// reported, so an enclosing call can repeat a write that succeeded.
#[deprecated(since = "0.2.0", note = "build each client with `retry_aws::client!`")]
#[must_use]
pub fn without_retries(config: SdkConfig) -> SdkConfig {
    let mut builder = config.into_builder().retry_config(RetryConfig::disabled());
    // The DynamoDB client replaces a limit that it does not know to be the user's choice.
    builder.insert_origin("retry_config", Origin::shared_config());
    builder.build()
}

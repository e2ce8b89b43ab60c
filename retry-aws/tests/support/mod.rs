//! SDK configurations that can only reach loopback.

#![allow(dead_code, reason = "each test binary uses a part")]

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_types::sdk_config::SharedCredentialsProvider;

/// The address of moto.
pub fn moto_endpoint() -> String {
    std::env::var("AWS_ENDPOINT_URL")
        .expect("AWS_ENDPOINT_URL is not set: run this test under scripts/with-services")
}

/// [`config`] for moto.
pub fn make_moto_config() -> SdkConfig {
    config(&moto_endpoint())
}

/// A configuration for `endpoint`, with the SDK's retries off.
#[expect(deprecated, reason = "these clients must have neither retries nor an interceptor")]
pub fn config(endpoint: &str) -> SdkConfig {
    retry_aws::sdk::without_retries(retrying_config(endpoint))
}

/// A configuration for `endpoint` that leaves the SDK's retries on. It reads no environment
/// variable, profile or metadata service.
pub fn retrying_config(endpoint: &str) -> SdkConfig {
    let port = ["http://127.0.0.1:", "http://localhost:"]
        .iter()
        .find_map(|host| endpoint.strip_prefix(host)?.trim_end_matches('/').parse::<u16>().ok());
    assert!(port.is_some(), "tests run only against loopback, not {endpoint}");
    let credentials = Credentials::new("test", "test", None, None, "tests");
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(endpoint)
        .region(Region::from_static("us-east-1"))
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .retry_config(aws_config::retry::RetryConfig::standard())
        .build()
}

/// A name for a queue or a table that no other test uses.
pub fn make_unique_name(prefix: &str) -> String {
    format!("{prefix}-{}", uuid::Uuid::new_v4().simple())
}

//! What enclosing calls learn from a client that has the interceptor.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_config::timeout::TimeoutConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use aws_sdk_dynamodb::error::SdkError;
use aws_sdk_dynamodb::types::AttributeValue::{N, S};
use aws_sdk_dynamodb::types::{AttributeDefinition, BillingMode, KeySchemaElement};
use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use aws_types::sdk_config::SharedCredentialsProvider;
use axum::Router;
use http::{HeaderMap, Response};
use retry_aws::client;
use retry_aws::dynamodb::SharedBreaker;
use retry_aws::sdk::classify;
use retry_core::{Breaker, Class, Transient, Verdict, retry, retry_block, walk_sources};
use serde_json::json;
use tokio::net::TcpSocket;

use crate::fake::{Fake, make_error, make_success, start_server};
use crate::sdk::start_raw_server;
use crate::support;

/// The in-memory configuration of `fake`, with a timeout of 1 s for each request.
pub fn configure_with_timeout(fake: &Fake) -> SdkConfig {
    let timeouts = TimeoutConfig::builder().operation_timeout(Duration::from_secs(1)).build();
    fake.in_memory().into_builder().timeout_config(timeouts).build()
}

/// Runs `step` and then fails transiently, under a plain `#[retry]`. Returns the attempt count.
pub async fn count_attempts<T>(step: impl AsyncFn() -> T) -> u32 {
    #[retry(base_ms = 0, throttle = off)]
    async fn run_and_fail<T>(step: &impl AsyncFn() -> T, count: &mut u32) -> Result<(), Class> {
        *count += 1;
        Box::pin(step()).await;
        Err(Class::Transient)
    }

    let mut attempt_count = 0;
    run_and_fail(&step, &mut attempt_count).await.unwrap_err();
    attempt_count
}

#[tokio::test]
async fn a_message_is_sent_once_before_a_transient_failure() {
    let sqs = client!(aws_sdk_sqs, &support::retrying_config(&support::moto_endpoint()));
    let queue =
        sqs.create_queue().queue_name(support::make_unique_name("once")).send().await.unwrap();
    let url = queue.queue_url().unwrap();
    let request = sqs.send_message().queue_url(url).message_body("order");
    assert_eq!(count_attempts(async || request.clone().send().await.unwrap()).await, 1);
    let received = sqs.receive_message().queue_url(url).max_number_of_messages(10).send().await;
    assert_eq!(received.unwrap().messages().len(), 1);
}

#[tokio::test]
async fn an_amount_is_added_once_before_a_transient_failure() {
    let dynamodb = client!(aws_sdk_dynamodb, &support::retrying_config(&support::moto_endpoint()));
    let table = support::make_unique_name("totals");
    let key = KeySchemaElement::builder().attribute_name("id").key_type("HASH".into());
    let attribute = AttributeDefinition::builder().attribute_name("id").attribute_type("S".into());
    let create = dynamodb.create_table().table_name(&table).key_schema(key.build().unwrap());
    let create = create.attribute_definitions(attribute.build().unwrap());
    create.billing_mode(BillingMode::PayPerRequest).send().await.unwrap();

    let add = dynamodb.update_item().table_name(&table).key("id", S("customer".into()));
    let add =
        add.update_expression("ADD cents :n").expression_attribute_values(":n", N("100".into()));
    assert_eq!(count_attempts(async || add.clone().send().await.unwrap()).await, 1);
    let get = dynamodb.get_item().table_name(&table).key("id", S("customer".into()));
    assert_eq!(get.send().await.unwrap().item.unwrap()["cents"], N("100".into()));
}

#[tokio::test(start_paused = true)]
async fn a_write_stops_retries_unless_it_was_rejected_and_a_read_never_does() {
    for (response, write_attempt_count) in [
        (make_success(&json!({})), 1),
        (None, 1),
        (Response::builder().body("<html>".to_owned()).ok(), 1),
        (make_error(500, "InternalServerError"), 1),
        (make_error(503, "ServiceUnavailable"), 1),
        (make_error(408, "Unknown"), 1),
        (make_error(400, "RequestTimeout"), 1),
        (make_error(400, "TransactionInProgressException"), 1),
        (make_error(503, "SlowDown"), 3),
        (make_error(400, "ThrottlingException"), 3),
        (make_error(400, "ConditionalCheckFailedException"), 3),
    ] {
        let label = format!("{response:?}");
        let config = configure_with_timeout(&Fake::new(move |_, _| response.clone()));
        let dynamodb = client!(aws_sdk_dynamodb, &config);
        let write = async || dynamodb.update_item().table_name("table").send().await.is_ok();
        assert_eq!(count_attempts(write).await, write_attempt_count, "{label}");
        let read = async || dynamodb.get_item().table_name("table").send().await.is_ok();
        assert_eq!(count_attempts(read).await, 3, "{label}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_write_stops_retries_only_if_it_was_sent() {
    #[derive(Debug)]
    struct PendingProvider;

    impl ProvideCredentials for PendingProvider {
        fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
        where
            Self: 'a,
        {
            future::ProvideCredentials::new(std::future::pending())
        }
    }

    let config = Fake::new(|_, _| None).in_memory();
    let provider = SharedCredentialsProvider::new(PendingProvider);
    let unsigned_config = config.to_builder().credentials_provider(provider).build();
    for (config, attempt_count) in [(config, 1), (unsigned_config, 3)] {
        let sqs = client!(aws_sdk_sqs, &config);
        let send = async || {
            let request = sqs.send_message().send();
            tokio::time::timeout(Duration::from_secs(1), request).await.unwrap_err()
        };
        assert_eq!(count_attempts(send).await, attempt_count);
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_read_is_retried_after_a_5xx_or_a_timeout() {
    for response in
        [make_error(500, "InternalServerError"), make_error(503, "ServiceUnavailable"), None]
    {
        let fake = Fake::new(move |_, _| response.clone());
        let dynamodb = client!(aws_sdk_dynamodb, &configure_with_timeout(&fake));
        let read = retry_block!(when = classify, async {
            dynamodb.query().table_name("table").send().await
        });
        let verdict = classify(&read.await.unwrap_err());
        assert_eq!((verdict.class, verdict.may_have_applied()), (Class::Transient, false));
        let write = retry_block!(when = classify, async {
            dynamodb.put_item().table_name("table").send().await
        });
        assert_eq!(classify(&write.await.unwrap_err()).class, Class::Uncertain);
        assert_eq!(fake.list_actions(), ["Query", "Query", "Query", "PutItem"]);
    }
}

#[tokio::test]
async fn a_read_on_a_broken_connection_is_transient_and_keeps_its_error_kind() {
    for response in ["", "HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n{"] {
        let describe = async |is_intercepted: bool| {
            let config = support::config(&start_raw_server(response).await);
            let plain_client = aws_sdk_sqs::Client::new(&config);
            let sqs = if is_intercepted { client!(aws_sdk_sqs, &config) } else { plain_client };
            let error = sqs.list_queues().send().await.unwrap_err();
            let messages: Vec<_> = walk_sources(&error).map(ToString::to_string).collect();
            (classify(&error).class, messages[..2].to_vec(), messages.last().cloned())
        };
        let (class, kinds, root_cause) = describe(false).await;
        assert_eq!(class, Class::Uncertain);
        assert_eq!(describe(true).await, (Class::Transient, kinds, root_cause));
    }
}

#[tokio::test]
async fn a_write_whose_connection_was_refused_is_no_effect() {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let config = support::config(&format!("http://{}", socket.local_addr().unwrap()));
    let sqs = client!(aws_sdk_sqs, &config);
    let send = async || {
        assert!(matches!(sqs.send_message().send().await, Err(SdkError::DispatchFailure(_))));
    };
    assert_eq!(count_attempts(send).await, 3);
}

#[tokio::test]
async fn a_write_whose_credentials_request_lost_its_connection_is_transient() {
    /// Fails with the error of its own request, as the STS and container providers do.
    #[derive(Debug)]
    struct RemoteProvider(aws_sdk_sqs::Client);

    impl ProvideCredentials for RemoteProvider {
        fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
        where
            Self: 'a,
        {
            future::ProvideCredentials::new(async {
                let error = self.0.list_queues().send().await.unwrap_err();
                Err(CredentialsError::provider_error(error))
            })
        }
    }

    let remote = aws_sdk_sqs::Client::new(&support::config(&start_raw_server("").await));
    let provider = SharedCredentialsProvider::new(RemoteProvider(remote));
    let fake = Fake::new(|_, _| make_success(&json!({})));
    let config = fake.in_memory().into_builder().credentials_provider(provider).build();
    let error = client!(aws_sdk_sqs, &config).send_message().send().await.unwrap_err();
    assert!(matches!(error, SdkError::DispatchFailure(_)) && fake.list_actions().is_empty());
    let verdict = classify(&error);
    assert_eq!((verdict.class, verdict.may_have_applied()), (Class::Transient, false), "{error:?}");
}

#[tokio::test(start_paused = true)]
async fn the_requests_of_this_crates_stores_are_not_reported() {
    let fake = Fake::new(|_, _| make_success(&json!({})));
    let dynamodb = client!(aws_sdk_dynamodb, &fake.in_memory());
    let publish_opening = async || {
        let shared = SharedBreaker::new(&dynamodb, "state", "payments", Breaker::new());
        shared.breaker().open_for(Duration::from_mins(1));
        shared.sync().await.unwrap();
    };
    assert_eq!(count_attempts(publish_opening).await, 3);
    assert_eq!(fake.list_actions(), ["PutItem"; 3]);
}

/// Sends one write under a plain retry, and returns the verdict if it fails.
async fn send_write(config: &SdkConfig) -> Result<(), Verdict> {
    let dynamodb = client!(aws_sdk_dynamodb, config);
    let put = retry_block!(base_ms = 0, when = classify, async {
        dynamodb.put_item().table_name("table").send().await
    });
    put.await.map(drop).map_err(|error| classify(&error))
}

/// A server that passes each request's headers to `respond`, and the statuses that it has sent.
async fn start_header_server(
    respond: impl Fn(&HeaderMap) -> Response<String> + Clone + Send + Sync + 'static,
) -> (SdkConfig, Arc<Mutex<Vec<u16>>>) {
    let statuses = Arc::<Mutex<Vec<u16>>>::default();
    let log = statuses.clone();
    let handler = async move |headers: HeaderMap| {
        let response = respond(&headers);
        log.lock().unwrap().push(response.status().as_u16());
        response
    };
    let address = start_server(Router::new().fallback(handler)).await;
    (support::retrying_config(&format!("http://{address}")), statuses)
}

#[tokio::test]
async fn a_write_recovers_from_expired_credentials() {
    #[derive(Debug, Default)]
    struct RotatingProvider(AtomicU32);

    impl ProvideCredentials for RotatingProvider {
        fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
        where
            Self: 'a,
        {
            let key = format!("key{}", self.0.fetch_add(1, Ordering::Relaxed));
            let expiry = SystemTime::now() + Duration::from_hours(1);
            future::ProvideCredentials::ready(Ok(Credentials::new(
                key,
                "test",
                None,
                Some(expiry),
                "tests",
            )))
        }
    }

    let (config, statuses) = start_header_server(|headers| {
        let is_expired = headers["authorization"].to_str().unwrap().contains("=key0/");
        if is_expired { make_error(400, "ExpiredTokenException") } else { make_success(&json!({})) }
            .unwrap()
    })
    .await;
    let provider = SharedCredentialsProvider::new(RotatingProvider::default());
    send_write(&config.into_builder().credentials_provider(provider).build()).await.unwrap();
    assert_eq!(*statuses.lock().unwrap(), [400, 200]);
}

#[tokio::test]
async fn a_write_recovers_from_clock_skew() {
    const DAY_SECONDS: i64 = 86_400;

    for (code, skew_days) in [("InvalidSignatureException", 2), ("AccessDeniedException", -2)] {
        let now = DateTime::from(SystemTime::now());
        // Noon, so that the day of the signature does not depend on how long the test takes.
        let seconds = (now.secs() / DAY_SECONDS + skew_days) * DAY_SECONDS + DAY_SECONDS / 2;
        let server_time = DateTime::from_secs(seconds);
        let (config, statuses) = start_header_server(move |headers| {
            let day = server_time.fmt(Format::DateTime).unwrap()[..10].replace('-', "");
            let is_skewed = !headers["x-amz-date"].to_str().unwrap().starts_with(&day);
            let mut response =
                if is_skewed { make_error(400, code) } else { make_success(&json!({})) }.unwrap();
            let date = server_time.fmt(Format::HttpDate).unwrap();
            response.headers_mut().insert("date", date.parse().unwrap());
            response
        })
        .await;
        send_write(&config).await.unwrap();
        assert_eq!(*statuses.lock().unwrap(), [400, 200], "{code}");
    }
}

#[tokio::test]
async fn a_denied_write_is_permanent_when_the_clocks_agree() {
    let (config, statuses) =
        start_header_server(|_| make_error(400, "AccessDeniedException").unwrap()).await;
    assert_eq!(send_write(&config).await.unwrap_err().class, Class::Permanent);
    assert_eq!(*statuses.lock().unwrap(), [400]);
}

//! The real SDK's errors, from a loopback server.

use std::convert::identity;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_runtime::retries::classifiers::{THROTTLING_ERRORS, TRANSIENT_ERRORS};
use aws_sdk_dynamodb::error::SdkError;
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::types::{AttributeValue, PutRequest, WriteRequest};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use retry_aws::client;
use retry_aws::dynamodb::BatchTable;
use retry_aws::sdk::classify;
use retry_core::Class::{Permanent, RateLimited, Transient, Uncertain};
use retry_core::{Transient as _, Verdict, retry_block};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};

use crate::fake::{Fake, Reply, make_error, make_success};
use crate::support;

async fn put_item(config: &SdkConfig) -> Result<(), Box<SdkError<PutItemError>>> {
    let client = aws_sdk_dynamodb::Client::new(config);
    Ok(client.put_item().table_name("table").send().await.map(drop)?)
}

async fn classify_put(config: &SdkConfig) -> Verdict {
    classify(&put_item(config).await.unwrap_err())
}

async fn classify_response(response: Reply) -> Verdict {
    classify_put(&support::config(&Fake::new(move |_, _| response.clone()).listen().await)).await
}

/// A server that answers the first bytes of a connection with `response`, and closes it.
pub async fn start_raw_server(response: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.read_u8().await.unwrap();
        stream.write_all(response.as_bytes()).await.unwrap();
        stream.shutdown().await.unwrap();
        stream.read_to_end(&mut Vec::new()).await
    });
    endpoint
}

#[tokio::test]
async fn every_code_that_the_sdk_retries_is_known() {
    for (codes, class) in [(THROTTLING_ERRORS, RateLimited), (TRANSIENT_ERRORS, Uncertain)] {
        for &code in codes {
            // The SDK lists it as throttling, but the transaction in progress may commit.
            let class = if code == "TransactionInProgressException" { Uncertain } else { class };
            let verdict = classify_response(make_error(400, code)).await;
            assert_eq!((verdict.class, verdict.category), (class, Some(code)));
        }
    }
}

#[tokio::test]
async fn other_responses_are_classified_by_model_and_status() {
    for (status, code, class) in [
        (400, "ConditionalCheckFailedException", Permanent),
        (400, "ValidationException", Permanent),
        (403, "ExpiredTokenException", Transient),
        (400, "ExpiredToken", Transient),
        (400, "IDPCommunicationError", Transient),
        (400, "TransactionConflictException", Transient),
        (400, "KMS.ThrottlingException", RateLimited),
        (400, "KMSThrottlingException", RateLimited),
        (403, "RequestTimeTooSkewed", Transient),
        (403, "AccessDeniedException", Permanent),
        (409, "ReplicatedWriteConflictException", Transient),
        (429, "Unknown", RateLimited),
        (500, "InternalServerError", Uncertain),
        (501, "Unknown", Permanent),
        (502, "Unknown", Uncertain),
        (503, "ServiceUnavailable", Uncertain),
        (504, "Unknown", Uncertain),
    ] {
        let verdict = classify_response(make_error(status, code)).await;
        assert_eq!((verdict.class, verdict.http_status), (class, Some(status)), "{code}");
        assert_eq!(verdict.may_have_applied(), status >= 500, "{status}");
    }
}

#[tokio::test]
async fn a_cancelled_transaction_is_retried_only_if_every_reason_can_clear() {
    for (codes, class) in [
        (&["None", "TransactionConflict"][..], Transient),
        (&["ThrottlingError", "None"], RateLimited),
        (&["ProvisionedThroughputExceeded", "TransactionConflict"], RateLimited),
        (&["TransactionConflict", "ConditionalCheckFailed"], Permanent),
        (&["ValidationError", "ThrottlingError"], Permanent),
        (&["None"], Permanent),
        (&[], Permanent),
    ] {
        let reasons: Vec<_> = codes.iter().map(|code| json!({ "Code": code })).collect();
        let body =
            json!({ "__type": "TransactionCanceledException", "CancellationReasons": reasons });
        let response = http::Response::builder().status(400).body(body.to_string()).ok();
        let client =
            aws_sdk_dynamodb::Client::new(&Fake::new(move |_, _| response.clone()).in_memory());
        let verdict = classify(&client.transact_write_items().send().await.unwrap_err());
        assert_eq!((verdict.class, verdict.may_have_applied()), (class, false), "{codes:?}");
    }
}

#[tokio::test]
async fn a_batch_write_is_split_at_16_mb_of_json() {
    let fake = Fake::new(|_, _| make_success(&json!({})));
    let table = BatchTable::new(&aws_sdk_dynamodb::Client::new(&fake.in_memory()), "table");
    // Under the limit of 400 KB for an item, and 2.34 MB when escaped.
    let put = PutRequest::builder().item("text", AttributeValue::S("\u{1}".repeat(390_000)));
    let request = WriteRequest::builder().put_request(put.build().unwrap()).build();
    table.write_items(vec![request; 7]).await.unwrap();
    let bodies = fake.list_bodies("BatchWriteItem");
    let sizes = bodies.iter().map(|body| body["RequestItems"]["table"].as_array().unwrap().len());
    assert_eq!(sizes.collect::<Vec<_>>(), [6, 1]);
}

#[test]
fn the_lower_bound_of_each_aws_crate_is_the_version_that_the_tests_build() {
    let (_, dependencies) = include_str!("../../Cargo.toml").split_once("[dependencies]").unwrap();
    let (dependencies, _) = dependencies.split_once("[dev-dependencies]").unwrap();
    let lines =
        dependencies.lines().filter(|line| line.starts_with("aws") || line.starts_with("lambda"));
    let packages: Vec<_> = lines
        .map(|line| {
            let (name, version) =
                (line.split(' ').next().unwrap(), line.split('"').nth(1).unwrap());
            format!("name = \"{name}\"\nversion = \"{version}\"")
        })
        .collect();
    assert!(!packages.is_empty());
    for package in packages {
        assert!(include_str!("../../../Cargo.lock").contains(&package), "not locked: {package}");
    }
}

#[tokio::test]
async fn the_hint_is_carried() {
    for (name, value, ms) in [
        ("x-amz-retry-after", "1500", Some(1500)),
        ("x-amz-retry-after", "soon", None),
        ("retry-after", "2", Some(2000)),
    ] {
        let mut response = make_error(400, "ThrottlingException").unwrap();
        response.headers_mut().insert(name, value.parse().unwrap());
        assert_eq!(
            classify_response(Some(response)).await.retry_after,
            ms.map(Duration::from_millis)
        );
    }
}

#[tokio::test]
async fn a_request_that_was_sent_and_not_answered_is_uncertain() {
    for response in [
        "",
        "not http\r\n\r\n",
        "HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n{",
        "HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\n<html>",
    ] {
        let config = support::config(&start_raw_server(response).await);
        assert_eq!(classify_put(&config).await.class, Uncertain, "{response:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_uncertain() {
    let timeouts = TimeoutConfig::builder().operation_timeout(Duration::from_secs(1)).build();
    let config = Fake::new(|_, _| None).in_memory().into_builder().timeout_config(timeouts);
    let verdict = classify_put(&config.build()).await;
    assert_eq!((verdict.class, verdict.category), (Uncertain, Some("TimeoutError")));
}

#[tokio::test]
async fn a_refused_connection_is_transient() {
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let config = support::config(&format!("http://{}", not_listening.local_addr().unwrap()));
    assert_eq!(classify_put(&config).await.class, Transient);
}

#[tokio::test]
async fn a_refused_tls_handshake_is_permanent() {
    let endpoint = start_raw_server("HTTP/1.1 400 Bad Request\r\n\r\n").await;
    let tls = Provider::Rustls(CryptoMode::Ring);
    let config = support::config(&endpoint)
        .into_builder()
        .endpoint_url(endpoint.replace("http:", "https:"))
        .http_client(aws_smithy_http_client::Builder::new().tls_provider(tls).build_https());
    let verdict = classify_put(&config.build()).await;
    assert_eq!((verdict.class, verdict.category), (Permanent, Some("DispatchFailure")));
}

#[tokio::test(start_paused = true)]
async fn three_attempts_are_three_requests_only_without_the_sdks_retries() {
    #[expect(deprecated, reason = "it must still turn the SDK's retries off")]
    let without_retries: fn(SdkConfig) -> SdkConfig = retry_aws::sdk::without_retries;
    let disable_manually =
        |config: SdkConfig| config.into_builder().retry_config(RetryConfig::disabled()).build();
    for (prepare, is_intercepted, sqs_requests, dynamodb_requests) in [
        (without_retries, false, 3, 3),
        (identity, false, 9, 12),
        (disable_manually, false, 3, 12),
        (identity, true, 3, 3),
    ] {
        let fake = Fake::new(|_, _| make_error(503, "ServiceUnavailable"));
        let mut config = support::retrying_config("http://127.0.0.1:1").into_builder();
        config.set_http_client(fake.in_memory().http_client());
        let config = prepare(config.build());
        let (sqs, dynamodb) = if is_intercepted {
            (client!(aws_sdk_sqs, &config), client!(aws_sdk_dynamodb, &config))
        } else {
            (aws_sdk_sqs::Client::new(&config), aws_sdk_dynamodb::Client::new(&config))
        };

        let list =
            retry_block!(idempotent, when = classify, async { sqs.list_queues().send().await });
        list.await.unwrap_err();
        let put = retry_block!(idempotent, when = classify, async {
            dynamodb.put_item().table_name("table").send().await
        });
        put.await.unwrap_err();

        assert_eq!(fake.list_bodies("ListQueues").len(), sqs_requests);
        assert_eq!(fake.list_bodies("PutItem").len(), dynamodb_requests);
    }
}

#[tokio::test]
async fn a_write_that_may_have_applied_is_repeated_only_if_idempotent() {
    #[derive(Debug, retry_core::Transient)]
    struct Put(#[transient(with = classify)] SdkError<PutItemError>);

    for (idempotent, requests) in [(false, 1), (true, 3)] {
        let fake = Fake::new(|_, _| make_error(500, "InternalServerError"));
        let config = support::config(&fake.listen().await);
        let put = retry_block!(base_ms = 0, idempotent = idempotent, async {
            put_item(&config).await.map_err(|error| Box::new(Put(*error)))
        });
        put.await.unwrap_err();
        assert_eq!(fake.list_actions().len(), requests);
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_error_prints_the_code_but_not_a_message_that_quotes_the_request() {
    let message = "Value '{ab=[PutRequest(item={id=AttributeValue(s=order-7)})]}' is invalid";
    let body = json!({ "__type": "ValidationException", "message": message }).to_string();
    let fake = Fake::new(move |_, _| http::Response::builder().status(400).body(body.clone()).ok());
    let table = BatchTable::new(&aws_sdk_dynamodb::Client::new(&fake.in_memory()), "ab");
    let put = PutRequest::builder().item("id", AttributeValue::S("order-7".into())).build();
    let request = WriteRequest::builder().put_request(put.unwrap()).build();
    let error = table.write_items([request]).await.unwrap_err();
    let text = format!("{error} {error:?}");
    assert!(text.contains("ValidationException") && !text.contains("order-7"), "{text}");
}

//! Operations that carry an idempotency token.

use std::collections::HashSet;
use std::iter::repeat;
use std::sync::{Arc, Mutex};

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::transact_write_items::builders::TransactWriteItemsFluentBuilder;
use aws_sdk_dynamodb::types::{AttributeValue, Put, TransactWriteItem};
use axum::Router;
use http::Uri;
use retry_aws::client;
use retry_aws::sdk::{RetryInterceptor, classify};
use retry_core::idempotency::{Idempotency, MemoryStore};
use retry_core::{Class, Transient, Verdict, retry_block};
use serde_json::json;
use uuid::Uuid;

use crate::fake::{Fake, make_error, make_success, start_server};
use crate::interceptor::{configure_with_timeout, count_attempts};
use crate::support;

/// Each call builds a new `HashMap`, so the attributes are serialized in another order.
fn build_transaction(client: &Client, id: &str) -> TransactWriteItemsFluentBuilder {
    let item = ('a'..='p').map(|name| (name.to_string(), AttributeValue::S(id.to_owned())));
    let put = Put::builder().table_name("table").set_item(Some(item.collect())).build().unwrap();
    client.transact_write_items().transact_items(TransactWriteItem::builder().put(put).build())
}

fn list_tokens(fake: &Fake) -> Vec<String> {
    let bodies = fake.list_bodies("TransactWriteItems");
    bodies.iter().map(|body| body["ClientRequestToken"].as_str().unwrap().to_owned()).collect()
}

fn count_distinct(tokens: &[String]) -> usize {
    tokens.iter().collect::<HashSet<_>>().len()
}

#[tokio::test(start_paused = true)]
async fn a_generated_token_is_the_same_on_every_attempt_and_new_for_each_call() {
    let in_progress = make_error(400, "TransactionInProgressException");
    for response in [None, make_error(500, "InternalServerError"), in_progress] {
        let fake = Fake::new(move |_, _| response.clone());
        let client = client!(aws_sdk_dynamodb, &configure_with_timeout(&fake));
        for is_idempotent in [false, true] {
            let call = retry_block!(idempotent = is_idempotent, when = classify, async {
                build_transaction(&client, "order").send().await
            });
            let verdict = classify(&call.await.unwrap_err());
            assert_eq!(verdict.class, Class::Transient);
            assert!(verdict.may_have_applied() && verdict.is_safe_to_repeat());
        }
        let tokens = list_tokens(&fake);
        assert_eq!([&tokens[..3], &tokens[3..], &tokens].map(count_distinct), [1, 1, 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_generated_token_survives_the_attempts_own_timeout() {
    let fake = Fake::new(|_, _| None);
    let client = client!(aws_sdk_dynamodb, &fake.in_memory());
    let call = retry_block!(idempotent, timeout_ms = 100, async {
        build_transaction(&client, "order").send().await.map_err(std::io::Error::other)
    });
    call.await.unwrap_err();
    let tokens = list_tokens(&fake);
    assert_eq!((tokens.len(), count_distinct(&tokens)), (3, 1));
}

#[tokio::test(start_paused = true)]
async fn each_write_of_an_attempt_keeps_its_own_token() {
    let fake = Fake::new(|_, _| make_success(&json!({})));
    let config = aws_sdk_dynamodb::config::Builder::from(&fake.in_memory());
    let config = config.interceptor(RetryInterceptor::new()).interceptor(RetryInterceptor::new());
    for client in [client!(aws_sdk_dynamodb, &fake.in_memory()), Client::from_conf(config.build())]
    {
        let earlier_count = list_tokens(&fake).len();
        let write_all = async || {
            for id in ["first", "second", "first"] {
                build_transaction(&client, id).send().await.unwrap();
            }
        };
        assert_eq!(count_attempts(write_all).await, 3);
        let tokens = list_tokens(&fake).split_off(earlier_count);
        assert_eq!(count_distinct(&tokens), 3);
        assert_eq!(tokens, [&tokens[..3]; 3].concat());
    }
}

#[tokio::test(start_paused = true)]
async fn the_callers_token_is_never_replaced() {
    let fake = Fake::new(|_, _| make_error(500, "InternalServerError"));
    let client = client!(aws_sdk_dynamodb, &fake.in_memory());
    let token = Uuid::new_v4().to_string();
    let call = retry_block!(when = classify, async {
        build_transaction(&client, "order").client_request_token(&token).send().await
    });
    call.await.unwrap_err();
    assert_eq!(list_tokens(&fake), [token.as_str(); 3]);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_changes_between_attempts_is_not_sent() {
    let fake = Fake::new(|_, _| make_error(500, "InternalServerError"));
    let client = client!(aws_sdk_dynamodb, &fake.in_memory());
    let call = retry_block!(when = classify, async {
        build_transaction(&client, "order").client_request_token(Uuid::new_v4()).send().await
    });
    let verdict = classify(&call.await.unwrap_err());
    assert_eq!((verdict.class, verdict.category), (Class::Permanent, Some("KeyConflict")));
    assert!(verdict.may_have_applied());
    assert_eq!(list_tokens(&fake).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn only_a_fifo_message_with_a_deduplication_id_is_repeated() {
    let sqs = client!(aws_sdk_sqs, &Fake::new(|_, _| make_success(&json!({}))).in_memory());
    for (queue_url, id, attempt_count) in
        [("orders.fifo", Some("order-7"), 3), ("orders.fifo", None, 1), ("orders", Some("7"), 1)]
    {
        let request = sqs.send_message().queue_url(queue_url);
        let request = request.message_body("MessageDeduplicationId .fifo");
        let request = request.set_message_deduplication_id(id.map(str::to_owned));
        let send = async || request.clone().send().await.unwrap();
        assert_eq!(count_attempts(send).await, attempt_count, "{queue_url} {id:?}");
    }
}

#[tokio::test]
async fn a_generated_token_in_the_query_of_a_rest_service_stays_the_same() {
    let uris = Arc::<Mutex<Vec<String>>>::default();
    let log = uris.clone();
    let handler = async move |uri: Uri| {
        log.lock().unwrap().push(uri.to_string());
        make_error(500, "InternalServerException").unwrap()
    };
    let endpoint = format!("http://{}", start_server(Router::new().fallback(handler)).await);
    let scheduler = client!(aws_sdk_scheduler, &support::retrying_config(&endpoint));
    let call = retry_block!(base_ms = 0, when = classify, async {
        scheduler.delete_schedule().name("nightly").send().await
    });
    call.await.unwrap_err();
    let uris = uris.lock().unwrap();
    assert!(uris[0].contains("clientToken="), "{uris:?}");
    assert_eq!((uris.len(), count_distinct(&uris)), (3, 1));
}

#[tokio::test(start_paused = true)]
async fn a_generated_token_is_the_same_when_an_outer_call_repeats_an_inner_one() {
    let fake = Fake::new(|_, _| make_success(&json!({})));
    let client = client!(aws_sdk_dynamodb, &fake.in_memory());
    let write = async || {
        let call = retry_block!(when = classify, async {
            build_transaction(&client, "order").send().await
        });
        call.await.unwrap()
    };
    assert_eq!(count_attempts(write).await, 3);
    let tokens = list_tokens(&fake);
    assert_eq!((tokens.len(), count_distinct(&tokens)), (3, 1));
}

#[tokio::test(start_paused = true)]
async fn an_idempotency_key_is_released_only_if_the_next_run_cannot_duplicate_the_write() {
    let (server_error, rejection) =
        (make_error(500, "InternalServerError"), make_error(400, "Throttling"));
    for (first_response, later_response, may_have_applied) in [
        (make_success(&json!({})), None, true),
        (None, None, true),
        (server_error, rejection.clone(), true),
        (rejection.clone(), rejection, false),
    ] {
        for token in [None, Some("order-7".to_owned())] {
            let label = format!("{first_response:?} {token:?}");
            let mut responses =
                [first_response.clone()].into_iter().chain(repeat(later_response.clone()));
            let fake = Fake::new(move |_, _| responses.next().unwrap());
            let client = client!(aws_sdk_dynamodb, &configure_with_timeout(&fake));
            let request =
                build_transaction(&client, "order").set_client_request_token(token.clone());
            let write_and_fail = async || {
                let call = retry_block!(when = classify, async { request.clone().send().await });
                call.await.map_err(|error| classify(&error))?;
                Err::<(), _>(Verdict::new(Class::Transient))
            };
            let idempotency = Idempotency::new(MemoryStore::new(1), "save");
            idempotency.run("order-7", &7, write_and_fail).await.unwrap_err();
            let request_count = fake.list_actions().len();
            idempotency.run("order-7", &7, write_and_fail).await.unwrap_err();
            let is_released = fake.list_actions().len() > request_count;
            assert_eq!(is_released, token.is_some() || !may_have_applied, "{label}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_parameters_change_after_it_was_applied_is_not_sent() {
    for constant_write_count in [0, 1] {
        let fake = Fake::new(|_, _| make_success(&json!({})));
        let client = client!(aws_sdk_dynamodb, &fake.in_memory());
        let write_all = async || {
            for _ in 0..constant_write_count {
                build_transaction(&client, "constant").send().await.unwrap();
            }
            // Stands for a balance that the attempt reads.
            let balance = fake.list_actions().len().to_string();
            build_transaction(&client, &balance).send().await.is_ok()
        };
        count_attempts(write_all).await;
        assert_eq!(count_distinct(&list_tokens(&fake)), constant_write_count + 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_replayed_step_does_not_pass_its_token_to_an_identical_write() {
    let fake = Fake::new(|_, _| make_success(&json!({})));
    let client = client!(aws_sdk_dynamodb, &fake.in_memory());
    let orders = Idempotency::new(MemoryStore::new(10), "count");
    let call = retry_block!(attempt = attempt, async {
        for key in ["first", "second", "third"] {
            let write = async || {
                tokio::task::yield_now().await;
                if key == "third" && attempt.number() == 1 {
                    return Err(Verdict::new(Class::Transient));
                }
                let result = build_transaction(&client, "counter").send().await;
                result.map(drop).map_err(|error| classify(&error))
            };
            orders.run(key, &(), write).await?;
        }
        Ok::<_, retry_core::idempotency::Error<Verdict>>(())
    });
    call.await.unwrap();
    let tokens = list_tokens(&fake);
    assert_eq!((tokens.len(), count_distinct(&tokens)), (3, 3));
}

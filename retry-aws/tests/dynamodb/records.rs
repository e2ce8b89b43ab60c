//! The store's requests, and its items as every later release must read them.

use retry_aws::dynamodb::DynamoStore;
use retry_core::idempotency::{Error, Idempotency, Record, State, Store, Uuid};
use retry_core::{Class, Transient};
use serde_json::{Value, json};

use crate::proxy::Fault;
use crate::{Fixture, make_item};

const ID: &str = r#"["charge","order-7"]"#;
const TOKEN: &str = "5f0c1d52-8a47-4b0e-9d3a-6c2e7b91f4a8";
/// The SHA-256 of `i1999;`.
const FINGERPRINT: &str = "e7714b86eac4414244c150484dd8a30f37bb84c03e51810566d59ee47c28682e";

/// A literal version 1 item, which expires in 2100.
fn build_version_1_item(state: &Value) -> retry_aws::dynamodb::Item {
    let mut record = make_item(&json!({
        "id": ID, "format_version": 1, "fingerprint": FINGERPRINT, "claim_token": TOKEN,
        "expires_ms": 4_102_444_800_001_u64, "ttl": 4_102_444_801_u64,
    }));
    record.extend(make_item(state));
    record
}

async fn run_charge(fixture: &Fixture) -> Result<u32, Error<Class>> {
    let store = DynamoStore::new(&fixture.client, &fixture.table);
    Idempotency::new(store, "charge").run("order-7", &1999, || async { Ok(1) }).await
}

#[tokio::test]
async fn a_new_call_sends_two_requests_and_a_duplicate_one() {
    let fixture = Fixture::new().await;
    run_charge(&fixture).await.unwrap();
    assert_eq!(fixture.proxy.get_requests(), ["PutItem", "PutItem"]);
    run_charge(&fixture).await.unwrap();
    assert_eq!(fixture.proxy.get_requests(), ["PutItem"]);
}

#[tokio::test]
async fn lost_replies_cost_one_request_each() {
    let fixture = Fixture::new().await;
    fixture.proxy.set_faults([Fault::lost(true), Fault::Pass, Fault::lost(true)]);
    assert_eq!(run_charge(&fixture).await.unwrap(), 1);
    assert_eq!(fixture.proxy.get_requests(), ["PutItem"; 4]);
    assert_eq!(fixture.get(ID).await["result"], crate::make_string_attribute("1"));
}

#[tokio::test]
async fn throttling_and_a_missing_table_keep_their_classes() {
    let mut fixture = Fixture::new().await;
    fixture.proxy.set_faults([(); 4].map(|()| Fault::Throttle));
    assert_eq!(run_charge(&fixture).await.unwrap_err().classify(), Class::RateLimited);
    assert_eq!(fixture.proxy.get_requests(), ["PutItem"; 4]);

    fixture.table = "missing".into();
    let Err(Error::Store(error)) = run_charge(&fixture).await else {
        panic!("the table was found")
    };
    assert_eq!(error.classify(), Class::Permanent);
    assert!(error.to_string().contains("ResourceNotFound"), "{error}");
    assert_eq!(error.get_code(), "ResourceNotFoundException");
}

#[tokio::test]
async fn version_1_items_are_read_and_written() {
    let fixture = Fixture::new().await;
    let store = DynamoStore::new(&fixture.client, &fixture.table);
    let lease_ends_ms = 4_102_444_000_000;
    for (attributes, state, answer) in [
        (json!({"state": "done", "result": "42"}), State::Done { result: "42".into() }, "Ok(42)"),
        (json!({"state": "done_without_result"}), State::DoneWithoutResult, "Err(ResultNotStored"),
        (json!({"state": "in_doubt"}), State::InDoubt, "Err(InDoubt"),
        (
            json!({"state": "running", "lease_ends_ms": lease_ends_ms}),
            State::Running { lease_ends_ms },
            "Err(InProgress",
        ),
    ] {
        fixture.put(build_version_1_item(&attributes)).await;
        let result = format!("{:?}", run_charge(&fixture).await);
        assert!(result.starts_with(answer), "{result}");

        let (fingerprint, token) = (FINGERPRINT.into(), Uuid::parse_str(TOKEN).unwrap());
        let record = Record { fingerprint, token, expires_ms: 4_102_444_800_001, state };
        assert!(store.complete(ID, &record).await.unwrap());
        assert_eq!(fixture.get(ID).await, build_version_1_item(&attributes));
    }
}

#[tokio::test]
async fn a_newer_or_damaged_item_is_a_clear_error_and_is_left_alone() {
    let fixture = Fixture::new().await;
    let newer =
        build_version_1_item(&json!({"format_version": 2, "state": "in_doubt", "expires_ms": 1}));
    for (stored, message) in [
        (make_item(&json!({"id": ID})), "`format_version` attribute is missing"),
        (build_version_1_item(&json!({"state": "paused"})), "`state` attribute"),
        (build_version_1_item(&json!({"state": "done"})), "`result` attribute"),
        (newer, "format version 2, and this release of retry-aws reads up to 1"),
    ] {
        fixture.put(stored.clone()).await;
        let Err(Error::Store(error)) = run_charge(&fixture).await else {
            panic!("read {stored:?}")
        };
        assert_eq!(error.classify(), Class::Permanent);
        assert!(error.to_string().contains(message), "{error}");
        let store = DynamoStore::new(&fixture.client, &fixture.table);
        assert!(!store.release_in_doubt(ID).await.unwrap());
        assert_eq!(fixture.get(ID).await, stored);
    }
}

#[tokio::test]
async fn the_items_that_the_first_release_wrote_replay() {
    let fixture = Fixture::new().await;
    let store = DynamoStore::new(&fixture.client, &fixture.table);
    let charges = Idempotency::new(store, "order").step("charge");
    let payload =
        json!({ "id": "order-7", "cents": 1999, "rate": 0.25, "tags": ["é", null, true] });
    let (past, future) = (make_item(&json!({ "lease_ends_ms": 1 })), 4_102_444_800_000_u64);
    let running = include_str!("fixtures/idempotency_record_running.json");
    for (key, stored, lease, expected) in [
        (
            "done",
            include_str!("fixtures/idempotency_record_done.json"),
            None,
            r#"{"cents":1999,"receipt":"r-1"}"#,
        ),
        (
            "done_without_result",
            include_str!("fixtures/idempotency_record_done_without_result.json"),
            None,
            "ResultNotStored",
        ),
        ("in_doubt", include_str!("fixtures/idempotency_record_in_doubt.json"), None, "InDoubt"),
        ("running", running, Some(make_item(&json!({ "lease_ends_ms": future }))), "InProgress"),
        ("running", running, Some(past), "InDoubt"),
    ] {
        // The fixtures' times are absolute, so they are replaced.
        let mut stored = crate::parse_stored_item(stored);
        stored.extend(
            make_item(&json!({ "expires_ms": future }))
                .into_iter()
                .chain(lease.into_iter().flatten()),
        );
        fixture.put(stored).await;
        let result = charges.run(key, &payload, || async { Ok::<_, Class>(Value::Null) }).await;
        let actual =
            result.map_or_else(|error| error.category().unwrap().into(), |value| value.to_string());
        assert_eq!(actual, expected);
    }
    assert_eq!(charges.list_in_doubt().await.unwrap(), ["in_doubt", "running"]);
    let charges = charges.idempotent();
    assert_eq!(charges.run("running", &payload, || async { Ok::<_, Class>(2) }).await.unwrap(), 2);
}

#[tokio::test]
async fn keys_in_doubt_are_listed_across_pages() {
    let fixture = Fixture::new().await;
    let calls = Idempotency::new(DynamoStore::new(&fixture.client, &fixture.table), "test");
    // A page of a scan holds 1 MB.
    let keys = ["a", "b", "c", "d"];
    for key in keys {
        let id = format!(r#"["test","{key}"]"#);
        fixture
            .put(build_version_1_item(
                &json!({ "id": id, "state": "in_doubt", "padding": "x".repeat(350_000) }),
            ))
            .await;
    }
    assert_eq!(calls.list_in_doubt().await.unwrap(), keys);
    assert_eq!(fixture.proxy.get_requests(), ["Scan"; 2]);
}

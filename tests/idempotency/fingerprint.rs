//! The stored key and the fingerprint, which every release must compute alike.

use std::collections::{HashMap, HashSet};

use retry_core::Class;
use retry_core::idempotency::{Idempotency, MemoryStore, Record, State, Store, Uuid};
use serde::Serialize;
use serde_json::json;

async fn compute_fingerprint(payload: &impl Serialize) -> String {
    let store = MemoryStore::new(1);
    let calls = Idempotency::new(store.clone(), "scope").step("step");
    calls.run("k\"ey", payload, || async { Ok::<_, Class>(()) }).await.unwrap();
    let state = State::InDoubt;
    let reader = Record { fingerprint: String::new(), token: Uuid::nil(), expires_ms: 0, state };
    store.claim(r#"["scope","step","k\"ey"]"#, &reader, 0).await.unwrap().unwrap().fingerprint
}

#[tokio::test]
async fn it_is_the_documented_digest() {
    // The SHA-256 of `{s1;a[ntfi-1;d4609434218613702656;]s1;bs2;é}`, computed by another program.
    let expected = "6d8d637e8de1059f7ba807345dce5c5432007cb384a9dad0da1903623d267a0f";
    assert_eq!(
        compute_fingerprint(&json!({"b": "é", "a": [null, true, false, -1, 1.5]})).await,
        expected
    );
}

#[tokio::test]
async fn the_order_of_fields_does_not_matter() {
    #[derive(Serialize)]
    struct Backwards {
        b: u8,
        a: u64,
    }

    let sorted = compute_fingerprint(&json!([{"a": 1, "b": 2}])).await;
    assert_eq!(compute_fingerprint(&[Backwards { b: 2, a: 1 }]).await, sorted);
    let map = || (0..50).map(|n| (n, n)).collect::<HashMap<_, _>>();
    assert_eq!(compute_fingerprint(&map()).await, compute_fingerprint(&map()).await);
}

#[tokio::test]
async fn payloads_that_look_alike_differ() {
    let payloads = json!([
        null, "n", "", [], {}, [[]], [null], 1, 1.0, "1", [1, 2], [2, 1], [12], [[1], 2], [[1, 2]],
        ["ab", "c"], ["a", "bc"], {"a": null}, {"a": {"b": 1}}, {"a": {}, "b": 1}, u64::MAX,
        u64::MAX - 1,
    ]);
    let mut seen = HashSet::new();
    for payload in payloads.as_array().unwrap() {
        assert!(seen.insert(compute_fingerprint(payload).await), "{payload}");
    }
}

//! Results and payloads that are hard to store.

use std::collections::{HashMap, HashSet};

use retry_core::Class;
use retry_core::idempotency::{Error, Idempotency, MAX_KEY_BYTES, MAX_RESULT_BYTES, Store};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{assert_error, new_calls, run_with_value};

async fn store_value<T: Serialize + DeserializeOwned>(
    calls: &Idempotency<impl Store>,
    key: &str,
    value: T,
) -> Result<T, Error<Class>> {
    calls.run(key, &(), || async { Ok(value) }).await
}

#[tokio::test]
async fn the_largest_result_is_replayed_under_the_longest_key() {
    let calls = new_calls().await;
    let key = "k".repeat(MAX_KEY_BYTES - r#"["test",""]"#.len());
    let largest = "x".repeat(393_216 - 2);
    store_value(&calls, &key, largest.clone()).await.unwrap();
    assert!(store_value(&calls, &key, String::new()).await.unwrap() == largest);
}

#[tokio::test]
async fn a_result_that_cannot_be_stored_is_an_error_and_never_runs_again() {
    let calls = new_calls().await;
    let large = store_value(&calls, "large", "x".repeat(MAX_RESULT_BYTES - 1)).await.map(drop);
    assert_error!(large, Error::ResultTooLarge { bytes: 393_217 }, Class::Permanent);
    let map = store_value(&calls, "map", HashMap::from([((1, 2), 3)])).await;
    assert_error!(map, Error::InvalidResult(_), Class::Permanent);
    assert_error!(
        store_value(&calls, "nan", f64::NAN).await,
        Error::InvalidResult(_),
        Class::Permanent
    );

    for key in ["large", "map", "nan"] {
        assert_error!(
            run_with_value(&calls, key, 1).await,
            Error::ResultNotStored,
            Class::Permanent
        );
    }
}

#[tokio::test]
async fn a_replay_is_exact() {
    let calls = new_calls().await;
    // By default serde_json reads some floats back with another last bit.
    let floats: Vec<_> = (1..500).map(|n| 1.0 / f64::from(n)).collect();
    let value = (floats, u128::MAX, "\"é\n".to_owned());
    store_value(&calls, "k", value.clone()).await.unwrap();
    assert_eq!(store_value(&calls, "k", Default::default()).await.ok(), Some(value));
}

#[tokio::test]
async fn a_result_of_another_type_is_an_error_and_does_not_run_again() {
    let calls = new_calls().await;
    store_value(&calls, "k", "text".to_owned()).await.unwrap();
    assert_error!(run_with_value(&calls, "k", 1).await, Error::InvalidResult(_), Class::Permanent);
}

#[tokio::test]
async fn an_invalid_result_is_not_quoted_in_the_error() {
    #[derive(Debug, Serialize, Deserialize)]
    enum Token {
        #[serde(rename(serialize = "secret"))]
        Renamed,
    }

    let calls = new_calls().await;
    store_value(&calls, "stored", "secret".to_owned()).await.unwrap();
    let replay_error = store_value(&calls, "stored", 1).await.unwrap_err();
    let first_run_error = store_value(&calls, "new", Token::Renamed).await.unwrap_err();
    for error in [replay_error, first_run_error] {
        let Error::InvalidResult(source) = error else { panic!("{error:?}") };
        assert_eq!(source.to_string(), "unexpected value at line 1 column 8");
    }
}

#[tokio::test]
async fn a_payload_that_is_not_json_is_refused_before_the_claim() {
    let calls = new_calls().await;
    let payload = HashMap::from([((1, 2), 3)]);
    let refused = calls.run("k", &payload, || async { Ok::<_, Class>(1) }).await;
    assert_error!(refused, Error::InvalidPayload(_), Class::Permanent);
    assert_eq!(run_with_value(&calls, "k", 2).await.unwrap(), 2);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Amount {
    Small(u32),
    Large(u64),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Receipt {
    #[serde(skip_deserializing)]
    fee: u32,
    note: Option<Value>,
}

/// Whether `value` is stored. If so it must replay as itself, and if not it must not run again.
async fn is_stored<T>(calls: &Idempotency<impl Store>, value: T) -> bool
where
    T: Clone + std::fmt::Debug + PartialEq + Serialize + DeserializeOwned,
{
    let key = retry_core::idempotency::Uuid::new_v4().to_string();
    let first = store_value(calls, &key, value.clone()).await;
    let replayed = calls.run::<T, Class, _>(&key, &(), || async { panic!("ran twice") }).await;
    match (first, replayed) {
        (Ok(_), Ok(replayed)) => {
            assert_eq!(replayed, value);
            true
        }
        (Err(Error::InvalidResult(_)), Err(Error::ResultNotStored)) => false,
        results => panic!("{results:?}"),
    }
}

#[tokio::test]
async fn a_result_is_stored_only_if_it_replays_as_itself() {
    let calls = &new_calls().await;
    assert!(!is_stored(calls, Some(())).await);
    assert!(!is_stored(calls, vec![None, Some(None::<u8>)]).await);
    assert!(!is_stored(calls, HashMap::from([(1, Some(f64::INFINITY))])).await);
    assert!(!is_stored(calls, Ok::<_, u8>((1, Amount::Large(1)))).await);
    assert!(!is_stored(calls, Receipt { fee: 1, note: None }).await);
    assert!(!is_stored(calls, Receipt { fee: 0, note: Some(Value::Null) }).await);

    assert!(is_stored(calls, ((), None::<()>, Some(Some(0)), -0.0, 0.1_f32)).await);
    assert!(is_stored(calls, [Amount::Small(1), Amount::Large(u64::MAX)]).await);
    assert!(is_stored(calls, Receipt { fee: 0, note: Some(json!({ "a": [null, -1] })) }).await);
    assert!(is_stored(calls, (0..50).collect::<HashSet<u8>>()).await);
    assert!(is_stored(calls, (0..50).map(|n| (n, n)).collect::<HashMap<u8, u8>>()).await);
}

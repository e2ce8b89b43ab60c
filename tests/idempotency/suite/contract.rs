//! The `Store` trait itself, to the millisecond.

use retry_core::idempotency::{Record, State, Store, Uuid};

use super::new_store;

const RUNNING: State = State::Running { lease_ends_ms: 100 };

fn build_record(token: u128, fingerprint: &str, state: State) -> Record {
    Record {
        fingerprint: fingerprint.into(),
        token: Uuid::from_u128(token),
        expires_ms: 200,
        state,
    }
}

fn list_states() -> [State; 4] {
    [RUNNING, State::Done { result: "\"é\"".into() }, State::DoneWithoutResult, State::InDoubt]
}

/// Reads the record at `key`, with a claim that nothing yields to.
async fn read_record(store: &impl Store, key: &str) -> Option<Record> {
    store.claim(key, &build_record(9, "reader", RUNNING), 0).await.unwrap()
}

#[tokio::test]
async fn a_record_yields_once_expired_or_lapsed_for_the_same_payload() {
    let store = new_store().await;
    for state in list_states() {
        for (now, fingerprint) in [(99, "a"), (100, "a"), (199, "a"), (199, "b"), (200, "b")] {
            let key = format!("{state:?} {now} {fingerprint}");
            let (held, claim) =
                (build_record(1, "a", state.clone()), build_record(2, fingerprint, RUNNING));
            let yields = now == 200 || (state == RUNNING && fingerprint == "a" && now >= 100);
            assert_eq!(held.yields_to(&claim, now), yields, "{key}");

            assert!(store.complete(&key, &held).await.unwrap());
            let found = store.claim(&key, &claim, now).await.unwrap();
            assert_eq!(found, (!yields).then(|| held.clone()), "{key}");
            assert_eq!(
                read_record(&store, &key).await,
                Some(if yields { claim } else { held }),
                "{key}"
            );
        }
    }
}

#[tokio::test]
async fn only_the_holder_of_the_token_completes_or_releases() {
    let store = new_store().await;
    let claim = build_record(1, "a", RUNNING);
    assert_eq!(store.claim("k", &claim, 0).await.unwrap(), None);

    assert!(!store.complete("k", &build_record(2, "a", State::InDoubt)).await.unwrap());
    store.release("k", Uuid::from_u128(2)).await.unwrap();
    assert_eq!(read_record(&store, "k").await, Some(claim));

    for _ in 0..2 {
        store.release("k", Uuid::from_u128(1)).await.unwrap();
    }
    assert_eq!(read_record(&store, "k").await, None);
}

#[tokio::test]
async fn only_a_record_in_doubt_is_released_without_its_token() {
    let store = new_store().await;
    assert!(!store.release_in_doubt("absent").await.unwrap());
    for state in list_states() {
        let (key, in_doubt) = (format!("{state:?}"), state == State::InDoubt);
        store.complete(&key, &build_record(1, "a", state)).await.unwrap();
        assert_eq!(store.release_in_doubt(&key).await.unwrap(), in_doubt);
        assert_eq!(read_record(&store, &key).await.is_none(), in_doubt);
    }
}

#[tokio::test]
async fn only_a_running_record_with_the_same_token_is_renewed() {
    let store = new_store().await;
    let renewal = |token| build_record(token, "a", State::Running { lease_ends_ms: 150 });
    assert!(!store.renew("absent", &renewal(1)).await.unwrap());
    for state in list_states() {
        let (key, stored) = (format!("{state:?}"), build_record(1, "a", state.clone()));
        store.complete(&key, &stored).await.unwrap();
        assert!(!store.renew(&key, &renewal(2)).await.unwrap());
        assert_eq!(store.renew(&key, &renewal(1)).await.unwrap(), state == RUNNING);
        let expected = if state == RUNNING { renewal(1) } else { stored };
        assert_eq!(read_record(&store, &key).await, Some(expected));
    }
}

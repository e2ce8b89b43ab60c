//! Outcomes and releases that have not reached the store.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use retry_core::Class::{self, Permanent, RateLimited, Uncertain};
use retry_core::idempotency::{Error, Idempotency, MemoryStore, Record, Store, StoreError, Uuid};
use retry_core::with_deadline;
use tokio::task::JoinSet;
use tokio::time::{advance, sleep};

const DAY: Duration = Duration::from_hours(24);

/// The class with which a request of this name for this key fails, if it does.
type Rule = fn(&str, &str) -> Option<Class>;

/// A slow store that lists its requests.
#[derive(Clone)]
struct ScriptedStore {
    store: MemoryStore,
    rule: Arc<Mutex<Rule>>,
    requests: Arc<Mutex<Vec<&'static str>>>,
    reply_count: Arc<AtomicUsize>,
}

impl ScriptedStore {
    fn new(rule: Rule) -> (Self, Idempotency<Self>) {
        let (store, rule) = (MemoryStore::new(1000), Arc::new(Mutex::new(rule)));
        let store = Self { store, rule, requests: Arc::default(), reply_count: Arc::default() };
        (store.clone(), Idempotency::new(store, "test"))
    }

    fn set_rule(&self, rule: Rule) {
        *self.rule.lock().unwrap() = rule;
    }

    fn count_requests(&self, name: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|&&request| request == name).count()
    }

    async fn apply_rule(&self, name: &'static str, key: &str) -> Result<(), StoreError> {
        self.requests.lock().unwrap().push(name);
        sleep(Duration::from_millis(5)).await;
        self.reply_count.fetch_add(1, Relaxed);
        let failure = self.rule.lock().unwrap()(name, key);
        failure.map_or(Ok(()), |class| Err(StoreError::new(class, "refused")))
    }
}

impl Store for ScriptedStore {
    async fn claim(&self, key: &str, new: &Record, now: u64) -> Result<Option<Record>, StoreError> {
        self.apply_rule("claim", key).await?;
        self.store.claim(key, new, now).await
    }

    async fn complete(&self, key: &str, record: &Record) -> Result<bool, StoreError> {
        self.apply_rule("complete", key).await?;
        self.store.complete(key, record).await
    }

    async fn release(&self, key: &str, token: Uuid) -> Result<(), StoreError> {
        self.apply_rule("release", key).await?;
        self.store.release(key, token).await
    }

    async fn release_in_doubt(&self, key: &str) -> Result<bool, StoreError> {
        self.store.release_in_doubt(key).await
    }
}

async fn run_with_result(
    calls: &Idempotency<impl Store>,
    key: &str,
    result: Result<u32, Class>,
) -> Result<u32, Error<Class>> {
    calls.run(key, &(), || async { result }).await
}

async fn run_fifty_concurrently(calls: &Idempotency<ScriptedStore>, prefix: &str) {
    let call = |n| {
        let (calls, key) = (calls.clone(), format!("{prefix}{n}"));
        async move { run_with_result(&calls, &key, Ok(n)).await }
    };
    (0..50).map(call).collect::<JoinSet<_>>().join_all().await;
}

fn denies_outcomes(name: &str, key: &str) -> Option<Class> {
    (name == "complete" && key.contains("denied")).then_some(Permanent)
}

#[tokio::test(start_paused = true)]
async fn a_denied_outcome_blocks_only_its_own_key_until_it_is_written() {
    for (first, replayed) in [(Ok(1), "Ok(1)"), (Err(Uncertain), "Err(InDoubt)")] {
        let (store, calls) = ScriptedStore::new(denies_outcomes);
        let _ = run_with_result(&calls, "denied", first).await;
        calls.flush().await.unwrap_err();
        advance(DAY).await;
        assert!(matches!(run_with_result(&calls, "denied", Ok(2)).await, Err(Error::Store(_))));
        assert_eq!(run_with_result(&calls, "other", Ok(3)).await.unwrap(), 3);

        store.set_rule(|_, _| None);
        assert_eq!(format!("{:?}", run_with_result(&calls, "denied", Ok(4)).await), replayed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_denied_outcome_is_forgotten_when_it_expires() {
    let calls = ScriptedStore::new(denies_outcomes).1.retention(DAY);
    run_with_result(&calls, "denied", Ok(1)).await.unwrap();
    advance(2 * DAY).await;
    calls.flush().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_denied_outcome_does_not_keep_others_from_the_store() {
    for by_flush in [true, false] {
        let (store, calls) =
            ScriptedStore::new(|name, _| (name == "complete").then_some(Permanent));
        for key in ["a", "denied", "b"] {
            run_with_result(&calls, key, Ok(1)).await.unwrap();
        }
        store.set_rule(denies_outcomes);
        if by_flush {
            calls.flush().await.unwrap_err();
        } else {
            for _ in 0..2 {
                run_with_result(&calls, "other", Ok(1)).await.unwrap();
            }
        }
        let elsewhere = Idempotency::new(store, "test");
        for key in ["a", "b"] {
            assert_eq!(run_with_result(&elsewhere, key, Ok(2)).await.unwrap(), 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn in_an_outage_a_flush_gives_up_after_one_outcome() {
    let (store, calls) = ScriptedStore::new(denies_outcomes);
    run_fifty_concurrently(&calls, "denied").await;
    store.set_rule(|_, _| Some(RateLimited));
    calls.flush().await.unwrap_err();
    assert_eq!(store.count_requests("complete"), 50 + 4);
}

#[tokio::test(start_paused = true)]
async fn denied_outcomes_cost_a_call_one_request() {
    let (store, calls) = ScriptedStore::new(denies_outcomes);
    run_fifty_concurrently(&calls, "denied").await;
    run_with_result(&calls, "other", Ok(1)).await.unwrap();
    assert_eq!(store.count_requests("complete"), 50 + 1 + 1);
}

#[tokio::test(start_paused = true)]
async fn a_denied_release_is_kept_so_that_its_key_does_not_end_in_doubt() {
    let (store, calls) = ScriptedStore::new(|name, _| (name == "release").then_some(Permanent));
    run_with_result(&calls, "k", Err(Class::Transient)).await.unwrap_err();
    calls.flush().await.unwrap_err();
    advance(Duration::from_mins(16)).await;
    store.set_rule(|_, _| None);
    assert_eq!(run_with_result(&calls, "k", Ok(1)).await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn only_a_claim_that_may_have_arrived_is_released_and_only_once() {
    let refused: Rule = |_, _| Some(RateLimited);
    for (rule, releases) in [(refused, 0), (|_, _| Some(Uncertain), 50)] {
        let (store, calls) = ScriptedStore::new(rule);
        run_fifty_concurrently(&calls, "first").await;
        store.set_rule(|_, _| None);
        run_fifty_concurrently(&calls, "second").await;
        assert_eq!(
            (store.count_requests("release"), store.count_requests("complete")),
            (releases, 50)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_is_refused_after_a_lost_reply_is_released() {
    let (store, calls) = ScriptedStore::new(|_, _| Some(Uncertain));
    let (claim, ()) = tokio::join!(run_with_result(&calls, "k", Ok(1)), async {
        sleep(Duration::from_millis(6)).await;
        store.set_rule(|name, _| (name == "claim").then_some(RateLimited));
    });
    claim.unwrap_err();
    calls.flush().await.unwrap();
    assert_eq!((store.count_requests("claim"), store.count_requests("release")), (4, 1));
}

#[tokio::test(start_paused = true)]
async fn by_default_a_record_outlives_a_message_in_a_queue_and_its_dead_letter_queue() {
    let calls = crate::build_idempotency();
    run_with_result(&calls, "done", Ok(1)).await.unwrap();
    run_with_result(&calls, "doubtful", Err(Uncertain)).await.unwrap_err();
    advance(2 * 14 * DAY).await;
    assert_eq!(run_with_result(&calls, "done", Ok(2)).await.unwrap(), 1);
    assert!(matches!(run_with_result(&calls, "doubtful", Ok(2)).await, Err(Error::InDoubt)));
}

#[tokio::test(start_paused = true)]
async fn an_outage_costs_one_request_per_call_and_recovery_is_immediate() {
    for (class, call_count) in [(Uncertain, 1000), (Uncertain, 4000), (RateLimited, 1000)] {
        let uncertain: Rule = |_, _| Some(Uncertain);
        let (store, calls) = ScriptedStore::new(if class == Uncertain {
            uncertain
        } else {
            |_, _| Some(RateLimited)
        });
        for index in 0..call_count {
            let calls = calls.clone();
            tokio::spawn(async move { run_with_result(&calls, &index.to_string(), Ok(1)).await });
            sleep(Duration::from_millis(5)).await;
        }
        sleep(Duration::from_secs(1)).await;
        let request_count = std::mem::take(&mut *store.requests.lock().unwrap()).len();
        assert!(request_count < call_count + 400, "{request_count} for {call_count} calls");

        store.set_rule(|_, _| None);
        run_with_result(&calls, "after", Ok(1)).await.unwrap();
        assert!(store.count_requests("release") <= 4);
        calls.flush().await.unwrap();
        assert!(store.count_requests("release") < 100, "the backlog grew during the outage");
    }
}

#[tokio::test(start_paused = true)]
async fn a_renewal_in_flight_ends_before_the_outcome_is_written() {
    // The renewal starts at 500 ms, and takes 5 ms.
    for run_time_ms in 490..510 {
        let (store, calls) = ScriptedStore::new(|_, _| None);
        let calls = calls.lease(Duration::from_secs(1));
        let operation = || async {
            sleep(Duration::from_millis(run_time_ms)).await;
            Ok::<_, Class>(1)
        };
        calls.run("k", &(), operation).await.unwrap();
        assert_eq!(run_with_result(&calls, "k", Ok(2)).await.unwrap(), 1);
        assert_eq!(store.reply_count.load(Relaxed), store.requests.lock().unwrap().len());
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_renewal_is_repeated_before_the_lease_ends() {
    let (store, calls) = ScriptedStore::new(|name, _| (name == "complete").then_some(Uncertain));
    let operation = || async {
        sleep(Duration::from_mins(10)).await;
        store.set_rule(|_, _| None);
        sleep(Duration::from_mins(10)).await;
        Ok::<_, Class>(matches!(
            run_with_result(&calls, "k", Ok(2)).await,
            Err(Error::InProgress { .. })
        ))
    };
    assert!(calls.run("k", &(), operation).await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_lease_is_renewed_after_the_deadline_has_passed() {
    let calls = ScriptedStore::new(|_, _| None).1;
    let operation = || async {
        sleep(Duration::from_mins(1)).await;
        Ok::<_, Class>(matches!(
            run_with_result(&calls, "k", Ok(2)).await,
            Err(Error::InProgress { .. })
        ))
    };
    assert!(with_deadline(Duration::from_secs(1), calls.run("k", &(), operation)).await.unwrap());
}

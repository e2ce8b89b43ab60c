//! Optimistic locking.

use std::convert::Infallible;
use std::pin::Pin;

use aws_sdk_dynamodb::types::AttributeValue;
use retry_aws::dynamodb::{Item, UpdateError, VersionedTable};
use retry_core::idempotency::{Idempotency, MemoryStore};
use retry_core::{Class, Transient, policy, retry_block};
use serde_json::json;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::proxy::Fault::{self, Pass, Throttle};
use crate::{Fixture, get_number, make_item, make_string_attribute, parse_stored_item};

/// Adds to the item's `total`, and returns the new one.
async fn add_amount(table: &VersionedTable, amount: u64) -> Result<u64, UpdateError> {
    let change = |found: Option<Item>| {
        let total = found.map_or(0, |found| get_number(&found, "total")) + amount;
        Ok::<_, Infallible>(make_item(&json!({ "total": total })))
    };
    Ok(get_number(&table.update([("id", make_string_attribute("k"))], change).await?, "total"))
}

impl Fixture {
    fn create_versioned_table(&self) -> VersionedTable {
        VersionedTable::new(&self.client, &self.table).policy(policy!(max = 3, base_ms = 1))
    }

    /// Other writers, who each add 1.
    fn run_other_writers(&self, writes: u64) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        let table = VersionedTable::new(&self.other, &self.table);
        Box::pin(async move {
            for _ in 0..writes {
                add_amount(&table, 1).await.unwrap();
            }
        })
    }

    async fn get_total(&self) -> u64 {
        get_number(&self.get("k").await, "total")
    }
}

/// Starts `writers` together under the default policy, and returns the attempts per writer and
/// how many gave up.
async fn run_concurrent_writers(writers: u32) -> (f64, u64) {
    let fixture = Fixture::new().await;
    let table = VersionedTable::new(&fixture.client, &fixture.table);
    let mut tasks = JoinSet::new();
    for _ in 0..writers {
        let table = table.clone();
        tasks.spawn(async move { add_amount(&table, 1).await.ok() });
    }
    let mut totals: Vec<_> = tasks.join_all().await.into_iter().flatten().collect();
    totals.sort_unstable();
    let total = fixture.get_total().await;
    assert_eq!(totals, (1..=total).collect::<Vec<_>>());
    let puts = fixture.proxy.get_requests().iter().filter(|name| *name == "PutItem").count();
    (f64::from(u32::try_from(puts).unwrap()) / f64::from(writers), u64::from(writers) - total)
}

#[tokio::test]
async fn twenty_concurrent_writers_lose_no_update() {
    let (attempts, gave_up) = run_concurrent_writers(20).await;
    assert_eq!(gave_up, 0);
    assert!(attempts > 1.0, "the writers had no conflict");
}

#[tokio::test]
#[ignore = "a measurement for docs/benchmarks.md"]
async fn attempts_per_write() {
    for writers in [2, 20, 100] {
        for _ in 0..3 {
            let (attempts, gave_up) = run_concurrent_writers(writers).await;
            println!("{writers} writers: {attempts:.1} attempts per write, {gave_up} gave up");
        }
    }
}

#[tokio::test]
async fn a_change_sees_only_the_users_attributes_and_cannot_move_the_item() {
    let fixture = Fixture::new().await;
    let table = fixture.create_versioned_table();
    add_amount(&table, 5).await.unwrap();
    assert_eq!(fixture.proxy.get_requests(), ["GetItem", "PutItem"]);
    let updated = table.update([("id", make_string_attribute("k"))], |found| {
        assert_eq!(found, Some(make_item(&json!({"id": "k", "total": 5}))));
        Ok::<_, Infallible>(make_item(&json!({"id": "elsewhere", "total": 6})))
    });
    assert_eq!(updated.await.unwrap(), make_item(&json!({"id": "k", "total": 6})));
    assert_eq!(get_number(&fixture.get("k").await, "_version"), 2);
}

#[tokio::test]
async fn an_unanswered_write_is_applied_once_whoever_writes_next() {
    for start in ["absent", "unversioned", "versioned"] {
        for (applied, others) in [(true, 0), (true, 3), (false, 0), (false, 3)] {
            let fixture = Fixture::new().await;
            match start {
                "unversioned" => fixture.put(make_item(&json!({"id": "k", "total": 0}))).await,
                "versioned" => {
                    assert_eq!(add_amount(&fixture.create_versioned_table(), 0).await.unwrap(), 0);
                }
                _ => {}
            }
            fixture.proxy.set_faults([
                Pass,
                Fault::Lost { applied, concurrent_task: fixture.run_other_writers(others) },
            ]);
            let seen = add_amount(&fixture.create_versioned_table(), 100).await.unwrap();
            let expected = (if applied { 100 } else { 100 + others }, 100 + others);
            assert_eq!((seen, fixture.get_total().await), expected, "{start} {applied} {others}");
        }
    }
}

#[tokio::test]
async fn a_write_that_is_applied_and_answered_with_a_server_error_is_applied_once() {
    let fixture = Fixture::new().await;
    for (status, expected_total) in [500, 502, 503, 504].into_iter().zip(1..) {
        fixture.proxy.set_faults([Pass, Fault::FailAfterApplying(status)]);
        assert_eq!(
            add_amount(&fixture.create_versioned_table(), 1).await.unwrap(),
            expected_total,
            "{status}"
        );
        assert_eq!(fixture.get_total().await, expected_total, "{status}");
    }
}

#[tokio::test]
async fn an_item_of_release_0_1_is_read_whole_and_continued() {
    let fixture = Fixture::new().await;
    let released = parse_stored_item(include_str!("fixtures/versioned_item.json"));
    fixture.put(released.clone()).await;
    let table = fixture.create_versioned_table();
    let updated = table
        .update([("id", make_string_attribute("sku#1"))], |found| found.ok_or("no item"))
        .await;
    assert_eq!(updated.unwrap(), make_item(&json!({"id": "sku#1", "stock_count": 8})));

    let stored = fixture.get("sku#1").await;
    let get_write_ids = |item: &Item| item["_writes"].as_b().unwrap().clone().into_inner();
    assert_eq!(get_number(&stored, "_version"), 4);
    assert_eq!(get_write_ids(&stored)[..24], get_write_ids(&released));
}

#[tokio::test]
async fn an_unanswered_write_is_recognised_through_63_later_ones_and_in_doubt_after_64() {
    let fixture = Fixture::new().await;
    let lose = |others| {
        [Pass, Fault::Lost { applied: true, concurrent_task: fixture.run_other_writers(others) }]
    };
    fixture.proxy.set_faults(lose(63));
    assert_eq!(add_amount(&fixture.create_versioned_table(), 1000).await.unwrap(), 1000);

    fixture.proxy.set_faults(lose(64));
    let error = add_amount(&fixture.create_versioned_table(), 1000).await.unwrap_err();
    assert!(matches!(error, UpdateError::InDoubt(None)), "{error:?}");
    assert_eq!((error.classify(), fixture.get_total().await), (Class::Uncertain, 2127));
}

#[tokio::test]
async fn a_conflict_with_more_writes_than_are_remembered_is_still_a_conflict() {
    let fixture = Fixture::new().await;
    fixture.proxy.set_faults([Pass, Fault::Delayed(fixture.run_other_writers(65))]);
    assert_eq!(add_amount(&fixture.create_versioned_table(), 100).await.unwrap(), 165);
}

#[tokio::test]
async fn throttling_does_not_resolve_an_unanswered_write() {
    let fixture = Fixture::new().await;
    fixture.proxy.set_faults([Pass, Fault::lost(true), Throttle]);
    assert_eq!(add_amount(&fixture.create_versioned_table(), 1).await.unwrap(), 1);
    assert_eq!(fixture.proxy.get_requests(), ["GetItem", "PutItem", "PutItem", "PutItem"]);

    fixture.proxy.set_faults([Pass, Fault::lost(true), Throttle, Throttle]);
    let error = add_amount(&fixture.create_versioned_table(), 1).await.unwrap_err();
    assert!(matches!(error, UpdateError::InDoubt(Some(_))), "{error:?}");
    assert_eq!(fixture.get_total().await, 2);
}

#[tokio::test]
async fn failures_with_no_effect_say_so() {
    let fixture = Fixture::new().await;
    let conflict = || [Pass, Fault::Delayed(fixture.run_other_writers(1))];
    for (script, class, requests) in [
        (Vec::from([false; 3].map(Fault::lost)), Class::Transient, 3),
        (vec![Pass, Throttle, Pass, Throttle, Pass, Throttle], Class::RateLimited, 6),
        ((0..3).flat_map(|_| conflict()).collect(), Class::Transient, 6),
    ] {
        fixture.proxy.set_faults(script);
        let error = add_amount(&fixture.create_versioned_table(), 100).await.unwrap_err();
        assert_eq!((error.classify(), fixture.proxy.get_requests().len()), (class, requests));
    }
    assert_eq!(fixture.get_total().await, 3);
}

#[tokio::test]
async fn a_rejected_change_writes_nothing() {
    let fixture = Fixture::new().await;
    let result = fixture
        .create_versioned_table()
        .update([("id", make_string_attribute("k"))], |_| Err("sold out"))
        .await;
    assert!(matches!(result, Err(UpdateError::Rejected("sold out"))));
    assert_eq!(fixture.proxy.get_requests(), ["GetItem"]);
}

#[tokio::test]
async fn an_enclosing_retry_does_not_repeat_an_update() {
    let fixture = Fixture::new().await;
    let _ = retry_block!(base_ms = 1, async {
        add_amount(&fixture.create_versioned_table(), 1).await.unwrap();
        Err::<(), _>(Class::Transient)
    })
    .await;
    assert_eq!(fixture.get_total().await, 1);
}

#[tokio::test]
async fn an_update_that_is_dropped_during_its_write_is_an_effect() {
    for (is_dropped_in_write, expected_attempt_count) in [(true, 1), (false, 3)] {
        let fixture = Fixture::new().await;
        let (table, mut attempt_count) = (fixture.create_versioned_table(), 0);
        let call = retry_block!(base_ms = 1, async {
            attempt_count += 1;
            let (sender, receiver) = oneshot::channel();
            let concurrent_task = Box::pin(async move {
                sender.send(()).unwrap();
                std::future::pending::<()>().await;
            });
            let passed_requests = is_dropped_in_write.then_some(Pass).into_iter();
            fixture.proxy.set_faults(
                passed_requests.chain([Fault::Lost { applied: true, concurrent_task }]),
            );
            tokio::select! {
                result = add_amount(&table, 1) => panic!("the update ended with {result:?}"),
                _ = receiver => Err::<(), _>(Class::Transient),
            }
        });
        call.await.unwrap_err();
        assert_eq!(attempt_count, expected_attempt_count);
    }
}

#[tokio::test]
async fn an_idempotency_key_is_released_only_if_the_update_had_no_effect() {
    for (is_applied, script) in [
        (true, vec![Pass, Fault::lost(true), Throttle, Throttle]),
        (false, vec![Pass, Throttle, Pass, Throttle, Pass, Throttle]),
    ] {
        let fixture = Fixture::new().await;
        let (table, idempotency) =
            (fixture.create_versioned_table(), Idempotency::new(MemoryStore::new(9), "add"));
        fixture.proxy.set_faults(script);
        idempotency.run("key", &1, || add_amount(&table, 1)).await.unwrap_err();
        let second_result = idempotency.run("key", &1, || add_amount(&table, 1)).await;
        assert_eq!((second_result.is_err(), fixture.get_total().await), (is_applied, 1));
    }
}

#[tokio::test]
async fn an_item_that_was_deleted_and_made_again_is_a_conflict() {
    let fixture = Fixture::new().await;
    add_amount(&fixture.create_versioned_table(), 50).await.unwrap();
    let delete = fixture
        .other
        .delete_item()
        .table_name(&fixture.table)
        .key("id", make_string_attribute("k"));
    let make_again = fixture.run_other_writers(1);
    let concurrent_task = Box::pin(async move {
        delete.send().await.unwrap();
        make_again.await;
    });
    fixture.proxy.set_faults([Pass, Fault::Delayed(concurrent_task)]);
    assert_eq!(add_amount(&fixture.create_versioned_table(), 100).await.unwrap(), 101);
}

#[tokio::test]
async fn a_literal_history_is_continued_and_a_foreign_one_refused() {
    let fixture = Fixture::new().await;
    let mut stored = make_item(&json!({"id": "k", "total": 1, "_version": 7}));
    fixture.put(stored.clone()).await;
    assert!(matches!(
        add_amount(&fixture.create_versioned_table(), 1).await,
        Err(UpdateError::InvalidItem)
    ));

    stored.insert("_writes".into(), AttributeValue::B(b"12345678".to_vec().into()));
    fixture.put(stored).await;
    assert_eq!(add_amount(&fixture.create_versioned_table(), 1).await.unwrap(), 2);
    let stored = fixture.get("k").await;
    let writes = stored["_writes"].as_b().unwrap().as_ref();
    assert_eq!(
        (get_number(&stored, "_version"), &writes[..8], writes.len()),
        (8, &b"12345678"[..], 16)
    );
}

//! Batch writes and reads.

use std::error::Error;
use std::ops::Range;

use aws_sdk_dynamodb::types::{DeleteRequest, PutRequest, WriteRequest};
use retry_aws::dynamodb::{BatchTable, Item};
use retry_core::{Class, Transient, policy};
use serde_json::json;

use crate::proxy::Fault::{self, Partial, Pass, Throttle};
use crate::{Fixture, make_item};

fn build_keys(indexes: Range<u32>) -> Vec<Item> {
    indexes.map(|index| make_item(&json!({ "id": format!("order-{index:03}") }))).collect()
}

fn build_put(item: Item) -> WriteRequest {
    let put = PutRequest::builder().set_item(Some(item)).build().unwrap();
    WriteRequest::builder().put_request(put).build()
}

fn build_puts(indexes: Range<u32>) -> Vec<WriteRequest> {
    build_keys(indexes).into_iter().map(build_put).collect()
}

fn sort_items(mut items: Vec<Item>) -> Vec<Item> {
    items.sort_by_key(|item| item["id"].as_s().unwrap().clone());
    items
}

impl Fixture {
    fn create_batch_table(&self) -> BatchTable {
        BatchTable::new(&self.client, &self.table).policy(policy!(max = 3, base_ms = 1))
    }

    async fn scan_items(&self) -> Vec<Item> {
        sort_items(self.other.scan().table_name(&self.table).send().await.unwrap().items.unwrap())
    }

    /// The number of entries in each request since this was last called.
    fn take_batch_sizes(&self) -> Vec<usize> {
        let bodies = self.proxy.take_bodies();
        let entries = bodies.iter().map(|body| &body["RequestItems"][&self.table]);
        entries
            .map(|entries| entries.get("Keys").unwrap_or(entries).as_array().unwrap().len())
            .collect()
    }
}

#[tokio::test]
async fn only_unprocessed_writes_are_resent() {
    for (script, expected_sizes) in [
        (vec![Partial(15)], vec![25, 10]),
        (vec![Partial(24), Throttle], vec![25, 1, 1]),
        (vec![Partial(1), Fault::lost(true)], vec![25, 24, 24]),
        // More partial responses than the policy has attempts.
        ((0..7).map(|_| Partial(3)).collect(), vec![25, 22, 19, 16, 13, 10, 7, 4]),
    ] {
        let fixture = Fixture::new().await;
        fixture.proxy.set_faults(script);
        fixture.create_batch_table().write_items(build_puts(0..25)).await.unwrap();
        assert_eq!(fixture.take_batch_sizes(), expected_sizes);
        assert_eq!(fixture.scan_items().await, build_keys(0..25));
    }
}

#[tokio::test]
async fn requests_are_split_at_25_writes_and_100_keys() {
    let fixture = Fixture::new().await;
    let table = fixture.create_batch_table();
    table.write_items([]).await.unwrap();
    assert_eq!(table.get_items([]).await.unwrap(), []);

    let deletes = build_keys(0..1).into_iter().map(|key| {
        let delete = DeleteRequest::builder().set_key(Some(key)).build().unwrap();
        WriteRequest::builder().delete_request(delete).build()
    });
    table.write_items(build_puts(0..125).into_iter().chain(deletes)).await.unwrap();
    assert_eq!(fixture.take_batch_sizes(), [25, 25, 25, 25, 25, 1]);

    let keys_with_duplicates = [build_keys(0..50), build_keys(0..201)].concat();
    let items = table.get_items(keys_with_duplicates).await.unwrap();
    assert_eq!(sort_items(items), build_keys(1..125));
    assert_eq!(fixture.take_batch_sizes(), [100, 100, 1]);
}

#[tokio::test]
async fn a_failed_write_returns_every_request_that_was_not_applied() {
    for (script, applied_count, may_have_applied) in [
        (vec![Throttle, Throttle, Throttle], 0, false),
        (vec![Partial(15), Throttle, Throttle], 15, true),
        (vec![Pass, Partial(5), Throttle, Throttle], 30, true),
    ] {
        let fixture = Fixture::new().await;
        fixture.proxy.set_faults(script);
        let error = fixture.create_batch_table().write_items(build_puts(0..60)).await.unwrap_err();
        assert_eq!(error.remaining, build_puts(applied_count..60));
        assert_eq!(
            (error.classify(), error.may_have_applied()),
            (Class::RateLimited, may_have_applied)
        );
        assert!(error.is_safe_to_repeat());
        assert_eq!(fixture.scan_items().await, build_keys(0..applied_count));
        assert!(!format!("{error} {error:?}").contains("order-"), "keys are payload: {error:?}");

        fixture.create_batch_table().write_items(error.remaining).await.unwrap();
        assert_eq!(fixture.scan_items().await, build_keys(0..60));
    }
}

#[tokio::test]
async fn a_deadline_ends_a_write_with_its_unprocessed_requests() {
    let fixture = Fixture::new().await;
    fixture.proxy.set_faults([Partial(15)]);
    let table = fixture.create_batch_table();
    let write =
        retry_core::with_deadline(std::time::Duration::ZERO, table.write_items(build_puts(0..25)));
    let error = write.await.unwrap_err();
    assert_eq!((error.classify(), error.source().is_none()), (Class::RateLimited, true));
    assert_eq!(error.remaining, build_puts(15..25));
}

#[tokio::test]
async fn a_permanent_error_is_not_retried_and_is_the_source() {
    let fixture = Fixture::new().await;
    let table = BatchTable::new(&fixture.client, "no-such-table");
    let error = table.write_items(build_puts(0..30)).await.unwrap_err();
    assert_eq!((error.classify(), error.remaining.len()), (Class::Permanent, 30));
    assert!(error.source().unwrap().to_string().contains("ResourceNotFound"), "{error:?}");
    assert_eq!(fixture.proxy.get_requests(), ["BatchWriteItem"]);
}

#[tokio::test]
async fn a_read_resends_only_unprocessed_keys_and_a_failed_one_keeps_its_items() {
    let fixture = Fixture::new().await;
    let table = fixture.create_batch_table().consistent_read();
    table.write_items(build_puts(0..10)).await.unwrap();
    fixture.proxy.take_bodies();

    fixture.proxy.set_faults([Partial(4), Fault::lost(true)]);
    assert_eq!(sort_items(table.get_items(build_keys(0..10)).await.unwrap()), build_keys(0..10));
    assert_eq!(fixture.take_batch_sizes(), [10, 6, 6]);

    fixture.proxy.set_faults([Partial(4), Fault::lost(true), Fault::lost(true)]);
    let error = table.get_items(build_keys(0..10)).await.unwrap_err();
    assert_eq!((error.classify(), error.may_have_applied()), (Class::Transient, false));
    assert_eq!((sort_items(error.items), error.remaining), (build_keys(0..4), build_keys(4..10)));
    for body in fixture.proxy.take_bodies() {
        assert_eq!(body["RequestItems"][&fixture.table]["ConsistentRead"], true);
    }
}

//! The shared breaker.

use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime};

use aws_sdk_dynamodb::Client;
use retry_aws::dynamodb::SharedBreaker;
use retry_core::{Breaker, BreakerState, retry_block, with_deadline};
use serde_json::json;
use tokio::net::TcpSocket;
use tokio::time::Instant;

use crate::proxy::Fault;
use crate::{Fixture, advance_clock, get_number, make_item, parse_stored_item, support};

const ID: &str = "breaker#payments";
const HOUR: Duration = Duration::from_hours(1);

/// One instance. Its timeout is long, so that a busy machine cannot fail a test.
fn create_instance(client: &Client, table: &str) -> SharedBreaker {
    let breaker = Breaker::builder().min_calls(1).open_ms(3_600_000).build().unwrap();
    SharedBreaker::new(client, table, "payments", breaker).timeout(HOUR)
}

/// Makes a call, and says whether it reached the dependency.
async fn run_call(shared: &SharedBreaker, is_healthy: bool) -> bool {
    let mut has_run = false;
    let call = retry_block!(max = 1, breaker = shared.breaker(), async {
        has_run = true;
        if is_healthy { Ok(()) } else { Err(io::Error::from(ErrorKind::ConnectionRefused)) }
    });
    assert_eq!(shared.run(call).await.is_ok(), is_healthy && has_run);
    has_run
}

#[tokio::test]
async fn an_opening_reaches_other_instances_for_one_request_each() {
    let fixture = Fixture::new().await;
    let [first, warm, cold] = [(); 3].map(|()| create_instance(&fixture.client, &fixture.table));
    assert!(run_call(&warm, true).await && run_call(&first, false).await);
    assert_eq!(fixture.proxy.get_requests(), ["GetItem", "GetItem", "PutItem"]);

    advance_clock(Duration::from_secs(2)).await;
    for shared in [warm, cold] {
        assert!(!run_call(&shared, true).await);
        assert!(shared.breaker().open_left().unwrap() > HOUR / 2);
        assert_eq!(fixture.proxy.get_requests(), ["GetItem"], "an opening must not be sent back");
    }
    let unrelated = SharedBreaker::new(&fixture.client, &fixture.table, "mail", Breaker::new());
    assert!(run_call(&unrelated.timeout(HOUR), true).await);
}

#[tokio::test]
async fn healthy_calls_share_one_read_for_each_refresh() {
    let fixture = Fixture::new().await;
    let shared = create_instance(&fixture.client, &fixture.table).refresh(HOUR);
    for _ in 0..2 {
        for _ in 0..500 {
            assert_eq!(
                tokio::join!(run_call(&shared, true), run_call(&shared, true)),
                (true, true)
            );
        }
        assert_eq!(fixture.proxy.get_requests(), ["GetItem"]);
        advance_clock(HOUR).await;
    }
}

#[tokio::test]
async fn a_shorter_opening_is_replaced_by_a_longer_one() {
    let fixture = Fixture::new().await;
    let [long, short] = [(); 2].map(|()| create_instance(&fixture.client, &fixture.table));
    long.breaker().open_for(10 * HOUR);
    long.sync().await.unwrap();
    let stored = fixture.get(ID).await;
    let until = get_number(&stored, "open_until_ms");
    let ttl = until.div_ceil(1000);
    let duration_ms = get_number(&stored, "duration_ms");
    assert!((9 * 3_600_000..=10 * 3_600_000).contains(&duration_ms), "{duration_ms}");
    let expected = json!({
        "id": ID, "format_version": 1, "open_until_ms": until, "duration_ms": duration_ms, "ttl": ttl,
    });
    assert_eq!(stored, make_item(&expected));

    short.breaker().open_for(HOUR);
    short.sync().await.unwrap();
    assert_eq!(fixture.get(ID).await, stored);
    assert!(short.breaker().open_left().unwrap() > 9 * HOUR);
}

#[tokio::test]
async fn version_1_items_are_read() {
    let fixture = Fixture::new().await;
    for (until, state) in [(1_u64, BreakerState::Closed), (4_102_444_800_000, BreakerState::Open)] {
        fixture
            .put(make_item(&json!({"id": ID, "format_version": 1, "open_until_ms": until})))
            .await;
        let shared = create_instance(&fixture.client, &fixture.table);
        shared.sync().await.unwrap();
        assert_eq!(shared.breaker().state(), state);
    }
}

#[tokio::test]
async fn an_item_of_release_0_1_is_read_and_overwritten_by_a_later_opening() {
    let fixture = Fixture::new().await;
    let released = parse_stored_item(include_str!("fixtures/breaker_item.json"));
    fixture.put(released.clone()).await;
    let shared = create_instance(&fixture.client, &fixture.table);
    shared.sync().await.unwrap();
    let until_ms = get_number(&released, "open_until_ms");
    assert_eq!(shared.breaker().open_left().is_some(), get_unix_time_ms() < until_ms);

    shared.breaker().open_for(Duration::from_millis(until_ms));
    shared.sync().await.unwrap();
    assert!(get_number(&fixture.get(ID).await, "open_until_ms") > until_ms);
}

fn get_unix_time_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis().try_into().unwrap()
}

/// Stores an opening of one hour from an instance whose clock is `skew_ms` ahead.
async fn store_skewed_opening(fixture: &Fixture, skew_ms: u64, has_duration: bool) {
    let until_ms = get_unix_time_ms().saturating_add(skew_ms).saturating_add(3_600_000);
    let mut stored = json!({"id": ID, "format_version": 1, "open_until_ms": until_ms});
    if has_duration {
        stored["duration_ms"] = json!(3_600_000);
    }
    fixture.put(make_item(&stored)).await;
}

#[tokio::test]
async fn an_opening_from_a_clock_that_is_ahead_is_limited_and_rewritten() {
    let fixture = Fixture::new().await;
    for (skew_ms, has_duration) in
        [(600_000, true), (3_600_000, true), (3_600_000, false), (u64::MAX, false)]
    {
        store_skewed_opening(&fixture, skew_ms, has_duration).await;
        let shared = create_instance(&fixture.client, &fixture.table);
        assert!(!run_call(&shared, true).await);
        assert!((HOUR / 2..=HOUR).contains(&shared.breaker().open_left().unwrap()));

        // Otherwise every new instance would open its breaker until the skew had passed.
        assert_eq!(fixture.proxy.get_requests(), ["GetItem", "PutItem"]);
        let until_ms = get_number(&fixture.get(ID).await, "open_until_ms");
        assert!(until_ms <= get_unix_time_ms() + 3_600_000, "{skew_ms}");
    }
}

#[tokio::test]
async fn an_opening_from_a_clock_that_is_ahead_is_applied_once_if_it_cannot_be_rewritten() {
    let fixture = Fixture::new().await;
    store_skewed_opening(&fixture, 36_000_000, true).await;
    let shared = create_instance(&fixture.client, &fixture.table);
    fixture.proxy.set_faults([Fault::Pass, Fault::Throttle, Fault::Pass, Fault::Throttle]);
    assert!(!run_call(&shared, true).await);
    advance_clock(HOUR).await;
    assert!(run_call(&shared, true).await);
    assert_eq!(fixture.proxy.get_requests(), ["GetItem", "PutItem", "GetItem", "PutItem"]);
}

#[tokio::test]
async fn a_newer_item_is_a_clear_error_and_is_not_overwritten() {
    let fixture = Fixture::new().await;
    let newer = make_item(&json!({"id": ID, "format_version": 2, "open_until_ms": 1}));
    fixture.put(newer.clone()).await;
    let shared = create_instance(&fixture.client, &fixture.table);
    shared.breaker().open_for(HOUR);
    let error = shared.sync().await.unwrap_err();
    assert!(error.to_string().contains("format version 2"), "{error}");
    assert_eq!(fixture.get(ID).await, newer);
}

#[tokio::test]
async fn with_the_table_unreachable_the_local_breaker_keeps_working() {
    // Bound and not listening, so connections are refused and nobody else can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let endpoint = format!("http://{}", socket.local_addr().unwrap());
    let shared = create_instance(&Client::new(&support::retrying_config(&endpoint)), "table");
    assert!(run_call(&shared, true).await && run_call(&shared, false).await);
    assert!(!run_call(&shared, true).await);
}

#[tokio::test]
async fn a_hanging_table_delays_one_call_in_30_seconds_by_the_timeout() {
    let fixture = Fixture::new().await;
    fixture.proxy.set_faults([Fault::Hang, Fault::Hang]);
    let shared = SharedBreaker::new(&fixture.client, &fixture.table, "payments", Breaker::new());
    tokio::time::pause();
    for (after_s, deadline_ms, delay_ms) in
        [(0, None, 300), (29, None, 0), (2, Some(0), 0), (0, Some(400), 100)]
    {
        tokio::time::advance(Duration::from_secs(after_s)).await;
        let start = Instant::now();
        assert!(
            with_deadline(deadline_ms.map(Duration::from_millis), run_call(&shared, true)).await
        );
        // Tokio rounds a timer up to the next millisecond.
        assert!(start.elapsed().as_millis().abs_diff(delay_ms) <= 1, "{:?}", start.elapsed());
    }
}

#[tokio::test]
async fn an_opening_that_missed_the_table_is_sent_later() {
    let fixture = Fixture::new().await;
    let shared = create_instance(&fixture.client, &fixture.table);
    fixture.proxy.set_faults([Fault::Pass, Fault::Throttle]);
    assert!(run_call(&shared, false).await && !run_call(&shared, true).await);
    assert_eq!(fixture.proxy.get_requests(), ["GetItem", "PutItem"]);
    advance_clock(Duration::from_secs(30)).await;
    shared.sync().await.unwrap();
    assert!(!run_call(&create_instance(&fixture.client, &fixture.table), true).await);
}

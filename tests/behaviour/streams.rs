//! `stream::resume`.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream::{self, FusedStream, StreamExt, TryStreamExt};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use retry_core::stream::resume;
use retry_core::testing::Harness;
use retry_core::{Outcome, Policy, StopReason, policy, retry_block, with_deadline};
use tokio::time::{Instant, sleep};

use self::Connection::{Complete, FailsAfter, Rejected};
use crate::support::{Busy, Fault, Invalid, Lost, SlowDown};

const POLICY: Policy = policy!(max = 3, base_ms = 100, jitter = none);

#[derive(Clone, Copy, Debug)]
enum Connection {
    Rejected(Fault),
    /// Yields this many rows, and then fails.
    FailsAfter(usize, Fault),
    Complete,
}

/// Serves the rows `0..row_count` on scripted connections, repeating the last connection.
struct Table {
    row_count: usize,
    connections: Vec<Connection>,
    opened_offsets: Mutex<Vec<usize>>,
}

impl Table {
    fn new(row_count: usize, connections: impl Into<Vec<Connection>>) -> Arc<Self> {
        let connections = connections.into();
        Arc::new(Self { row_count, connections, opened_offsets: Mutex::default() })
    }

    fn query_rows(&self, offset: usize) -> Result<Vec<Result<usize, Fault>>, Fault> {
        let mut opened_offsets = self.opened_offsets.lock().unwrap();
        opened_offsets.push(offset);
        let mut rows: Vec<_> = (offset..self.row_count).map(Ok).collect();
        match self.connections[opened_offsets.len().min(self.connections.len()) - 1] {
            Rejected(fault) => return Err(fault),
            // The rows after the failure stay, to show that the stream is not read past it.
            FailsAfter(index, fault) if index <= rows.len() => rows.insert(index, Err(fault)),
            _ => {}
        }
        Ok(rows)
    }

    fn read_rows(
        self: &Arc<Self>,
        policy: Policy,
    ) -> impl FusedStream<Item = Result<usize, Fault>> + use<> {
        let table = Arc::clone(self);
        let open =
            move |&offset: &usize| std::future::ready(table.query_rows(offset).map(stream::iter));
        resume("rows", policy, 0, open, |offset, row| *offset = row + 1)
    }

    fn get_opened_offsets(&self) -> Vec<usize> {
        self.opened_offsets.lock().unwrap().clone()
    }
}

fn get_waits_ms(harness: &Harness) -> Vec<u128> {
    harness.waits().iter().map(Duration::as_millis).collect()
}

#[tokio::test(start_paused = true)]
async fn a_failure_reopens_from_the_cursor() {
    let table = Table::new(5, [FailsAfter(2, Lost), Rejected(Busy), FailsAfter(3, Busy), Complete]);
    // Spawning shows that the stream is `Send`.
    let rows = tokio::spawn(table.read_rows(POLICY).try_collect::<Vec<_>>());
    assert_eq!(rows.await.unwrap(), Ok(vec![0, 1, 2, 3, 4]));
    assert_eq!(table.get_opened_offsets(), [0, 2, 2, 5]);
}

#[tokio::test(start_paused = true)]
async fn an_item_restarts_the_attempt_limit_and_the_backoff() {
    let connections = [Rejected(Busy), FailsAfter(0, Lost), FailsAfter(1, Lost), Rejected(Busy)];
    let (table, harness) = (Table::new(5, connections), Harness::new());
    let items: Vec<_> = harness.run(table.read_rows(POLICY).collect()).await;
    assert_eq!(items, [Ok(0), Err(Busy)]);
    assert_eq!(get_waits_ms(&harness), [100, 200, 100, 200]);
    assert_eq!((harness.attempts(), harness.stops()), (5, vec![StopReason::Attempts]));
    assert!(harness.events().iter().all(|event| event.operation == "rows"));
}

#[tokio::test(start_paused = true)]
async fn the_stream_is_fused_after_its_end_and_after_an_error() {
    for (connection, last_item) in [(Complete, Ok(1)), (FailsAfter(1, Invalid), Err(Invalid))] {
        let table = Table::new(2, [connection]);
        let mut rows = pin!(table.read_rows(POLICY));
        assert!(!rows.is_terminated() && table.get_opened_offsets().is_empty());
        for expected in [Some(Ok(0)), Some(last_item), None, None] {
            assert_eq!(rows.next().await, expected);
        }
        assert!(rows.is_terminated());
        assert_eq!(table.get_opened_offsets(), [0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hint_lengthens_the_wait() {
    let table = Table::new(2, [FailsAfter(1, SlowDown(Duration::from_secs(5))), Complete]);
    let start_time = Instant::now();
    assert_eq!(table.read_rows(POLICY).try_collect().await, Ok(vec![0, 1]));
    assert_eq!(start_time.elapsed(), Duration::from_secs(5));
}

#[tokio::test(start_paused = true)]
async fn an_item_restarts_neither_the_budget_nor_the_deadline() {
    let limited_policy = POLICY.to_builder().budget_ms(350).build().unwrap();
    for (policy, deadline, reason) in [
        (limited_policy, None, StopReason::Budget),
        (POLICY, Some(Duration::from_millis(350)), StopReason::Deadline),
    ] {
        let (table, harness) =
            (Table::new(100, [FailsAfter(1, Lost)]), Harness::new().keep_waits());
        let items: Vec<_> =
            harness.run(with_deadline(deadline, table.read_rows(policy).collect())).await;
        assert_eq!(items, [Ok(0), Ok(1), Ok(2), Ok(3), Err(Lost)]);
        assert_eq!(harness.stops(), [reason]);
    }
}

#[tokio::test(start_paused = true)]
async fn futile_streams_are_throttled() {
    let (table, harness) = (Table::new(1, [Rejected(Busy)]), Harness::new().keep_waits());
    let calls = stream::iter(0..200).for_each_concurrent(20, |_| async {
        table.read_rows(POLICY).count().await;
        sleep(Duration::from_millis(10)).await;
    });
    harness.run(calls).await;
    assert!(harness.stops().contains(&StopReason::Throttled));
}

#[tokio::test(start_paused = true)]
async fn dropping_the_stream_drops_the_open_stream_and_stops_no_enclosing_retry() {
    let (connection, harness) = (Arc::new(()), Harness::new());
    let call = retry_block!(max = 2, name = "enclosing", async {
        let open = |(): &()| {
            std::future::ready(Ok(stream::repeat(Ok::<_, Fault>(Arc::clone(&connection)))))
        };
        resume("rows", POLICY, (), open, |(), _| ()).take(3).try_collect::<Vec<_>>().await?;
        assert_eq!(Arc::strong_count(&connection), 1);
        Err::<(), _>(Busy)
    });
    assert_eq!(harness.run(call).await, Err::<(), Fault>(Busy));
    let dropped = harness.events().into_iter().filter(|event| event.outcome == Outcome::Dropped);
    assert_eq!(dropped.count(), 2);
    assert_eq!(harness.stops(), [StopReason::Attempts]);
}

#[tokio::test(start_paused = true)]
async fn an_uncertain_failure_stops_an_enclosing_retry_only_until_the_next_item() {
    for (second_connection, expected) in
        [(Complete, StopReason::Attempts), (Rejected(Busy), StopReason::Uncertain)]
    {
        let (table, harness) =
            (Table::new(9, [FailsAfter(1, Lost), second_connection]), Harness::new());
        let call = retry_block!(max = 2, async {
            table.read_rows(POLICY).take(3).try_collect::<Vec<_>>().await?;
            Err::<(), _>(Busy)
        });
        assert_eq!(harness.run(call).await, Err::<(), Fault>(Busy));
        assert_eq!(harness.stops().pop(), Some(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn the_nesting_limit_does_not_stop_a_retry_after_an_item() {
    let interruptions = [FailsAfter(2, Busy), FailsAfter(2, Busy)];
    for (last_connection, expected) in [(Complete, Ok(5)), (Rejected(Busy), Err(Busy))] {
        let connections = [&[Rejected(Busy); 3], &interruptions[..], &[last_connection]].concat();
        let table = Table::new(5, connections);
        let call =
            retry_block!(max = 2, async { table.read_rows(POLICY).try_collect::<Vec<_>>().await });
        assert_eq!(Harness::new().run(call).await.map(|rows| rows.len()), expected);
        assert_eq!(table.get_opened_offsets(), [0, 0, 0, 0, 2, 4]);
    }
}

#[tokio::test(start_paused = true)]
async fn every_row_is_delivered_once_whatever_the_failures() {
    for seed in 0..200 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let mut connections = Vec::new();
        for _ in 0..rng.random_range(0..10) {
            connections.push(FailsAfter(rng.random_range(1..8), Lost));
            connections.extend(rng.random_bool(0.5).then_some(Rejected(Busy)));
        }
        connections.push(Complete);
        let table = Table::new(80, connections);
        // Both the opening and each row are pending at first.
        let open = |&offset: &usize| {
            let table = &table;
            async move {
                sleep(Duration::from_millis(1)).await;
                let rows = stream::iter(table.query_rows(offset)?);
                Ok(rows.then(|row| async move {
                    sleep(Duration::from_millis(1)).await;
                    row
                }))
            }
        };
        let rows = resume("rows", POLICY, 0, open, |offset, _| *offset += 1);
        assert_eq!(rows.try_collect().await, Ok((0..80).collect::<Vec<_>>()), "seed {seed}");
    }
}

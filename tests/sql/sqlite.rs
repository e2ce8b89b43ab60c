use std::time::Duration;

use retry_core::Class::{Permanent, Transient, Uncertain};
use retry_core::testing::Harness;
use retry_core::{Aborted, retry_block};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};
use sqlx::{ConnectOptions, Connection, Executor, SqliteConnection, query_scalar};
use tempfile::TempDir;

use crate::assert_fails;

/// Two connections to one file, neither of which waits for a lock.
async fn open_connections(
    journal: SqliteJournalMode,
) -> (SqliteConnection, SqliteConnection, TempDir) {
    let directory = TempDir::new().unwrap();
    let options = SqliteConnectOptions::new()
        .filename(directory.path().join("test.db"))
        .create_if_missing(true)
        .journal_mode(journal)
        .busy_timeout(Duration::ZERO);
    let mut first = options.connect().await.unwrap();
    first.execute("CREATE TABLE t (id INTEGER PRIMARY KEY CHECK (id > 0))").await.unwrap();
    (first, options.connect().await.unwrap(), directory)
}

#[tokio::test]
async fn a_busy_database_is_transient() {
    let (mut writer, mut other, _directory) = open_connections(SqliteJournalMode::Wal).await;
    writer.execute("BEGIN IMMEDIATE").await.unwrap();
    assert_fails(other.execute("INSERT INTO t VALUES (1)").await, Transient, "Busy");
}

#[tokio::test]
async fn a_stale_snapshot_is_transient() {
    let (mut writer, mut stale, _directory) = open_connections(SqliteJournalMode::Wal).await;
    stale.execute("BEGIN; SELECT * FROM t").await.unwrap();
    writer.execute("INSERT INTO t VALUES (1)").await.unwrap();
    let error = stale.execute("INSERT INTO t VALUES (2)").await.unwrap_err();
    assert_eq!(error.as_database_error().unwrap().code().unwrap(), "517");
    assert_fails::<()>(Err(error), Transient, "Busy");
}

#[tokio::test]
async fn a_transaction_that_is_busy_at_commit_is_redone_and_applied_once() {
    let (mut reader, mut writer, _directory) = open_connections(SqliteJournalMode::Delete).await;
    reader.execute("BEGIN; SELECT * FROM t").await.unwrap();
    let (harness, mut commit_count) = (Harness::new(), 0);
    let insert = retry_block!(max = 2, async {
        if commit_count == 1 {
            reader.execute("COMMIT").await?;
        }
        let mut transaction = writer.begin().await?;
        transaction.execute("INSERT INTO t DEFAULT VALUES").await?;
        commit_count += 1;
        transaction.commit().await
    });
    harness.run(insert).await.unwrap();
    let row_count: i64 =
        query_scalar("SELECT count(*) FROM t").fetch_one(&mut reader).await.unwrap();
    assert_eq!((commit_count, row_count), (2, 1));
}

#[tokio::test]
async fn constraints_and_bad_sql_are_permanent() {
    let (mut db, _, _directory) = open_connections(SqliteJournalMode::Wal).await;
    for (sql, category) in [
        ("INSERT INTO t VALUES (1), (1)", "Constraint"),
        ("INSERT INTO t VALUES (0)", "Constraint"),
        ("SELEC 1", "Database"),
        ("SELECT * FROM missing", "Database"),
    ] {
        assert_fails(db.execute(sql).await, Permanent, category);
    }
    assert_fails(db.fetch_one("SELECT * FROM t").await, Permanent, "RowNotFound");
}

#[tokio::test]
async fn a_full_pool_is_transient_and_a_closed_one_is_permanent() {
    let pool = SqlitePoolOptions::new().max_connections(1).connect(":memory:").await.unwrap();
    let held = pool.acquire().await.unwrap();
    tokio::time::pause();
    assert_fails(pool.acquire().await, Transient, "PoolTimedOut");
    tokio::time::resume();
    drop(held);
    pool.close().await;
    assert_fails(pool.acquire().await, Permanent, "PoolClosed");
}

#[tokio::test(start_paused = true)]
async fn an_abort_converts_to_an_sqlx_error_of_the_same_class() {
    let harness = Harness::new();
    let query = retry_block!(timeout_ms = 100, idempotent, async {
        std::future::pending::<sqlx::Result<()>>().await
    });
    assert_fails(harness.run(query).await, Uncertain, "TimedOut");
    assert_eq!(harness.attempts(), 3);
    assert_fails::<()>(Err(Aborted::BreakerOpen.into()), Transient, "BreakerOpen");
    assert_fails::<()>(Err(Aborted::Cancelled.into()), Permanent, "Cancelled");
}

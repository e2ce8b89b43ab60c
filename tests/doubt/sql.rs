//! A row that is written, and then cannot be read.

use retry_core::retry_block;
use sqlx::{Connection, Executor, Row, SqliteConnection, query_scalar};

use crate::is_key_released;

#[tokio::test]
async fn an_unreadable_row_holds_the_key_and_is_not_retried() {
    let reads: [fn(sqlx::sqlite::SqliteRow) -> _; 3] =
        [|row| row.try_get("id"), |row| row.try_get("missing"), |row| row.try_get(1)];
    for read in reads {
        let mut db = SqliteConnection::connect(":memory:").await.unwrap();
        db.execute("CREATE TABLE t (id INTEGER PRIMARY KEY)").await.unwrap();
        let insert = retry_block!(async {
            read(db.fetch_one("INSERT INTO t DEFAULT VALUES RETURNING id").await?)
        });
        assert!(!is_key_released(insert).await);
        let rows: i64 = query_scalar("SELECT count(*) FROM t").fetch_one(&mut db).await.unwrap();
        assert_eq!(rows, 1);
    }
}

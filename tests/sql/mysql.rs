//! MySQL's error numbers, on `MariaDB`.

use retry_core::Class::{Permanent, Transient, Uncertain};
use retry_core::retry;
use retry_core::testing::Harness;
use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, MySqlConnection, query_scalar};
use uuid::Uuid;

use crate::{assert_fails, read_service_url};

const SELECT_BALANCE: &str = "SELECT balance FROM accounts WHERE id = 1";
const UPDATE_FIRST: &str = "UPDATE accounts SET balance = balance + 1 WHERE id = 1";
const UPDATE_SECOND: &str = "UPDATE accounts SET balance = balance + 1 WHERE id = 2";

/// One test's database, with two accounts whose balance is 0.
struct TestDatabase {
    name: String,
    options: MySqlConnectOptions,
}

impl TestDatabase {
    async fn create() -> Self {
        let name = format!("test_{}", Uuid::new_v4().simple());
        let mut database = Self { name, options: read_service_url("MYSQL_URL").parse().unwrap() };
        let sql = format!(
            "CREATE DATABASE {0}; USE {0};
             CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL CHECK (balance >= 0));
             INSERT INTO accounts VALUES (1, 0), (2, 0)",
            database.name
        );
        database.open_session(&sql).await;
        database.options = database.options.database(&database.name);
        database
    }

    /// A new connection that has run `sql`.
    async fn open_session(&self, sql: &str) -> MySqlConnection {
        let mut connection = self.options.connect().await.unwrap();
        connection.execute(AssertSqlSafe(sql)).await.unwrap();
        connection
    }
}

/// Checks the server's error number, and passes `result` on.
#[track_caller]
fn assert_number<T>(result: sqlx::Result<T>, expected_number: u16) -> sqlx::Result<()> {
    let error = result.map(drop).unwrap_err();
    let number = error.as_database_error().map(|e| e.downcast_ref::<MySqlDatabaseError>().number());
    assert_eq!(number, Some(expected_number), "{error:?}");
    Err(error)
}

#[tokio::test]
async fn a_lock_wait_timeout_redoes_the_whole_transaction() {
    #[retry(attempt = attempt)]
    async fn update_both(
        connection: &mut MySqlConnection,
        lock_holder: &mut MySqlConnection,
    ) -> sqlx::Result<()> {
        if attempt.number() == 2 {
            lock_holder.execute("ROLLBACK").await?;
        }
        let mut transaction = connection.begin().await?;
        transaction.execute(UPDATE_FIRST).await?;
        transaction.execute(UPDATE_SECOND).await?;
        transaction.commit().await
    }

    let (database, harness) = (TestDatabase::create().await, Harness::new());
    let mut lock_holder = database.open_session(&format!("BEGIN; {UPDATE_SECOND}")).await;
    let mut connection = database.open_session("SET innodb_lock_wait_timeout = 0").await;
    let result = assert_number(connection.execute(UPDATE_SECOND).await, 1205);
    assert_fails(result, Transient, "LockNotAvailable");

    // The server rolls back only the statement, so this checks that the first update is undone too.
    harness.run(update_both(&mut connection, &mut lock_holder)).await.unwrap();
    let balance: i32 = query_scalar(SELECT_BALANCE).fetch_one(&mut connection).await.unwrap();
    assert_eq!((harness.attempts(), balance), (2, 1));
}

#[tokio::test]
async fn a_deadlock_is_transient() {
    let database = TestDatabase::create().await;
    let mut first = database.open_session(&format!("BEGIN; {UPDATE_FIRST}")).await;
    let mut second = database.open_session(&format!("BEGIN; {UPDATE_SECOND}")).await;
    let (first, second) = tokio::join!(first.execute(UPDATE_SECOND), second.execute(UPDATE_FIRST));
    assert_fails(assert_number(first.and(second), 1213), Transient, "SerializationFailure");
}

#[tokio::test]
async fn a_write_conflict_under_snapshot_isolation_is_transient() {
    let database = TestDatabase::create().await;
    let sql = format!("SET innodb_snapshot_isolation = ON; BEGIN; {SELECT_BALANCE}");
    let mut connection = database.open_session(&sql).await;
    database.open_session(UPDATE_FIRST).await;
    let result = assert_number(connection.execute(UPDATE_FIRST).await, 1020);
    assert_fails(result, Transient, "SerializationFailure");
}

#[tokio::test]
async fn the_servers_connection_limit_is_transient_without_a_sqlstate() {
    let url = read_service_url("MYSQL_LIMITED_URL");
    let mut results = Vec::new();
    for _ in 0..4 {
        results.push(MySqlConnection::connect(&url).await);
    }
    let error = results.pop().unwrap().unwrap_err();
    assert_eq!(error.as_database_error().unwrap().code(), None);
    assert_fails(assert_number::<()>(Err(error), 1040), Transient, "TooManyConnections");
}

#[tokio::test]
async fn a_users_connection_limit_is_transient_and_an_unknown_user_is_not() {
    let database = TestDatabase::create().await;
    let name = &database.name;
    let options = database.options.clone().username(name);
    assert_fails(options.connect().await, Permanent, "Database");
    let sql = format!("CREATE USER {name}; GRANT ALL ON *.* TO {name} WITH MAX_USER_CONNECTIONS 1");
    database.open_session(&sql).await;
    let _first_connection = options.connect().await.unwrap();
    assert_fails(assert_number(options.connect().await, 1226), Transient, "TooManyConnections");
}

#[tokio::test]
async fn a_killed_connection_is_uncertain() {
    let mut connection = TestDatabase::create().await.open_session("DO 0").await;
    let result = assert_number(connection.execute("KILL CONNECTION_ID()").await, 1927);
    assert_fails(result, Uncertain, "ConnectionLost");
}

#[tokio::test]
async fn constraints_bad_sql_and_interrupted_statements_are_permanent() {
    let mut connection = TestDatabase::create().await.open_session("DO 0").await;
    for (sql, number, category) in [
        ("INSERT INTO accounts VALUES (1, 0)", 1062, "Constraint"),
        ("UPDATE accounts SET balance = -1", 4025, "Constraint"),
        ("SELEC 1", 1064, "Database"),
        ("KILL QUERY CONNECTION_ID()", 1317, "Database"),
        ("SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = '1205 (HY000): text'", 1644, "Database"),
    ] {
        assert_fails(assert_number(connection.execute(sql).await, number), Permanent, category);
    }
}

#[tokio::test]
async fn numbers_that_a_healthy_server_never_sends_have_their_classes() {
    let mut connection = TestDatabase::create().await.open_session("DO 0").await;
    for (numbers, class, category) in [
        (&[3572][..], Transient, "LockNotAvailable"),
        (&[1203], Transient, "TooManyConnections"),
        (&[2002, 2003], Transient, "CannotConnect"),
        (&[1053, 2006, 2013], Uncertain, "ConnectionLost"),
        (&[1180], Uncertain, "OutcomeUnknown"),
    ] {
        for &number in numbers {
            let sql = format!("SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = {number}");
            let result = assert_number(connection.execute(AssertSqlSafe(sql)).await, number);
            assert_fails(result, class, category);
        }
    }
}

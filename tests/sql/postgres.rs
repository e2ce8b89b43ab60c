use retry_core::Class::{Permanent, Transient, Uncertain};
use retry_core::testing::Harness;
use retry_core::{StopReason, retry};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, PgConnection, query_scalar};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use uuid::Uuid;

use crate::{assert_fails, read_service_url};

/// One test's schema, with two accounts whose balance is 0.
struct TestSchema {
    name: String,
    options: PgConnectOptions,
}

impl TestSchema {
    async fn create() -> Self {
        let url = read_service_url("DATABASE_URL");
        let name = format!("test_{}", Uuid::new_v4().simple());
        let options = url.parse::<PgConnectOptions>().unwrap().options([("search_path", &name)]);
        let sql = format!(
            "CREATE SCHEMA {name};
             CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL CHECK (balance >= 0));
             INSERT INTO accounts VALUES (1, 0), (2, 0)"
        );
        let schema = Self { name, options };
        schema.open_session(&sql).await;
        schema
    }

    /// A new connection that has run `sql`.
    async fn open_session(&self, sql: &str) -> PgConnection {
        let mut db = self.options.connect().await.unwrap();
        db.execute(AssertSqlSafe(sql)).await.unwrap();
        db
    }

    async fn get_balance(&self) -> i32 {
        query_scalar(SELECT_BALANCE).fetch_one(&mut self.open_session("").await).await.unwrap()
    }

    /// Options that lead through a proxy, which drops the connection instead of forwarding the
    /// server's reply to `statement`.
    async fn start_lossy_proxy(&self, statement: &'static str) -> PgConnectOptions {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let upstream = (self.options.get_host().to_owned(), self.options.get_port());
        tokio::spawn(async move {
            loop {
                let (client, _) = listener.accept().await.unwrap();
                relay_bytes(client, TcpStream::connect(&upstream).await.unwrap(), statement).await;
            }
        });
        self.options.clone().host("127.0.0.1").port(port)
    }
}

async fn relay_bytes(mut client: TcpStream, mut server: TcpStream, statement: &str) {
    let (mut sent, mut client_buffer, mut server_buffer) = (Vec::new(), [0; 1024], [0; 1024]);
    loop {
        tokio::select! {
            read = client.read(&mut client_buffer) => {
                let Ok(length @ 1..) = read else { return };
                sent.extend(&client_buffer[..length]);
                server.write_all(&client_buffer[..length]).await.unwrap();
            }
            read = server.read(&mut server_buffer) => {
                let Ok(length @ 1..) = read else { return };
                if String::from_utf8_lossy(&sent).contains(statement) {
                    return;
                }
                client.write_all(&server_buffer[..length]).await.unwrap();
            }
        }
    }
}

const SELECT_BALANCE: &str = "SELECT balance FROM accounts WHERE id = 1";
const UPDATE_FIRST: &str = "UPDATE accounts SET balance = balance + 1 WHERE id = 1";
const UPDATE_SECOND: &str = "UPDATE accounts SET balance = balance + 1 WHERE id = 2";

#[tokio::test]
async fn a_serialization_failure_redoes_the_transaction() {
    #[retry(attempt = attempt)]
    async fn update_balance(schema: &TestSchema, db: &mut PgConnection) -> sqlx::Result<()> {
        let mut transaction = db.begin_with("BEGIN ISOLATION LEVEL SERIALIZABLE").await?;
        transaction.execute(SELECT_BALANCE).await?;
        if attempt.number() == 1 {
            schema.open_session(UPDATE_FIRST).await;
        }
        transaction.execute(UPDATE_FIRST).await?;
        transaction.commit().await
    }

    let (schema, harness) = (TestSchema::create().await, Harness::new());
    harness.run(update_balance(&schema, &mut schema.open_session("").await)).await.unwrap();
    assert_eq!(harness.events()[0].verdict.unwrap().category, Some("SerializationFailure"));
    assert_eq!((harness.attempts(), schema.get_balance().await), (2, 2));
}

#[tokio::test]
async fn a_deadlock_is_transient() {
    let schema = TestSchema::create().await;
    let begin = "SET deadlock_timeout = '10ms'; BEGIN";
    let mut first = schema.open_session(&format!("{begin}; {UPDATE_FIRST}")).await;
    let mut second = schema.open_session(&format!("{begin}; {UPDATE_SECOND}")).await;
    let (first, second) = tokio::join!(first.execute(UPDATE_SECOND), second.execute(UPDATE_FIRST));
    assert_fails(first.and(second), Transient, "Deadlock");
}

#[tokio::test]
async fn a_lock_that_is_not_available_is_transient() {
    let schema = TestSchema::create().await;
    let _holder = schema.open_session(&format!("BEGIN; {UPDATE_FIRST}")).await;
    let result =
        schema.open_session("").await.execute("SELECT FROM accounts FOR UPDATE NOWAIT").await;
    assert_fails(result, Transient, "LockNotAvailable");
}

#[tokio::test]
async fn a_refused_connection_is_transient() {
    // Bound and not listening, so that nothing else can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("postgres://nobody@{}", socket.local_addr().unwrap());
    assert_fails(PgConnection::connect(&url).await, Transient, "CannotConnect");
}

#[tokio::test]
async fn too_many_connections_are_transient_and_an_unknown_user_is_not() {
    let schema = TestSchema::create().await;
    let user = schema.options.clone().username(&schema.name);
    assert_fails(user.connect().await, Permanent, "Database");
    schema.open_session(&format!("CREATE USER {} CONNECTION LIMIT 0", schema.name)).await;
    assert_fails(user.connect().await, Transient, "TooManyConnections");
}

#[tokio::test]
async fn a_session_that_the_server_ends_is_uncertain() {
    let mut db = TestSchema::create().await.open_session("").await;
    let result = db.execute("SELECT pg_terminate_backend(pg_backend_pid())").await;
    assert_fails(result, Uncertain, "ConnectionLost");
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_applied_once() {
    #[retry]
    async fn update_balance(options: &PgConnectOptions, in_transaction: bool) -> sqlx::Result<()> {
        let mut db = options.connect().await?;
        if !in_transaction {
            return db.execute(UPDATE_FIRST).await.map(drop);
        }
        let mut transaction = db.begin().await?;
        transaction.execute(UPDATE_FIRST).await?;
        transaction.commit().await
    }

    for (statement, in_transaction) in [(UPDATE_FIRST, false), ("COMMIT", true)] {
        let (schema, harness) = (TestSchema::create().await, Harness::new());
        let options = schema.start_lossy_proxy(statement).await;
        assert_fails(
            harness.run(update_balance(&options, in_transaction)).await,
            Uncertain,
            "ConnectionLost",
        );
        assert_eq!((harness.stops(), schema.get_balance().await), (vec![StopReason::Uncertain], 1));
    }
}

#[tokio::test]
async fn constraints_bad_sql_and_cancelled_statements_are_permanent() {
    let mut db = TestSchema::create().await.open_session("").await;
    for (sql, code, category) in [
        ("INSERT INTO accounts VALUES (1, 0)", "23505", "Constraint"),
        ("UPDATE accounts SET balance = -1", "23514", "Constraint"),
        ("SELEC 1", "42601", "Database"),
        // As a number, this code has the low byte of `SQLITE_BUSY`.
        (r"SELECT convert_from('\xff', 'UTF8')", "22021", "Database"),
        ("SET LOCAL statement_timeout = 1; SELECT pg_sleep(60)", "57014", "Database"),
    ] {
        let error = db.execute(sql).await.unwrap_err();
        assert_eq!(error.as_database_error().unwrap().code().unwrap(), code);
        assert_fails::<()>(Err(error), Permanent, category);
    }
}

#[tokio::test]
async fn codes_that_a_healthy_server_never_sends_have_their_classes() {
    let mut db = TestSchema::create().await.open_session("").await;
    for (codes, class, category) in [
        (&["57P03", "08001", "08004"][..], Transient, "CannotConnect"),
        (&["08000", "08003", "08006", "08P01", "57P02"], Uncertain, "ConnectionLost"),
        (&["08007", "40003"], Uncertain, "OutcomeUnknown"),
    ] {
        for code in codes {
            let sql = format!("DO $$ BEGIN RAISE SQLSTATE '{code}'; END $$");
            assert_fails(db.execute(AssertSqlSafe(sql)).await, class, category);
        }
    }
}

#[tokio::test]
async fn an_idle_timeout_is_transient_and_applies_nothing() {
    for (setup_sql, expected_code) in [
        ("SET idle_session_timeout = 1".to_owned(), "57P05"),
        (format!("SET idle_in_transaction_session_timeout = 1; BEGIN; {UPDATE_FIRST}"), "25P03"),
    ] {
        let schema = TestSchema::create().await;
        let sql = format!("SET application_name = {}; {setup_sql}", schema.name);
        let (mut db, mut monitor) =
            (schema.open_session(&sql).await, schema.open_session("").await);
        let is_running = "SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = $1";
        while query_scalar(is_running).bind(&schema.name).fetch_one(&mut monitor).await.unwrap() {}

        let error = db.execute(UPDATE_FIRST).await.unwrap_err();
        assert_eq!(error.as_database_error().unwrap().code().unwrap(), expected_code);
        assert_fails::<()>(Err(error), Transient, "IdleTimeout");
        assert_eq!(schema.get_balance().await, 0);
    }
}

#[tokio::test]
async fn a_message_that_resembles_mysqls_is_not_read_as_its_number() {
    let mut db = TestSchema::create().await.open_session("").await;
    let result = db.execute("DO $$ BEGIN RAISE '1205 (HY000): text'; END $$").await;
    assert_fails(result, Permanent, "Database");
}

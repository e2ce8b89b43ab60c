use retry_core::Class::{Permanent, Transient, Uncertain};
use retry_core::testing::Harness;
use retry_core::{StopReason, retry};
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::{Client, Config, Error, NoTls};

use crate::support::{assert_classified, read_service_url, reserve_closed_port, start_lossy_proxy};

fn get_server_config() -> Config {
    read_service_url("DATABASE_URL").parse().unwrap()
}

fn create_config_with_port(port: u16) -> Config {
    let server = get_server_config();
    let mut config = Config::new();
    config.host("127.0.0.1").port(port);
    config.user(server.get_user().unwrap()).dbname(server.get_dbname().unwrap());
    config
}

async fn connect(config: &Config) -> Result<Client, Error> {
    let (client, connection) = config.connect(NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// Creates `table` with one row, whose balance is 0.
async fn create_account(table: &str) -> Client {
    let client = connect(&get_server_config()).await.unwrap();
    let statements = format!(
        "DROP TABLE IF EXISTS {table};
         CREATE TABLE {table} (balance int CHECK (balance >= 0));
         INSERT INTO {table} VALUES (0)"
    );
    client.batch_execute(&statements).await.unwrap();
    client
}

async fn get_balance(client: &Client, table: &str) -> i32 {
    client.query_one(&format!("SELECT balance FROM {table}"), &[]).await.unwrap().get(0)
}

#[retry]
async fn deposit(config: &Config, table: &str) -> Result<(), Error> {
    let mut client = connect(config).await?;
    let transaction = client.transaction().await?;
    transaction.execute(&format!("UPDATE {table} SET balance = balance + 1"), &[]).await?;
    transaction.commit().await
}

#[tokio::test]
async fn a_serialization_failure_repeats_the_transaction() {
    const UPDATE: &str = "UPDATE client_conflict SET balance = balance + 1";

    #[retry(attempt = attempt)]
    async fn update(client: &mut Client, other_client: &Client) -> Result<(), Error> {
        let transaction = client.transaction().await?;
        transaction.batch_execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SELECT 1").await?;
        if attempt.number() == 1 {
            other_client.batch_execute(UPDATE).await?;
        }
        transaction.batch_execute(UPDATE).await?;
        transaction.commit().await
    }

    let other_client = create_account("client_conflict").await;
    let mut client = connect(&get_server_config()).await.unwrap();
    let harness = Harness::new();
    harness.run(update(&mut client, &other_client)).await.unwrap();
    assert_eq!((harness.attempts(), get_balance(&client, "client_conflict").await), (2, 2));
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_is_not_repeated() {
    let client = create_account("client_commit").await;
    let config =
        create_config_with_port(start_lossy_proxy(get_server_config().get_ports()[0], "COMMIT"));
    let harness = Harness::new();
    let error = harness.run(deposit(&config, "client_commit")).await.unwrap_err();
    assert_classified(error, (Uncertain, "ConnectionLost", true));
    assert_eq!(harness.stops(), [StopReason::Uncertain]);
    assert_eq!(get_balance(&client, "client_commit").await, 1);
}

#[tokio::test]
async fn a_failure_to_connect_is_retried() {
    let (_socket, port) = reserve_closed_port();
    let directory = tempfile::tempdir().unwrap();
    let mut missing_socket = Config::new();
    missing_socket.host_path(directory.path());
    let mut read_only = get_server_config();
    read_only.options("-c default_transaction_read_only=on");
    read_only.target_session_attrs(TargetSessionAttrs::ReadWrite);

    for config in [create_config_with_port(port), missing_socket, read_only] {
        let harness = Harness::new();
        let error = harness.run(deposit(&config, "unused")).await.unwrap_err();
        assert_classified(error, (Transient, "CannotConnect", false));
        assert_eq!(harness.attempts(), 3);
    }
}

#[tokio::test]
async fn a_server_error_has_the_class_of_its_sqlstate() {
    let lock_holder = create_account("client_states").await;
    lock_holder.batch_execute("BEGIN; SELECT * FROM client_states FOR UPDATE").await.unwrap();
    let client = connect(&get_server_config()).await.unwrap();
    for (statement, expected) in [
        ("SELECT * FROM client_states FOR UPDATE NOWAIT", (Transient, "LockNotAvailable", false)),
        ("INSERT INTO client_states VALUES (-1)", (Permanent, "Constraint", false)),
        ("SELEKT", (Permanent, "Database", false)),
        ("SELECT pg_terminate_backend(pg_backend_pid())", (Uncertain, "ConnectionLost", true)),
        // The connection is now closed.
        ("SELECT 1", (Uncertain, "ConnectionLost", true)),
    ] {
        assert_classified(client.batch_execute(statement).await.unwrap_err(), expected);
    }
}

#[tokio::test]
async fn a_client_error_says_whether_the_statement_may_have_run() {
    const UPDATE: &str = "UPDATE client_errors SET balance = balance + $1 RETURNING balance";
    let client = create_account("client_errors").await;
    for error in [
        client.execute(UPDATE, &[]).await.unwrap_err(),
        client.execute(UPDATE, &[&"text"]).await.unwrap_err(),
        "port=none".parse::<Config>().unwrap_err(),
        connect(&Config::new()).await.unwrap_err(),
    ] {
        assert_classified(error, (Permanent, "Postgres", false));
    }
    assert_eq!(get_balance(&client, "client_errors").await, 0);

    let row = client.query_one(UPDATE, &[&1]).await.unwrap();
    for error in [
        row.try_get::<_, String>(0).unwrap_err(),
        row.try_get::<_, i32>("missing").unwrap_err(),
        client.query_one("UPDATE client_errors SET balance = 2", &[]).await.unwrap_err(),
    ] {
        assert_classified(error, (Permanent, "Postgres", true));
    }
    assert_eq!(get_balance(&client, "client_errors").await, 2);
}

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use redis::{Client, Connection, Pipeline, RedisResult, cmd, pipe};
use retry_core::Class::{Permanent, Transient, Uncertain};
use retry_core::testing::Harness;
use retry_core::{StopReason, retry, retry_block};

use crate::support::{assert_classified, read_service_url, reserve_closed_port, start_lossy_proxy};

const KEY: &str = "retry-test-counter";

/// Exclusive use of the server, since the tests change its role and configuration.
struct Server {
    url: String,
    _lock: MutexGuard<'static, ()>,
}

impl Server {
    fn acquire() -> Self {
        static LOCK: Mutex<()> = Mutex::new(());
        let lock = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        let server = Self { url: read_service_url("REDIS_URL"), _lock: lock };
        server.run("REPLICAOF NO ONE").unwrap();
        server.run("CONFIG SET min-replicas-to-write 0 replica-serve-stale-data yes").unwrap();
        server.run(&format!("SET {KEY} 0")).unwrap();
        server
    }

    fn connect(&self) -> Connection {
        Client::open(&*self.url).unwrap().get_connection().unwrap()
    }

    fn run(&self, command: &str) -> RedisResult<()> {
        let words: Vec<_> = command.split(' ').collect();
        cmd(words[0]).arg(&words[1..]).exec(&mut self.connect())
    }

    fn run_script(&self, script: &str) -> RedisResult<()> {
        cmd("EVAL").arg(script).arg(1).arg(KEY).exec(&mut self.connect())
    }

    /// The errors of `pipeline` on a blocking connection and on an async one.
    fn collect_errors(&self, pipeline: &Pipeline) -> [redis::RedisError; 2] {
        let async_result = tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut connection =
                Client::open(&*self.url)?.get_multiplexed_async_connection().await?;
            pipeline.exec_async(&mut connection).await
        });
        [pipeline.exec(&mut self.connect()).unwrap_err(), async_result.unwrap_err()]
    }

    fn get_count(&self) -> u32 {
        cmd("GET").arg(KEY).query(&mut self.connect()).unwrap()
    }

    /// Makes it the replica of a closed port, which the result holds.
    fn demote(&self) -> impl Sized + use<> {
        let (socket, port) = reserve_closed_port();
        self.run(&format!("REPLICAOF 127.0.0.1 {port}")).unwrap();
        socket
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.run("REPLICAOF NO ONE");
    }
}

#[retry]
fn increment(url: &str) -> RedisResult<u32> {
    cmd("INCR").arg(KEY).query(&mut Client::open(url)?.get_connection()?)
}

#[test]
fn a_refused_connection_is_retried() {
    let (_socket, port) = reserve_closed_port();
    let directory = tempfile::tempdir().unwrap();
    let socket_url = format!("redis+unix://{}/redis.sock", directory.path().display());
    for url in [format!("redis://127.0.0.1:{port}"), socket_url] {
        let harness = Harness::new();
        let error = harness.run_blocking(|| increment(&url)).unwrap_err();
        assert_classified(error, (Transient, "CannotConnect", false));
        assert_eq!(harness.attempts(), 3);
    }
}

#[test]
fn a_write_during_a_failover_is_applied_once() {
    let server = Server::acquire();
    let _socket = server.demote();
    let count = retry_block!(base_ms = 0, attempt = attempt, {
        if attempt.number() == 3 {
            server.run("REPLICAOF NO ONE")?;
        }
        cmd("INCR").arg(KEY).query::<u32>(&mut server.connect())
    });
    assert_eq!(count, Ok(1));
}

#[test]
fn temporary_rejections_of_one_command_are_transient() {
    let server = Server::acquire();
    let assert_rejected = |category| {
        let error = server.run(&format!("INCR {KEY}")).unwrap_err();
        assert_classified(error, (Transient, category, false));
    };
    server.run("CONFIG SET min-replicas-to-write 1").unwrap();
    assert_rejected("NoReplicas");
    server.run("CONFIG SET min-replicas-to-write 0").unwrap();

    // A standalone server with no data does not reach these states, so a script sends the replies.
    for (code, category) in [
        ("BUSY", "Busy"),
        ("CLUSTERDOWN", "ClusterDown"),
        ("LOADING", "Loading"),
        ("TRYAGAIN", "TryAgain"),
    ] {
        let error = server.run_script(&format!("return redis.error_reply('{code} later')"));
        assert_classified(error.unwrap_err(), (Transient, category, false));
    }

    let _socket = server.demote();
    assert_rejected("ReadOnly");
    server.run("CONFIG SET replica-serve-stale-data no").unwrap();
    let error = server.run(&format!("GET {KEY}")).unwrap_err();
    assert_classified(error, (Transient, "MasterDown", false));
}

#[test]
fn a_rejection_is_uncertain_in_a_pipeline_or_script_and_transient_in_a_transaction() {
    let server = Server::acquire();
    let _socket = server.demote();
    let mut pipeline = pipe();
    pipeline.publish("orders", "created").incr(KEY, 1);
    for error in server.collect_errors(&pipeline) {
        assert_classified(error, (Uncertain, "ReadOnly", true));
    }
    for error in server.collect_errors(pipeline.atomic()) {
        assert_classified(error, (Transient, "ReadOnly", false));
    }
    let script = "redis.call('PUBLISH', 'orders', 'created') return redis.call('INCR', KEYS[1])";
    assert_classified(server.run_script(script).unwrap_err(), (Uncertain, "ReadOnly", true));
}

#[test]
fn a_permanent_error_says_whether_a_write_may_have_applied() {
    let server = Server::acquire();
    let error = server.run(&format!("LPUSH {KEY} item")).unwrap_err();
    assert_classified(error, (Permanent, "Server", false));
    for error in server.collect_errors(pipe().atomic().incr(KEY, 1).cmd("UNKNOWN")) {
        assert_classified(error, (Permanent, "Server", false));
    }
    let error = Client::open(server.url.replace("//", "//nobody:wrong@")).unwrap().get_connection();
    assert_classified(error.err().unwrap(), (Permanent, "Authentication", false));
    assert_eq!(server.get_count(), 0);

    let mut pipeline = pipe();
    pipeline.incr(KEY, 1).lpush(KEY, "item");
    for error in
        [server.collect_errors(&pipeline), server.collect_errors(pipeline.atomic())].concat()
    {
        assert_classified(error, (Permanent, "Server", true));
    }
    let error = server.run_script("redis.call('INCR', KEYS[1]) redis.call('LPUSH', KEYS[1], 1)");
    assert_classified(error.unwrap_err(), (Permanent, "Server", true));
    let error = cmd("INCR").arg(KEY).query::<(u32, u32)>(&mut server.connect()).unwrap_err();
    assert_classified(error, (Permanent, "Decode", true));
    assert_eq!(server.get_count(), 6);
}

#[test]
fn an_increment_whose_reply_is_lost_is_not_repeated() {
    let server = Server::acquire();
    let server_port = server.url.rsplit(':').next().unwrap().parse().unwrap();
    let url = format!("redis://127.0.0.1:{}", start_lossy_proxy(server_port, "INCR"));
    let harness = Harness::new();
    let error = harness.run_blocking(|| increment(&url)).unwrap_err();
    assert_classified(error, (Uncertain, "ConnectionLost", true));
    assert_eq!((harness.stops(), server.get_count()), (vec![StopReason::Uncertain], 1));
}

#[test]
fn a_read_timeout_is_uncertain() {
    let server = Server::acquire();
    let mut connection = server.connect();
    connection.set_read_timeout(Some(Duration::from_millis(1))).unwrap();
    let error = cmd("BLPOP").arg("retry-test-empty-list").arg(0).exec(&mut connection).unwrap_err();
    assert_classified(error, (Uncertain, "ConnectionLost", true));
}

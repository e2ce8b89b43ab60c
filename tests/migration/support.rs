//! A scripted operation, and a record of what a library did with it.

use std::cell::RefCell;
use std::time::Duration;

use retry_core::Transient;
use tokio::time::Instant;

/// An HTTP status. Like the other libraries, the default classification retries every one.
#[derive(Clone, Copy, Debug, PartialEq, Transient)]
#[transient]
pub struct Status(pub u16);

pub type Reply = Result<usize, Status>;

/// Fails with each status in turn, and then returns its attempt count.
pub struct Operation {
    statuses: Vec<u16>,
    start_time: Instant,
    attempt_times: RefCell<Vec<Duration>>,
    notifications: RefCell<Vec<(Status, Duration)>>,
}

#[derive(Debug, PartialEq)]
pub struct Trace {
    reply: Reply,
    attempt_times: Vec<Duration>,
    notifications: Vec<(Status, Duration)>,
    total_time: Duration,
}

impl Operation {
    pub fn run_blocking(&self) -> Reply {
        let mut times = self.attempt_times.borrow_mut();
        times.push(self.start_time.elapsed());
        self.statuses.get(times.len() - 1).map_or(Ok(times.len()), |&code| Err(Status(code)))
    }

    pub async fn run(&self) -> Reply {
        tokio::time::sleep(ms(3)).await;
        self.run_blocking()
    }

    pub fn notify(&self, status: Status, wait: Duration) {
        self.notifications.borrow_mut().push((status, wait));
    }
}

async fn record_trace(statuses: &[u16], call: impl AsyncFn(&Operation) -> Reply) -> Trace {
    let operation = Operation {
        statuses: statuses.to_vec(),
        start_time: Instant::now(),
        attempt_times: RefCell::default(),
        notifications: RefCell::default(),
    };
    Trace {
        reply: call(&operation).await,
        attempt_times: operation.attempt_times.take(),
        notifications: operation.notifications.take(),
        total_time: operation.start_time.elapsed(),
    }
}

/// Compares two calls on every failure count up to 12, and on sequences of mixed statuses.
pub async fn assert_equivalent(
    peer_call: impl AsyncFn(&Operation) -> Reply,
    call: impl AsyncFn(&Operation) -> Reply,
) {
    let mixed = [vec![400], vec![503, 400], vec![429, 503, 429], vec![503, 429, 400, 503]];
    for statuses in (0..=12).map(|failure_count| vec![503; failure_count]).chain(mixed) {
        let expected = record_trace(&statuses, &peer_call).await;
        assert_eq!(record_trace(&statuses, &call).await, expected, "{statuses:?}");
    }
}

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

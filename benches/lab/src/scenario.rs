//! The description of a run: how the server fails, who calls it, and which calls are measured.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use retry_core::Class;

/// The latency of a healthy server.
pub const HEALTHY_LATENCY: Duration = Duration::from_millis(20);
pub const SLOW_LATENCY: Duration = Duration::from_millis(400);
/// The length of a stall, in seconds.
pub const STALL_LENGTH: f64 = 3.0;

/// How the server behaves from the onset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// This fraction of requests fails at random.
    Random { failure_ratio: f64 },
    /// This fraction of calls always fails, and 20% of the other calls' requests fail at random.
    DeadItems { dead_ratio: f64 },
    /// The same for half of the calls, which use another instance of a generic function.
    DeadDependency,
    /// The first attempt of every call fails.
    FirstAttempt,
    /// Every request fails for the scenario's `length`, and after that this fraction does.
    Outage { later_failure_ratio: f64 },
    /// The call rate is `factor` times the capacity, and a token bucket rejects the excess.
    Overload { factor: f64, class: Class },
    /// A FIFO server for 1.25 times the call rate stalls. It still does the work of clients that
    /// have timed out.
    Stall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callers {
    /// A Poisson process: an open loop.
    Independent,
    /// The same until the onset, and then one second's calls at once.
    Burst,
    /// This many workers, each of which starts a call when its last one ends: a closed loop.
    Workers(u32),
}

/// Times are seconds since the run began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scenario {
    pub fault: Fault,
    pub callers: Callers,
    /// The latency of a failed request.
    pub failure_latency: Duration,
    /// A call that lasts this long is dropped, and counts as failed.
    pub call_timeout: Duration,
    /// When the fault begins. Until then tower's budget fills.
    pub onset: f64,
    /// How long calls are measured for.
    pub length: f64,
}

impl Scenario {
    pub const SHORT_OUTAGE: Self = Self::new(Fault::Outage { later_failure_ratio: 0.0 }, 0.3);
    pub const BURST: Self = Self { callers: Callers::Burst, ..Self::new(Fault::FirstAttempt, 0.3) };
    pub const OUTAGE: Self = Self::new(Fault::Outage { later_failure_ratio: 0.05 }, 60.0);
    pub const SHEDDING: Self = Self::from_overload(1.5, Class::Transient);
    pub const STALL: Self = Self::new(Fault::Stall, 60.0);
    pub const WORKER_POOL: Self = Self::from_worker_pool(32, Duration::from_millis(2));
    pub const BATCH_JOB: Self =
        Self { callers: Callers::Workers(16), ..Self::from_dead_ratio(0.2) };

    /// The scenarios in which every strategy is compared.
    pub const COMPARED: [Self; 9] = [
        Self::from_failure_ratio(0.05),
        Self::from_failure_ratio(0.3),
        Self::SHORT_OUTAGE,
        Self::BURST,
        Self::OUTAGE,
        Self::SHEDDING,
        Self::STALL,
        Self::WORKER_POOL,
        Self::BATCH_JOB,
    ];

    pub const fn new(fault: Fault, length: f64) -> Self {
        Self {
            fault,
            callers: Callers::Independent,
            failure_latency: HEALTHY_LATENCY,
            // Unlimited retries can keep a server down indefinitely.
            call_timeout: Duration::from_mins(3),
            onset: 10.0,
            length,
        }
    }

    pub const fn from_failure_ratio(failure_ratio: f64) -> Self {
        Self::new(Fault::Random { failure_ratio }, 30.0)
    }

    pub const fn from_dead_ratio(dead_ratio: f64) -> Self {
        Self::new(Fault::DeadItems { dead_ratio }, 30.0)
    }

    pub const fn from_overload(factor: f64, class: Class) -> Self {
        Self::new(Fault::Overload { factor, class }, 30.0)
    }

    /// Workers that call a dead server for 60 s.
    pub const fn from_worker_pool(worker_count: u32, failure_latency: Duration) -> Self {
        let callers = Callers::Workers(worker_count);
        Self { callers, failure_latency, onset: 0.5, ..Self::OUTAGE }
    }

    /// The calls that begin in this range are the ones measured.
    pub fn get_window(self) -> Range<f64> {
        let start = self.onset + if self.fault == Fault::Stall { STALL_LENGTH } else { 0.0 };
        start..start + self.length
    }

    /// The range in which the fault is present.
    pub fn get_fault_range(self) -> Range<f64> {
        match self.fault {
            Fault::Outage { .. } => self.get_window(),
            Fault::Stall => self.onset..self.onset + STALL_LENGTH,
            _ => self.onset..self.get_end(),
        }
    }

    /// When calls stop arriving: after the window, so that its last calls meet the same load.
    pub fn get_end(self) -> f64 {
        self.get_window().end + if self == Self::OUTAGE { 10.0 } else { 2.0 }
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fault {
            Fault::Random { failure_ratio } => {
                write!(f, "{:.0}% of requests fail", failure_ratio * 100.0)
            }
            Fault::DeadItems { dead_ratio } => {
                write!(f, "{:.0}% of items always fail", dead_ratio * 100.0)
            }
            Fault::DeadDependency => write!(f, "One of two dependencies is down"),
            Fault::FirstAttempt => write!(f, "All fail once, together"),
            Fault::Outage { .. } => write!(f, "Down for {} s", self.length),
            Fault::Overload { factor, class } => write!(f, "{factor}x overload, {class:?}"),
            Fault::Stall => write!(f, "A FIFO server stalls for {STALL_LENGTH} s"),
        }?;
        if self.failure_latency != HEALTHY_LATENCY {
            write!(f, ", {:?} failures", self.failure_latency)?;
        }
        if self.call_timeout != Self::OUTAGE.call_timeout {
            write!(f, ", dropped after {:?}", self.call_timeout)?;
        }
        if let Callers::Workers(worker_count) = self.callers {
            write!(f, ", pool of {worker_count}")?;
        }
        Ok(())
    }
}

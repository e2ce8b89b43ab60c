//! The server's latencies, and the arrival of calls.

use std::f64::consts::TAU;
use std::fmt;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::SmallRng;

const FAST_LATENCY: Duration = Duration::from_millis(10);
const SLOW_LATENCY: Duration = Duration::from_secs(1);

/// The distribution of a request's latency. Requests are independent.
#[derive(Clone, Copy, PartialEq)]
pub enum Latency {
    /// `slow_percent` of the requests take [`SLOW_LATENCY`], and the rest [`FAST_LATENCY`].
    Bimodal { slow_percent: f64 },
    /// The median is [`FAST_LATENCY`].
    LogNormal { sigma: f64 },
}

impl Latency {
    pub fn draw_sample(self, rng: &mut SmallRng) -> Duration {
        match self {
            Self::Bimodal { slow_percent } if rng.random_bool(slow_percent / 100.0) => SLOW_LATENCY,
            Self::Bimodal { .. } => FAST_LATENCY,
            Self::LogNormal { sigma } => {
                // The Box-Muller transform.
                let radius = (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt();
                FAST_LATENCY.mul_f64((sigma * radius * (TAU * rng.random::<f64>()).cos()).exp())
            }
        }
    }
}

impl fmt::Display for Latency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bimodal { slow_percent } => write!(f, "{slow_percent}% of requests take 1 s"),
            Self::LogNormal { sigma } => write!(f, "log-normal, sigma {sigma}"),
        }
    }
}

/// Calls arrive at 1,000 a second, whatever happens to earlier ones.
#[derive(Clone, Copy)]
pub struct Scenario {
    pub warm_up_latency: Latency,
    pub latency: Latency,
    /// How many calls start together.
    pub batch_size: u32,
    /// How many calls are measured.
    pub call_count: u32,
    pub hedge_delay: Duration,
    pub seed: u64,
}

impl Scenario {
    pub const SLOW_TAIL: Self = Self::new(Latency::Bimodal { slow_percent: 2.0 });
    pub const ALL_SLOW: Self = Self::new(Latency::Bimodal { slow_percent: 100.0 });
    pub const LOG_NORMAL: Self = Self::new(Latency::LogNormal { sigma: 1.0 });

    pub const fn new(latency: Latency) -> Self {
        Self {
            warm_up_latency: latency,
            latency,
            batch_size: 1,
            call_count: 100_000,
            hedge_delay: Duration::from_millis(30),
            seed: 1,
        }
    }

    pub const fn with_hedge_ms(self, delay_ms: u64) -> Self {
        Self { hedge_delay: Duration::from_millis(delay_ms), ..self }
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.warm_up_latency != self.latency {
            write!(f, "{}, then ", self.warm_up_latency)?;
        }
        write!(f, "{}; hedge after {:?}", self.latency, self.hedge_delay)?;
        if self.batch_size > 1 {
            write!(f, "; batches of {}", self.batch_size)?;
        }
        Ok(())
    }
}

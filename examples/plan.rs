//! Prints what a retry policy can cost, and whether it fits a function's timeout.
//!
//! ```text
//! cargo run --example plan -- --max 4 --attempt-ms 500 --function-timeout-ms 10000
//! ```

use std::process::ExitCode;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, ValueEnum, value_parser};
use retry_core::cost::{Estimate, Model, Prices};
use retry_core::{ConfigError, Jitter, Policy};

/// Prints what a retry policy can cost. Exits with 1 if it does not fit a limit that you give.
#[derive(Parser)]
#[command(name = "plan", allow_negative_numbers = true)]
struct Plan {
    #[command(flatten, next_help_heading = "Policy, as in #[retry]")]
    policy: PolicyFlags,
    #[command(flatten, next_help_heading = "Function")]
    function: FunctionFlags,
    #[command(flatten, next_help_heading = "Limits")]
    limits: Limits,
}

#[derive(Args)]
struct PolicyFlags {
    /// Attempts in total, the first included [default: 3]
    #[arg(long, conflicts_with = "forever")]
    max: Option<u32>,
    /// No limit on attempts
    #[arg(long)]
    forever: bool,
    /// The backoff after the first attempt
    #[arg(long, default_value_t = Policy::DEFAULT.base_ms())]
    base_ms: u64,
    /// What each backoff is multiplied by to give the next
    #[arg(long, default_value_t = Policy::DEFAULT.factor())]
    factor: f64,
    /// The longest wait [default: 60000, or the base if larger]
    #[arg(long)]
    max_delay_ms: Option<u64>,
    /// How waits are randomised
    #[arg(long, value_enum, ignore_case = true, default_value = "spread")]
    jitter: JitterFlag,
    /// The time for one call, attempts included
    #[arg(long)]
    budget_ms: Option<u64>,
}

#[derive(Args)]
struct FunctionFlags {
    /// How long each attempt takes; with `timeout_ms`, give that
    #[arg(long, default_value_t = 100)]
    attempt_ms: u64,
    /// The memory that is billed
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(1..))]
    memory_mb: u32,
    /// Whose Lambda prices to use (first tier, October 2026)
    #[arg(long, value_enum, ignore_case = true, default_value = "x86")]
    arch: Arch,
    /// Another price for one GB-second
    #[arg(long, value_name = "DOLLARS")]
    gb_second_price: Option<f64>,
    /// Another fee for one invocation
    #[arg(long, value_name = "DOLLARS")]
    invocation_price: Option<f64>,
    /// What the dependency charges for each request
    #[arg(long, value_name = "DOLLARS", default_value_t = 0.0)]
    request_price: f64,
    /// The attempts of each outer layer, such as a queue's deliveries: 3, or 3,2
    #[arg(long, value_delimiter = ',', value_parser = value_parser!(u32).range(1..))]
    outer: Vec<u32>,
}

#[derive(Args)]
struct Limits {
    /// The timeout of the whole function
    #[arg(long)]
    function_timeout_ms: Option<u64>,
    /// The function's other work
    #[arg(long, default_value_t = 0, requires = "function_timeout_ms")]
    work_ms: u64,
    /// Time to keep spare
    #[arg(long, default_value_t = 0, requires = "function_timeout_ms")]
    margin_ms: u64,
    /// The most that one call may cost, with every repeat by the outer layers
    #[arg(long, value_name = "DOLLARS", value_parser = parse_dollars)]
    spend: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum JitterFlag {
    Spread,
    Full,
    Decorrelated,
    None,
}

#[derive(Clone, Copy, ValueEnum)]
enum Arch {
    #[value(alias = "x86_64")]
    X86,
    #[value(alias = "arm64")]
    Arm,
}

fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().parse().ok().filter(|amount| (0.0..f64::INFINITY).contains(amount));
    amount.ok_or("expected an amount of at least 0, such as 0.0001")
}

impl PolicyFlags {
    fn build(&self) -> Result<Policy, ConfigError> {
        let jitter = match self.jitter {
            JitterFlag::Spread => Jitter::Spread,
            JitterFlag::Full => Jitter::Full,
            JitterFlag::Decorrelated => Jitter::Decorrelated,
            JitterFlag::None => Jitter::None,
        };
        let mut policy = Policy::builder().base_ms(self.base_ms).factor(self.factor).jitter(jitter);
        policy = self.max.map_or(policy, |max| policy.max(max));
        policy = self.max_delay_ms.map_or(policy, |ms| policy.max_delay_ms(ms));
        policy = self.budget_ms.map_or(policy, |ms| policy.budget_ms(ms));
        if self.forever { policy.forever() } else { policy }.build()
    }
}

impl FunctionFlags {
    fn build(&self) -> Result<Model, ConfigError> {
        let listed = match self.arch {
            Arch::X86 => Prices::LAMBDA_X86,
            Arch::Arm => Prices::LAMBDA_ARM,
        };
        let prices = Prices::new(
            self.gb_second_price.unwrap_or(listed.gb_second()),
            self.invocation_price.unwrap_or(listed.invocation()),
        )?
        .with_request_price(self.request_price)?;
        let attempt = Duration::from_millis(self.attempt_ms);
        Ok(Model { attempt, memory_mb: self.memory_mb, prices })
    }
}

impl Limits {
    /// Prints a verdict on each limit, and returns whether the worst case of `policy` fits them all.
    fn check_policy(&self, model: &Model, policy: &Policy, outer: &[u32]) -> bool {
        let worst = model.worst(policy);
        let in_time = self.function_timeout_ms.is_none_or(|timeout_ms| {
            let [timeout, work, margin] =
                [timeout_ms, self.work_ms, self.margin_ms].map(Duration::from_millis);
            let fits = worst.is_some_and(|worst| worst.total + work + margin <= timeout);
            let budget = model.largest_budget(timeout, work, margin);
            print_verdict(&format!("the {timeout:?} timeout"), fits, budget);
            fits
        });
        let affordable = self.spend.is_none_or(|limit| {
            let fits = worst.is_some_and(|worst| worst.cost_with_outer(outer) <= limit);
            let limit_per_repeat =
                outer.iter().fold(limit, |limit, &layer| limit / f64::from(layer));
            let budget = model.budget_for_policy(policy, limit_per_repeat);
            print_verdict(&format!("${limit} a call"), fits, budget);
            fits
        });
        in_time && affordable
    }
}

fn print_verdict(limit: &str, fits: bool, budget: Option<Duration>) {
    let verdict = if fits { "fits" } else { "does not fit" };
    let advice = budget.map_or("There is no room for a retry".into(), |budget| {
        format!("The largest budget that fits is budget_ms = {}", budget.as_millis())
    });
    println!("\nThe policy {verdict} {limit}. {advice}.");
}

fn print_table(best: Estimate, worst: Option<Estimate>, outer: &[u32]) {
    let row = |name: &str, cell: &dyn Fn(Estimate) -> String| {
        println!("{name:<20} {:>12} {:>12}", cell(best), worst.map_or("no limit".into(), cell));
    };
    println!("{:<20} {:>12} {:>12}", "", "best", "worst");
    row("attempts", &|case| case.attempts.to_string());
    row("waiting, s", &|case| format!("{:.3}", case.waiting.as_secs_f64()));
    row("total time, s", &|case| format!("{:.3}", case.total.as_secs_f64()));
    row("GB-seconds", &|case| format!("{:.3}", case.gb_seconds));
    row("$ a call", &|case| format!("{:.8}", case.cost));
    row("$ a million calls", &|case| format!("{:.2}", case.cost * 1e6));
    if let (Some(worst), [_, ..]) = (worst, outer) {
        let (request_count, cost) = (worst.requests(outer), worst.cost_with_outer(outer));
        println!("\nWith the outer layers, up to {request_count} requests and ${cost:.8} a call.");
    }
}

/// Exits as for any other bad flag.
fn unwrap_or_exit<T>(built: Result<T, ConfigError>) -> T {
    built.unwrap_or_else(|error| Plan::command().error(ErrorKind::ValueValidation, error).exit())
}

fn main() -> ExitCode {
    let plan = Plan::parse();
    let policy = unwrap_or_exit(plan.policy.build());
    let model = unwrap_or_exit(plan.function.build());
    let outer = &plan.function.outer;
    print_table(model.best(), model.worst(&policy), outer);
    if plan.limits.check_policy(&model, &policy, outer) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

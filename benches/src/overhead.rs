//! What each interface adds to a call that succeeds on its first attempt.

use std::hint::black_box;

use anyhow::Result;
use backon::BackoffBuilder;
use layered::Service as _;
use retry_core::{Class, Policy, Step, Stepper};

use crate::contenders::{ours, peers, plain};
use crate::operation::{Error, Large, Operation, Ready, Yields, compute};
use crate::timing::{Contender, time_contenders};

pub fn run() -> Result<()> {
    let runtime = crate::build_runtime()?;
    // Inside a task, as users' code is.
    Ok(runtime.block_on(runtime.spawn(async { print_tables() }))?)
}

fn print_tables() {
    compare_futures::<Ready>();
    compare_futures::<Yields>();
    compare_futures::<Large>();
    print_table(
        "blocking",
        vec![Contender::blocking("bare call", compute)],
        vec![Contender::blocking("#[retry]", ours::blocking)],
        vec![Contender::blocking("backon", peers::backon_blocking)],
    );
    compare_steppers();
}

fn compare_futures<O: Operation>() {
    let title = |what| format!("{what}, {}", O::NAME);
    let bare = || Contender::future("bare call", plain::bare::<O>);
    let (policy, backon) = (black_box(Policy::DEFAULT), black_box(peers::BACKON));
    let execution_policy = peers::execution_policy_builder().build();
    let seatbelt = peers::seatbelt::<O>();
    print_table(
        &title("retry"),
        vec![bare(), Contender::future("hand-written loop", plain::hand_written::<O>)],
        vec![
            Contender::future("#[retry]", ours::attribute::<O>),
            Contender::future("retry_block!", ours::block::<O>),
            Contender::future("delays", ours::with_delays::<O>),
            Contender::future("base = DURATION, map_err", ours::with_map_err::<O>),
            Contender::future("throttle = SHARED", ours::with_throttle::<O>),
        ],
        vec![
            Contender::future("tokio-retry", peers::tokio_retry::<O>),
            Contender::future("tryhard", peers::tryhard::<O>),
            Contender::future("backon", peers::backon::<O>),
            Contender::future("execution-policy", |input| {
                peers::execution_policy::<O>(&execution_policy, input)
            }),
            Contender::future("seatbelt", |input| seatbelt.execute(input)),
        ],
    );
    print_table(
        &title("one call inside another"),
        vec![bare()],
        vec![Contender::future("#[retry]", ours::nested::<O>)],
        vec![Contender::future("tokio-retry", peers::tokio_retry_nested::<O>)],
    );
    print_table(
        &title("budget"),
        vec![bare(), Contender::future("one clock read", plain::with_clock_read::<O>)],
        vec![Contender::future("budget_ms", ours::with_budget::<O>)],
        vec![Contender::future("backoff", peers::backoff::<O>)],
    );
    print_table(
        &title("run-time policy"),
        vec![bare()],
        vec![Contender::future("policy = EXPR", |input| ours::with_policy::<O>(&policy, input))],
        vec![Contender::future("backon", |input| peers::backon_with_policy::<O>(&backon, input))],
    );
    print_table(
        &title("timeout"),
        vec![bare()],
        vec![Contender::future("timeout_ms", ours::with_timeout::<O>)],
        vec![Contender::future("tokio::time::timeout, no retry", plain::with_timeout::<O>)],
    );
    crate::layers::compare::<O>();
    let with_breaker = peers::execution_policy_with_breaker().build();
    print_table(
        &title("breaker"),
        vec![bare()],
        vec![Contender::future("breaker", ours::with_breaker::<O>)],
        vec![Contender::future("execution-policy", |input| {
            peers::execution_policy::<O>(&with_breaker, input)
        })],
    );
    let (with_all, seatbelt) =
        (peers::execution_policy_with_all().build(), peers::seatbelt_with_all::<O>());
    print_table(
        &title("timeout and breaker"),
        vec![bare()],
        vec![Contender::future("timeout_ms, breaker", ours::with_timeout_and_breaker::<O>)],
        vec![
            Contender::future("execution-policy", |input| {
                peers::execution_policy::<O>(&with_all, input)
            }),
            Contender::future("seatbelt", |input| seatbelt.execute(input)),
        ],
    );
}

/// A schedule has no first-try path, so this makes one and takes two waits from it.
fn compare_steppers() {
    let (policy, backon) = (black_box(Policy::DEFAULT), black_box(peers::BACKON));
    let ours = |input| {
        let mut stepper = Stepper::new(policy);
        let mut wait =
            || matches!(black_box(stepper.next(&black_box(Class::Transient))), Step::Wait(_));
        if wait() && wait() { Ok(input) } else { Err(Error::Busy) }
    };
    let theirs = |input| {
        let mut schedule = backon.build();
        let mut wait = || black_box(schedule.next()).is_some();
        if wait() && wait() { Ok(input) } else { Err(Error::Busy) }
    };
    print_table(
        "a new schedule and two waits",
        vec![Contender::blocking("nothing", Ok)],
        vec![Contender::blocking("Stepper", ours)],
        vec![Contender::blocking("backon", theirs)],
    );
}

/// Prints what each contender adds to the first of `references`, and ours over the best peer's.
#[expect(clippy::cast_precision_loss, reason = "sizes are small")]
pub fn print_table<'a>(
    title: &str,
    references: Vec<Contender<'a>>,
    ours: Vec<Contender<'a>>,
    peers: Vec<Contender<'a>>,
) {
    let our_rows = references.len()..references.len() + ours.len();
    let mut all: Vec<_> = [references, ours, peers].into_iter().flatten().collect();
    let times = time_contenders(&mut all);
    let sizes: Vec<_> = all.iter().map(|contender| contender.bytes.unwrap_or(0) as f64).collect();

    println!("\n{title}: {} takes {:.1} ns", all[0].name, times[0]);
    for (row, contender) in all.iter().enumerate().skip(1) {
        let cell = |values: &[f64], unit: &str, digits: usize| {
            let added = values[row] - values[0];
            let best = values[our_rows.end..].iter().map(|peer| peer - values[0]).reduce(f64::min);
            let ratio = best
                .filter(|_| our_rows.contains(&row))
                .map(|best| format!("{:.2}x", added / best));
            format!("{added:>+8.digits$} {unit} {:6}", ratio.unwrap_or_default())
        };
        let bytes = contender.bytes.map(|_| cell(&sizes, "bytes", 0));
        println!("  {:32}{}{}", contender.name, cell(&times, "ns", 1), bytes.unwrap_or_default());
    }
}

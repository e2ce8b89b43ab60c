use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::Once;
use std::time::Duration;

use retry_core::testing::Harness;
use retry_core::{retry, retry_block};
use tokio::time::{Instant, sleep};

use crate::{ApiError, DENIED, NO_REPLY, SECRET, Status, UNAVAILABLE, fetch, fetch_hedged};

thread_local! {
    static OUTPUT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

struct ThisThread;

impl Write for ThisThread {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        OUTPUT.with_borrow_mut(|output| output.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Call it before anything logs. `tracing` caches for all threads whether a line is wanted, so a
/// test that logs while the subscriber is being set could silence that line for the others.
pub fn subscribe() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let format = tracing_subscriber::fmt().without_time().with_ansi(false);
        format.with_max_level(tracing::Level::TRACE).with_writer(|| ThisThread).init();
    });
}

/// The lines that `call` logs, at every level.
async fn collect_logs(call: impl Future) -> Vec<String> {
    subscribe();
    OUTPUT.take();
    call.await;
    String::from_utf8(OUTPUT.take()).unwrap().lines().map(|line| line.trim().to_owned()).collect()
}

#[tokio::test]
async fn a_first_try_success_logs_nothing_even_when_observed() {
    assert_eq!(collect_logs(fetch(&[])).await, [""; 0]);
    assert_eq!(collect_logs(Harness::new().run(fetch(&[]))).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_and_a_recovery_have_every_field() {
    assert_eq!(
        collect_logs(fetch(&[UNAVAILABLE, ApiError::SlowDown])).await,
        [
            r#"INFO retry_core: retrying operation="fetch" attempt=1 outcome="retrying" class="transient" category="Unavailable" elapsed_ms=0 wait_ms=10"#,
            r#"INFO retry_core: retrying operation="fetch" attempt=2 outcome="retrying" class="rate_limited" category="SlowDown" elapsed_ms=10 wait_ms=500"#,
            r#"INFO retry_core: recovered operation="fetch" attempt=3 outcome="recovered" elapsed_ms=510"#,
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_give_up_has_its_reason_the_status_and_the_time_since_the_budget_began() {
    let call = retry_block!(name = "slow", max = 1, budget_ms = 1000, async {
        sleep(Duration::from_millis(70)).await;
        Err::<(), _>(Status(503))
    });
    assert_eq!(
        collect_logs(call).await,
        [
            r#"WARN retry_core: gave up: no attempts are left operation="slow" attempt=1 outcome="gave_up" class="transient" http_status=503 elapsed_ms=70 reason="attempts""#
        ]
    );
}

#[track_caller]
fn assert_one_line(lines: &[String], parts: &[&str]) {
    assert!(lines.len() == 1 && parts.iter().all(|part| lines[0].contains(part)), "{lines:#?}");
}

#[tokio::test]
async fn a_permanent_error_is_no_warning() {
    assert_one_line(&collect_logs(fetch(&[DENIED])).await, &["INFO", r#"reason="permanent""#]);
}

#[tokio::test]
async fn an_uncertain_failure_says_that_idempotent_would_allow_a_retry() {
    let parts = ["WARN", "`idempotent` would allow a retry", r#"reason="uncertain""#];
    assert_one_line(&collect_logs(fetch(&[NO_REPLY])).await, &parts);
}

#[tokio::test]
async fn a_give_up_after_a_write_never_suggests_idempotent_unconditionally() {
    let marked_write = retry_block!(async {
        retry_core::mark_applied();
        Err::<(), _>(UNAVAILABLE)
    });
    let lines = collect_logs(marked_write).await;
    assert_one_line(
        &lines,
        &["retry the later steps separately", "if the write is safe to repeat"],
    );

    let nested_write = retry_block!(async {
        retry_block!(async { Ok::<_, ApiError>(()) }).await?;
        Err::<(), _>(UNAVAILABLE)
    });
    assert_one_line(
        &collect_logs(nested_write).await,
        &["if it is safe to repeat, `idempotent` on it"],
    );
}

#[retry(on(ApiError))]
async fn erased(error: fn() -> anyhow::Error) -> anyhow::Result<()> {
    Err(error())
}

#[tokio::test]
async fn an_erased_error_says_when_none_of_its_types_matched() {
    let unmatched = collect_logs(erased(|| anyhow::anyhow!("other"))).await;
    assert_one_line(&unmatched, &["none of the types in `on(..)`"]);
    let matched = collect_logs(erased(|| DENIED.into())).await;
    assert_one_line(&matched, &["the error is permanent", r#"category="Denied""#]);
}

#[test]
fn a_missing_timer_is_named_with_its_remedy() {
    let lines = smol::block_on(collect_logs(fetch(&[UNAVAILABLE])));
    assert_one_line(&lines, &["WARN", "there is no timer", "`sleep`", r#"reason="no_timer""#]);
}

#[tokio::test(start_paused = true)]
async fn the_logged_wait_is_the_one_that_passes() {
    for error in [UNAVAILABLE, ApiError::SlowDown] {
        let mut starts = Vec::new();
        let lines = collect_logs(retry_block!(max = 6, base_ms = 10, keep(starts), async {
            starts.push(Instant::now());
            Err::<(), _>(error.clone())
        }))
        .await;
        let waits = lines.iter().filter_map(|line| line.split_once("wait_ms="));
        let waits: Vec<u128> = waits.map(|(_, ms)| ms.parse().unwrap()).collect();
        let passed: Vec<_> = starts.windows(2).map(|two| (two[1] - two[0]).as_millis()).collect();
        assert_eq!((waits.len(), waits), (5, passed));
    }
}

#[tokio::test]
async fn a_secret_in_an_error_or_an_argument_reaches_no_log_or_event() {
    let harness = Harness::new();
    let lines = collect_logs(harness.run(async {
        for errors in [&[UNAVAILABLE][..], &[UNAVAILABLE; 3], &[NO_REPLY], &[DENIED]] {
            assert!(format!("{:?}", fetch(errors).await).contains(SECRET));
        }
        erased(|| anyhow::anyhow!(SECRET)).await.unwrap_err();
        erased(|| anyhow::Error::new(DENIED).context(SECRET)).await.unwrap_err();
        retry_block!(max = 1, { Err::<(), _>(io::Error::other(SECRET)) }).unwrap_err();
    }))
    .await;
    assert_eq!((lines.len(), harness.events().len()), (10, 10));
    assert!(!format!("{lines:?} {:?}", harness.events()).contains(SECRET));
}

#[tokio::test]
async fn a_stop_for_an_effect_names_its_cause_and_the_remedy() {
    use retry_core::request::RequestGuard;

    #[retry]
    fn charge_card() -> io::Result<()> {
        Ok(())
    }

    let cases: [(fn(), _, _); 3] = [
        (|| charge_card().unwrap(), "charge_card", "`idempotent` on it"),
        (
            || drop(RequestGuard::start_write("POST https://shop")),
            "POST https://shop",
            "`send_idempotent`",
        ),
        (retry_core::mark_applied, "mark_applied", "`idempotent` on this call"),
    ];
    for (step, name, remedy) in cases {
        let call = retry_block!(async {
            step();
            Err::<(), _>(UNAVAILABLE)
        });
        let [line] = &collect_logs(call).await[..] else { panic!("expected one line") };
        assert!(line.contains(&format!("effect={name:?}")) && line.contains(remedy), "{line}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_change_of_a_breaker_is_logged() {
    assert_eq!(
        collect_logs(crate::cycle_breaker()).await,
        [
            r#"WARN retry_core: breaker changed state breaker="search" state="open""#,
            r#"INFO retry_core: breaker changed state breaker="search" state="half_open""#,
            r#"INFO retry_core: breaker changed state breaker="search" state="closed""#,
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn the_hedge_field_marks_the_records_of_a_hedge() {
    let hedging = r#"DEBUG retry_core: hedging operation="hedged" attempt=2 outcome="hedging" hedge=true elapsed_ms=0"#;
    assert_eq!(
        collect_logs(fetch_hedged([1000, 10], [Ok(()), Ok(())])).await,
        [
            hedging,
            r#"DEBUG retry_core: the other attempt decides operation="hedged" attempt=2 outcome="superseded" elapsed_ms=0"#,
            r#"INFO retry_core: recovered operation="hedged" attempt=2 outcome="recovered" hedge=true elapsed_ms=0"#,
        ]
    );
    assert_eq!(
        collect_logs(fetch_hedged([1000, 10], [Ok(()), Err(UNAVAILABLE)])).await,
        [
            hedging,
            r#"DEBUG retry_core: the other attempt decides operation="hedged" attempt=2 outcome="superseded" class="transient" category="Unavailable" hedge=true elapsed_ms=0"#,
            r#"INFO retry_core: recovered operation="hedged" attempt=2 outcome="recovered" elapsed_ms=0"#,
        ]
    );
}

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use metrics_exporter_prometheus::PrometheusBuilder;
use retry_core::{Breaker, retry_block};
use tokio::time::timeout;

use crate::logs::subscribe;
use crate::{ApiError, DENIED, NO_REPLY, SECRET, UNAVAILABLE, blocking, fetch, fetch_hedged};

/// What Prometheus would scrape after `calls`, by series, without the quantiles.
async fn scrape_metrics(calls: impl Future) -> BTreeMap<String, f64> {
    subscribe();
    let recorder = PrometheusBuilder::new().build_recorder();
    let _local = metrics::set_default_local_recorder(&recorder);
    calls.await;
    let page = recorder.handle().render();
    assert!(!page.contains(SECRET));
    page.lines()
        .filter(|line| line.starts_with("retry_") && !line.contains("quantile"))
        .map(|line| line.rsplit_once(' ').unwrap())
        .map(|(series, value)| (series.to_owned(), value.parse().unwrap()))
        .collect()
}

#[track_caller]
fn assert_series(scraped: &BTreeMap<String, f64>, expected: &[(&str, f64)]) {
    assert_eq!(scraped.len(), expected.len(), "{scraped:#?}");
    for (series, value) in expected {
        let found = scraped.get(*series);
        assert!(found.is_some_and(|found| (found - value).abs() < 1e-6), "{series}: {scraped:#?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_thousand_calls_with_1350_attempts_read_as_an_amplification_of_1_35() {
    let mix = [
        (700, &[][..]),
        (150, &[UNAVAILABLE]),
        (100, &[ApiError::SlowDown, DENIED]),
        (50, &[UNAVAILABLE; 3]),
    ];
    let scraped = scrape_metrics(async {
        for (calls, errors) in mix {
            for _ in 0..calls {
                let _ = fetch(errors).await;
            }
        }
    })
    .await;
    assert_series(
        &scraped,
        &[
            (r#"retry_calls_total{operation="fetch"}"#, 1000.0),
            (r#"retry_attempts_total{operation="fetch"}"#, 1350.0),
            (r#"retry_wait_seconds_count{operation="fetch",class="transient"}"#, 250.0),
            (r#"retry_wait_seconds_sum{operation="fetch",class="transient"}"#, 3.0),
            (r#"retry_wait_seconds_count{operation="fetch",class="rate_limited"}"#, 100.0),
            (r#"retry_wait_seconds_sum{operation="fetch",class="rate_limited"}"#, 50.0),
            (r#"retry_give_ups_total{operation="fetch",reason="permanent"}"#, 100.0),
            (r#"retry_give_ups_total{operation="fetch",reason="attempts"}"#, 50.0),
        ],
    );
}

#[tokio::test]
async fn operations_are_apart_and_a_recorder_installed_late_hears_later_calls() {
    subscribe();
    blocking(0).unwrap();
    let scraped = scrape_metrics(async { (blocking(0), fetch(&[NO_REPLY]).await) }).await;
    assert_series(
        &scraped,
        &[
            (r#"retry_calls_total{operation="blocking"}"#, 1.0),
            (r#"retry_attempts_total{operation="blocking"}"#, 1.0),
            (r#"retry_calls_total{operation="fetch"}"#, 1.0),
            (r#"retry_attempts_total{operation="fetch"}"#, 1.0),
            (r#"retry_give_ups_total{operation="fetch",reason="uncertain"}"#, 1.0),
        ],
    );
}

#[tokio::test]
async fn a_call_that_the_breaker_refuses_makes_no_attempt() {
    let breaker = Breaker::new();
    breaker.open_for(Duration::from_secs(30));
    let call = retry_block!(name = "refused", breaker = breaker, async { io::Result::Ok(()) });
    assert_series(
        &scrape_metrics(call).await,
        &[
            (r#"retry_calls_total{operation="refused"}"#, 1.0),
            (r#"retry_give_ups_total{operation="refused",reason="breaker_open"}"#, 1.0),
        ],
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_that_ends_during_a_wait_counts_once() {
    let dropped = timeout(Duration::from_millis(5), fetch(&[UNAVAILABLE]));
    let cancelled = retry_block!(name = "fetch", cancel = async {}, async {
        Err::<(), io::Error>(io::ErrorKind::ConnectionRefused.into())
    });
    let scraped = scrape_metrics(async { (dropped.await, cancelled.await) }).await;
    let counts = ["calls", "attempts"]
        .map(|name| scraped[&format!(r#"retry_{name}_total{{operation="fetch"}}"#)].to_string());
    assert_eq!(counts, ["2", "2"]);
}

#[tokio::test(start_paused = true)]
async fn each_change_of_a_breaker_is_counted() {
    let series = scrape_metrics(crate::cycle_breaker()).await;
    assert_series(
        &series,
        &[
            (r#"retry_breaker_transitions_total{breaker="search",state="open"}"#, 1.0),
            (r#"retry_breaker_transitions_total{breaker="search",state="half_open"}"#, 1.0),
            (r#"retry_breaker_transitions_total{breaker="search",state="closed"}"#, 1.0),
        ],
    );
}

#[tokio::test(start_paused = true)]
async fn hedges_are_counted_apart_from_retries() {
    let scraped = scrape_metrics(async {
        // No hedge, two that win, and one that loses.
        for latencies_ms in [[10, 10], [1000, 10], [1000, 10], [35, 10]] {
            fetch_hedged(latencies_ms, [Ok(()), Ok(())]).await.unwrap();
        }
        fetch_hedged([1000, 10], [Ok(()), Err(DENIED)]).await.unwrap_err();
        let dropped = fetch_hedged([1000, 1000], [Ok(()), Ok(())]);
        timeout(Duration::from_millis(100), dropped).await.unwrap_err();
    })
    .await;
    assert_series(
        &scraped,
        &[
            (r#"retry_calls_total{operation="hedged"}"#, 6.0),
            (r#"retry_attempts_total{operation="hedged"}"#, 11.0),
            (r#"retry_hedges_total{operation="hedged",outcome="started"}"#, 5.0),
            (r#"retry_hedges_total{operation="hedged",outcome="won"}"#, 2.0),
            (r#"retry_give_ups_total{operation="hedged",reason="permanent"}"#, 1.0),
        ],
    );
}

#[test]
fn no_count_is_lost_when_recorders_replace_each_other() {
    fn make_calls() {
        (0..3000).for_each(|_| retry_block!(name = "frequent", { io::Result::Ok(()) }).unwrap());
    }

    subscribe();
    let series = |count| format!("retry_calls_total{{operation=\"frequent\"}} {count}\n");
    make_calls();
    let global = PrometheusBuilder::new().install_recorder().unwrap();
    for round in 1..=2 {
        make_calls();
        assert!(global.render().contains(&series(round * 3000)));
        // Each is at the same address as the last.
        for _ in 0..2 {
            let local = PrometheusBuilder::new().build_recorder();
            metrics::with_local_recorder(&local, make_calls);
            assert!(local.handle().render().contains(&series(3000)));
        }
    }
}

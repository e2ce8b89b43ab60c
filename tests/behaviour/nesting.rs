//! Retries inside retries add up; they do not multiply.

use std::io;
use std::pin::pin;
use std::task::Poll;

use retry_core::testing::Harness;
use retry_core::{StopReason, policy, retry, retry_block};

use crate::support::*;

#[retry(throttle = off, idempotent)]
async fn read_idempotently(service: &Service) -> Reply {
    service.send_request().await
}

#[retry(throttle = off)]
async fn call_two_layers(service: &Service) -> Reply {
    call_with_three_attempts(service).await
}

#[retry(throttle = off)]
async fn call_three_layers(service: &Service) -> Reply {
    call_two_layers(service).await
}

#[tokio::test(start_paused = true)]
async fn three_in_three_make_five_requests() {
    use StopReason::{Attempts, Nested};
    let service = Service::failing_with(Busy).with_latency_ms(10);
    let expected = (Err(Busy), vec![Attempts, Nested, Nested, Attempts]);
    assert_eq!(collect_stop_reasons(call_two_layers(&service)).await, expected);
    assert_eq!(service.get_request_count(), 5);
}

#[tokio::test(start_paused = true)]
async fn three_layers_make_seven_and_so_does_a_later_call() {
    for _ in 0..2 {
        let service = Service::failing_with(Busy).with_latency_ms(10);
        assert_eq!(call_three_layers(&service).await, Err(Busy));
        assert_eq!(service.get_request_count(), 7);
    }
}

#[tokio::test(start_paused = true)]
async fn blocking_code_and_blocks_follow_the_same_rule() {
    let service = Service::failing_with(Busy);
    let two = || retry_block!({ call_blocking_with_three_attempts(&service) });
    Harness::new().run_blocking(two).unwrap_err();
    assert_eq!(service.get_request_count(), 5);
    Harness::new().run(retry_block!(async { two() })).await.unwrap_err();
    assert_eq!(service.get_request_count(), 5 + 7);
}

#[tokio::test(start_paused = true)]
async fn it_holds_through_a_converted_error_and_awaited_clean_up() {
    let service = Service::failing_with(Busy);
    let call = retry_block!(async {
        let reply = call_with_three_attempts(&service).await;
        sleep_ms(50).await;
        read_idempotently(&Service::recovering_after([Busy])).await.unwrap();
        reply.map_err(|_| io::Error::from(io::ErrorKind::ConnectionRefused))
    });
    call.await.unwrap_err();
    assert_eq!(service.get_request_count(), 5);
}

#[tokio::test(start_paused = true)]
async fn running_out_of_budget_counts_too() {
    let service = Service::failing_with(Busy);
    let policy = policy!(max = 9, base_ms = 100, jitter = none, budget_ms = 400);
    retry_block!(async { call_with_policy(policy, &service).await }).await.unwrap_err();
    assert_eq!(service.get_request_count(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_sibling_keeps_all_of_its_attempts() {
    let (nested, sibling) = (Service::failing_with(Busy), Service::failing_with(Busy));
    let _ = tokio::join!(call_two_layers(&nested), async {
        for _ in 0..4 {
            call_with_three_attempts(&sibling).await.unwrap_err();
        }
    });
    assert_eq!((nested.get_request_count(), sibling.get_request_count()), (5, 12));
}

#[tokio::test(start_paused = true)]
async fn a_sibling_that_runs_out_limits_no_other_call() {
    let (service, sibling) = (Service::failing_with(Busy), Service::failing_with(Busy));
    let outer = retry_block!(max = 2, attempt = attempt, async {
        sleep_ms(1000).await;
        if attempt.number() == 1 { Err(Busy) } else { call_with_three_attempts(&service).await }
    });
    let _ = tokio::join!(outer, call_with_three_attempts(&sibling));
    assert_eq!(service.get_request_count(), 3);
}

#[tokio::test(start_paused = true)]
async fn only_the_function_that_ran_out_is_limited() {
    let (first, second) = (Service::failing_with(Busy), Service::failing_with(Busy));
    let call = retry_block!(attempt = attempt, async {
        if attempt.number() > 1 {
            call_with_policy(policy!(max = 4), &second).await.unwrap_err();
        }
        call_with_three_attempts(&first).await
    });
    call.await.unwrap_err();
    assert_eq!((first.get_request_count(), second.get_request_count()), (3 + 1 + 1, 4 + 1));
}

#[tokio::test(start_paused = true)]
async fn within_one_attempt_nothing_is_limited() {
    let service = Service::failing_with(Busy);
    let call = retry_block!(max = 2, async {
        call_with_three_attempts(&service).await.or(call_with_three_attempts(&service).await)
    });
    call.await.unwrap_err();
    assert_eq!(service.get_request_count(), 3 + 3 + 1 + 1);
}

#[tokio::test(start_paused = true)]
async fn it_holds_when_the_same_function_succeeds_for_other_hosts() {
    for host_count in 2..=9 {
        for dead_index in 0..host_count {
            let (healthy, dead) = (Service::healthy(), Service::failing_with(Busy));
            let call = retry_block!(idempotent, max = 4, async {
                let mut result = Ok(0);
                for index in 0..host_count {
                    result = result.and(
                        call_with_three_attempts(if index == dead_index {
                            &dead
                        } else {
                            &healthy
                        })
                        .await,
                    );
                }
                result
            });
            call.await.unwrap_err();
            assert_eq!(
                dead.get_request_count(),
                3 + 1 + 1 + 1,
                "host {dead_index} of {host_count}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn more_successes_than_in_the_previous_attempt_restore_the_attempts() {
    // The successes before the failing call in each outer attempt, and that call's requests.
    for (success_counts, expected) in [
        ([0, 9, 9], 3 + 3 + 1),
        ([0, 8, 8], 3 + 1 + 1),
        ([0, 2, 3], 3 + 1 + 3),
        ([0, 2, 1], 3 + 1 + 1),
    ] {
        let (healthy, dead) = (Service::healthy(), Service::failing_with(Busy));
        let call = retry_block!(idempotent, attempt = attempt, async {
            for _ in 0..success_counts[attempt.number() as usize - 1] {
                call_with_three_attempts(&healthy).await?;
            }
            call_with_three_attempts(&dead).await
        });
        call.await.unwrap_err();
        assert_eq!(dead.get_request_count(), expected, "{success_counts:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_attempt_in_which_the_function_only_succeeds_restores_its_attempts() {
    let (healthy, dead) = (Service::healthy(), Service::failing_with(Busy));
    let call = retry_block!(idempotent, attempt = attempt, async {
        call_with_three_attempts(if attempt.number() == 2 { &healthy } else { &dead }).await?;
        Reply::Err(Busy)
    });
    call.await.unwrap_err();
    assert_eq!(dead.get_request_count(), 3 + 3);
}

#[tokio::test(start_paused = true)]
async fn a_function_that_recovered_or_could_not_retry_is_not_limited() {
    for first_call in [vec![Some(Busy), None], vec![Some(Busy), Some(Invalid)]] {
        let service = Service::with_script(first_call.into_iter().chain([Some(Busy)]));
        let call = retry_block!(max = 2, async {
            read_idempotently(&service).await.and(Reply::Err(Busy)).or(Reply::Err(Busy))
        });
        call.await.unwrap_err();
        assert_eq!(service.get_request_count(), 2 + 3);
    }
}

#[tokio::test(start_paused = true)]
async fn polling_is_never_limited() {
    let service = Service::healthy();
    let call = retry_block!(async {
        retry_block!(when_ok = |_| true, async { service.send_request_blocking() }).await?;
        Reply::Err(Busy)
    });
    call.await.unwrap_err();
    assert_eq!(service.get_request_count(), 9);
}

#[test]
fn it_holds_when_every_poll_is_on_a_new_thread() {
    let service = Service::failing_with(Busy);
    let mut call = pin!(Harness::new().run(call_three_layers(&service)));
    let mut poll = || std::thread::scope(|scope| scope.spawn(|| poll_once(call.as_mut())).join());
    while poll().unwrap() == Poll::Pending {}
    assert_eq!(service.get_request_count(), 7);
}

#[tokio::test(start_paused = true)]
async fn running_out_just_before_the_enclosing_call_does_not_count() {
    let service = Service::failing_with(Busy);
    call_with_three_attempts(&service).await.unwrap_err();
    let call = retry_block!(max = 2, attempt = attempt, async {
        match attempt.number() {
            1 => call_with_policy(policy!(), &Service::failing_with(Busy)).await,
            _ => call_with_three_attempts(&service).await,
        }
    });
    call.await.unwrap_err();
    assert_eq!(service.get_request_count(), 3 + 3);
}

/// Some of more than 64 functions must share a bit in the set that tracks them.
#[test]
fn it_holds_for_any_number_of_functions() {
    type Function = fn(&Service) -> Reply;
    macro_rules! eightfold {
        ($item:expr) => {
            [$item, $item, $item, $item, $item, $item, $item, $item]
        };
    }
    let table: [[Function; 8]; 8] = eightfold!(eightfold!(|service| {
        retry_block!(base_ms = 0, throttle = off, { service.send_request_blocking() })
    }));
    let functions = [table.as_flattened(), &[call_blocking_with_three_attempts]].concat();

    for count in 1..=functions.len() {
        let service = Service::failing_with(Busy);
        let all =
            || functions[..count].iter().map(|call| call(&service)).fold(Err(Busy), Reply::or);
        Harness::new().run_blocking(|| retry_block!(max = 2, { all() })).unwrap_err();
        assert_eq!(service.get_request_count(), count * (3 + 1));
    }
}

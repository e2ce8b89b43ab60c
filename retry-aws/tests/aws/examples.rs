//! The `orders` example against moto, as a child process, and the template.

#![expect(clippy::duplicate_mod, reason = "each example includes the worker")]

#[expect(dead_code, reason = "its `main` starts a runtime, which the test has")]
#[path = "../../examples/order_worker/main.rs"]
pub mod order_worker;
#[path = "../../examples/orders/main.rs"]
pub mod orders;

use std::process::{Command, ExitCode};

use self::orders::stack::sum_cents;
use crate::process::{build_child_command, is_child};
use crate::support::{make_moto_config, moto_endpoint};

#[test]
fn the_orders_example_needs_an_endpoint_and_ends_the_same_way_twice() {
    if is_child() {
        std::process::exit((orders::main() != ExitCode::SUCCESS).into());
    }
    let mut command = build_child_command(
        "examples::the_orders_example_needs_an_endpoint_and_ends_the_same_way_twice",
    );
    let command = command.as_std_mut();
    let refusal = command.output().unwrap();
    assert!(!refusal.status.success());
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("set AWS_ENDPOINT_URL"));

    let config = make_moto_config();
    for _ in 0..2 {
        let output = command.env("AWS_ENDPOINT_URL", moto_endpoint()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let printed = String::from_utf8(output.stdout).unwrap();
        for line in [
            "for 31 deliveries of 26 messages",
            // Two for each order, one for each duplicate, and a claim that was given up.
            " 46 idempotency PutItem",
            " 1 idempotency DeleteItem",
            " 27 order TransactWriteItems",
            "left in the queue: 0",
            "dead letters: 1",
        ] {
            assert!(printed.contains(line), "no {line:?} in {printed}");
        }
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            assert_eq!(sum_cents(&config, "orders", "").await.unwrap(), (20, 21_000));
            assert_eq!(
                sum_cents(&config, "orders-state", "customer#").await.unwrap(),
                (10, 21_000)
            );
        });
    }
}

#[test]
fn the_template_passes_cfn_lint() {
    let template = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/order_worker/template.yaml");
    let output = Command::new("cfn-lint")
        .args(["--include-checks", "I", "--regions", "us-east-1", "--template", template])
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .output()
        .expect("cfn-lint is not on the PATH: run this test under scripts/with-services");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

//! 500 orders with duplicates, lost replies, bursts of 5xx and kills. `SOAK_SEED` sets the seed.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::deployment::Deployment;
use super::faults::ENTRY_POINT;
use super::function::ChargeMode;
use super::proxy::{Fault, Request, SERVER_ERROR, Step};

const ORDER_COUNT: usize = 500;

/// A number below 1000 that depends only on its arguments, and not on the order of requests.
fn draw_permille(seed: u64, label: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    (seed, label).hash(&mut hasher);
    hasher.finish() % 1000
}

fn make_fault_rule(seed: u64) -> impl FnMut(&Request) -> Option<Fault> {
    let mut request_counts = HashMap::new();
    move |request| {
        let count = request_counts.entry((request.step, request.id.clone())).or_insert(0);
        *count += 1;
        let is_in_burst = draw_permille(seed, (request.invocation_number, request.step)) < 25;
        match draw_permille(seed, (request.step, &request.id, count)) {
            _ if request.step == Step::Other => None,
            _ if is_in_burst => Some(SERVER_ERROR),
            0..2 => Some(Fault::KillBefore),
            2..4 => Some(Fault::KillAfter),
            4..24 => Some(Fault::LoseReply),
            _ => None,
        }
    }
}

/// One order in five has no key for its charge, and one in ten is sent twice.
fn build_messages(seed: u64) -> Vec<Value> {
    let mut messages = Vec::new();
    for index in 0..ORDER_COUNT {
        let mode = if index % 5 == 0 { ChargeMode::Unkeyed } else { ChargeMode::Keyed };
        let copy_count = if draw_permille(seed, index) < 100 { 2 } else { 1 };
        let id = format!("order-{index}");
        messages.extend(
            (0..copy_count)
                .map(|copy| json!({ "id": id, "cents": 100, "mode": mode, "trace": copy })),
        );
    }
    messages.sort_by_cached_key(|message| draw_permille(seed, message.to_string()));
    messages
}

/// No order is charged twice, and each is stored or is a dead letter whose reason was reported.
/// Returns the ids of the dead letters.
async fn assert_invariants(deployment: &mut Deployment) -> BTreeSet<String> {
    let stored = deployment.list_stored_orders().await;
    let dead_letters = deployment.list_dead_letters().await;
    let dead_ids: BTreeSet<_> =
        dead_letters.iter().map(|body| body["id"].as_str().unwrap().to_owned()).collect();
    assert_eq!(stored.union(&dead_ids).count(), ORDER_COUNT);
    let charge_counts = deployment.proxy.lock_state().await.charge_counts.clone();
    assert!(charge_counts.values().all(|&count| count == 1), "{charge_counts:?}");
    assert!(stored.iter().all(|id| charge_counts.contains_key(id)));
    let output = deployment.stop_function().await;
    for id in &dead_ids {
        assert!(output.contains(&format!("failure of {id}: ")), "{id} has no reason");
    }
    println!(
        "{} charged, {} stored, {} dead-lettered",
        charge_counts.len(),
        stored.len(),
        dead_ids.len()
    );
    dead_ids
}

#[tokio::test]
async fn no_order_is_charged_twice_or_lost() {
    let seed = std::env::var("SOAK_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut deployment, messages) = (Deployment::create(ENTRY_POINT).await, build_messages(seed));
    deployment.inject_faults(make_fault_rule(seed)).await;
    // In parts, because moto's receive takes time in proportion to the queue's length.
    for messages in messages.chunks(50) {
        deployment.send_messages(messages).await;
        while deployment.invoke_function().await {}
    }
    deployment.drain_queue().await;
    let faults = deployment.proxy.lock_state().await.faults.clone();
    let count_faults =
        |kinds: &[Fault]| faults.iter().filter(|fault| kinds.contains(fault)).count();
    let fault_counts =
        [&[Fault::KillBefore, Fault::KillAfter][..], &[Fault::LoseReply], &[SERVER_ERROR]]
            .map(count_faults);
    println!(
        "seed {seed}: {} messages; kills, lost replies and 500s: {fault_counts:?}",
        messages.len()
    );
    assert!(!fault_counts.contains(&0));
    assert_invariants(&mut deployment).await;

    // The manual's procedure: release each key whose charge did not happen or is safe to repeat.
    deployment.inject_faults(|_| None).await;
    let (idempotency, queue) = deployment.connect_operator().await;
    let mut unresolved = BTreeSet::new();
    for key in idempotency.list_in_doubt().await.unwrap() {
        let is_unkeyed = messages.iter().any(|body| body["id"] == key && body["mode"] == "Unkeyed");
        if is_unkeyed && deployment.proxy.lock_state().await.charge_counts.contains_key(&key) {
            unresolved.insert(key);
        } else {
            assert!(idempotency.release_in_doubt(&key).await.unwrap());
        }
    }
    queue.redrive(None, |_| {}).await.unwrap();
    deployment.drain_queue().await;
    assert!(assert_invariants(&mut deployment).await.is_subset(&unresolved));
}

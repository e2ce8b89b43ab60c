// These tests use the host's real timers. They assert lower bounds on time, which load cannot break.
import assert from "node:assert/strict";
import { test } from "node:test";

import { createInstance } from "./module.mjs";

const wasm = createInstance();
const options = { timeout: 20_000 };

/** An operation that fails `failureCount` times, and records when each attempt starts. */
function createOperation(failureCount = Infinity) {
  const startTimes = [];
  const operation = async () => {
    if (startTimes.push(performance.now()) <= failureCount) throw new Error("unavailable");
    return "done";
  };
  return { operation, startTimes };
}

const computeGaps = (times) => times.slice(1).map((time, index) => time - times[index]);
const countTimers = () => process.getActiveResourcesInfo().filter((name) => name === "Timeout").length;

test("the default policy waits on the host's timer", options, async () => {
  const { operation, startTimes } = createOperation(2);
  assert.equal(await wasm.retry_with_defaults(operation), "done");
  const gaps = computeGaps(startTimes);
  assert.ok(gaps.length === 2 && gaps[0] >= 100 && gaps[1] >= 200, `${gaps}`);
});

test("no wait ends early", options, async () => {
  for (const delayMs of [1, 2, 7]) {
    const { operation, startTimes } = createOperation();
    await assert.rejects(wasm.retry_with_fixed_delay(operation, 50, BigInt(delayMs)), /Rejected/);
    assert.equal(startTimes.length, 50);
    assert.deepEqual(computeGaps(startTimes).filter((gap) => gap < delayMs), []);
  }
});

test("a zero wait lets the event loop run", options, async () => {
  let isReady = false;
  setTimeout(() => (isReady = true), 2);
  const operation = async () => assert.ok(isReady);
  await wasm.retry_with_fixed_delay(operation, 50, 0n);
});

for (const name of ["retry_with_budget", "retry_with_deadline"]) {
  test(`${name} ends on the host's clock`, options, async () => {
    for (const limitMs of [35, 120]) {
      const { operation, startTimes } = createOperation();
      const startTime = performance.now();
      await assert.rejects(wasm[name](operation, BigInt(limitMs)), /Rejected/);
      // It stops when the next wait of 10 ms would pass the limit.
      assert.ok(performance.now() - startTime >= limitMs - 10);
      assert.ok(startTimes.length <= limitMs / 10 + 1, `${startTimes.length} attempts`);
    }
  });

  test(`${name} counts the time inside an attempt`, options, async () => {
    let attemptCount = 0;
    const operation = () => new Promise((_, reject) => setTimeout(reject, 60, attemptCount++));
    await assert.rejects(wasm[name](operation, 50n), /Rejected/);
    assert.equal(attemptCount, 1);
  });
}

test("timeout_ms cancels each attempt that hangs", options, async () => {
  let attemptCount = 0;
  const startTime = performance.now();
  await assert.rejects(wasm.retry_with_timeout(() => new Promise(() => attemptCount++), 30n), /TimedOut/);
  assert.equal(attemptCount, 3);
  assert.ok(performance.now() - startTime >= 90);
});

test("a timeout of any length lets an attempt finish, and is then cleared", options, async () => {
  for (const timeoutMs of [60_000n, 2n ** 31n, 2n ** 32n + 1n, 2n ** 64n - 1n]) {
    const timerCount = countTimers();
    let attemptCount = 0;
    const operation = () => new Promise((resolve) => setTimeout(resolve, 20, ++attemptCount));
    assert.equal(await wasm.retry_with_timeout(operation, timeoutMs), 1);
    await new Promise(setImmediate);
    assert.equal(countTimers(), timerCount);
  }
});

test("a delay beyond the range of setTimeout is capped", options, async (context) => {
  const spy = context.mock.method(globalThis, "setTimeout");
  await wasm.retry_with_timeout(async () => {}, 2n ** 31n);
  assert.deepEqual(spy.mock.calls.map((call) => call.arguments[1]), [2 ** 31 - 1]);
});

test("a hedge overtakes an attempt that hangs", options, async () => {
  let attemptCount = 0;
  const startTime = performance.now();
  const operation = () => new Promise((resolve) => ++attemptCount === 2 && resolve("hedge"));
  assert.equal(await wasm.retry_with_hedge(operation), "hedge");
  assert.ok(performance.now() - startTime >= 20);
});

test("jitter differs between instances", options, () => {
  const schedules = Array.from({ length: 5 }, () => createInstance().record_blocking_waits());
  assert.ok(schedules.every((waits) => waits.length === 8));
  assert.equal(new Set(schedules.map(String)).size, 5);
});

test("idempotency keys differ between instances", options, async () => {
  const getKey = () => createInstance().retry_with_defaults((key) => key);
  assert.notEqual(await getKey(), await getKey());
});

test("a breaker opens", options, async () => {
  const { operation, startTimes } = createOperation();
  for (let index = 0; index < 100; index++) await assert.rejects(wasm.retry_with_breaker(operation));
  assert.ok(startTimes.length < 100);
  await assert.rejects(wasm.retry_with_breaker(operation), /Open/);
});

test("an operation runs once for a key", options, async () => {
  assert.equal(await wasm.count_deduplicated_runs(), 1);
});

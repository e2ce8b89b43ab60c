import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { test } from "node:test";

import { createInstance } from "./module.mjs";

const wasm = createInstance();
const options = { timeout: 20_000 };

const createReply = (status, headers, body) => (response) => response.writeHead(status, headers).end(body);
const succeed = createReply(200, {}, '"done"');
const dropConnection = (response) => response.destroy();
const truncateBody = (response) =>
  response.writeHead(200, { "content-length": 100 }).write('"do', () => response.destroy());

/** Starts a loopback server that sends `replies` in order, and then repeats the last. */
async function startServer(context, ...replies) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ method: request.method, key: request.headers["idempotency-key"], time: performance.now() });
    replies[Math.min(requests.length, replies.length) - 1](response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { url: `http://127.0.0.1:${port}/`, port, requests };
}

/** Resolves to the body, or to the error's class, category and attempt count. */
const fetchJson = (method, url, { key, timeoutMs = 15_000 } = {}) =>
  wasm.fetch_json(method, url, key, timeoutMs).catch((summary) => summary);

for (const [name, reply, category] of [
  ["a dropped connection", dropConnection, "Fetch"],
  ["a truncated body", truncateBody, "ConnectionLost"],
  ["a 500", createReply(500), "Status"],
  ["a 429", createReply(429), "Status"],
]) {
  test(`only a repeatable request is retried after ${name}`, options, async (context) => {
    for (const [method, key] of [["GET"], ["PUT"], ["DELETE"], ["POST", "order-7"]]) {
      const { url, requests } = await startServer(context, reply, succeed);
      assert.equal(await fetchJson(method, url, { key }), "done");
      assert.deepEqual(requests.map((request) => request.key), [key, key]);
    }
    for (const method of ["POST", "PATCH"]) {
      const { url, requests } = await startServer(context, reply, succeed);
      assert.equal(await fetchJson(method, url), `uncertain ${category} 1`);
      assert.equal(requests.length, 1);
    }
  });
}

test("a refused connection is uncertain", options, async (context) => {
  // A client's local port is reserved, and nothing listens on it.
  const socket = connect((await startServer(context, succeed)).port, "127.0.0.1");
  await once(socket, "connect");
  const url = `http://127.0.0.1:${socket.localPort}/`;
  assert.equal(await fetchJson("POST", url), "uncertain Fetch 1");
  assert.equal(await fetchJson("GET", url), "transient Fetch 3");
  socket.destroy();
});

test("a write that is redirected to its own URL is sent once", options, async (context) => {
  const { url, requests } = await startServer(context, createReply(303, { location: "/" }), createReply(429));
  assert.equal(await fetchJson("POST", url), "uncertain Status 1");
  assert.deepEqual(requests.map((request) => request.method), ["POST", "GET"]);
});

test("a request timeout is uncertain", options, async (context) => {
  const { url } = await startServer(context, () => {});
  assert.equal(await fetchJson("POST", url, { timeoutMs: 10 }), "uncertain TimedOut 1");
  assert.equal(await fetchJson("GET", url, { timeoutMs: 10 }), "transient TimedOut 3");
});

test("a permanent failure is not retried", options, async (context) => {
  const { url } = await startServer(context, createReply(404), createReply(200, {}, "not JSON"));
  assert.equal(await fetchJson("GET", url), "permanent Status 1");
  assert.equal(await fetchJson("GET", url), "permanent Decode 1");
  assert.equal(await fetchJson("GET", "no-scheme"), "permanent InvalidRequest 1");
});

test("a hint sets the wait", options, async (context) => {
  const { url, requests } = await startServer(context, createReply(429, { "retry-after-ms": 80 }), succeed);
  assert.equal(await fetchJson("GET", url), "done");
  assert.ok(requests[1].time - requests[0].time >= 80);
});

test("a Retry-After date is compared with the host's clock", options, async (context) => {
  for (const [offsetMs, expected] of [[-3_600_000, "done"], [3_600_000, "rate_limited Status 1"]]) {
    const reply = (response) => {
      response.sendDate = false;
      createReply(429, { "retry-after": new Date(Date.now() + offsetMs).toUTCString() })(response);
    };
    const { url } = await startServer(context, reply, succeed);
    assert.equal(await fetchJson("GET", url), expected);
  }
});

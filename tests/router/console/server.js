// The server that console_test.cpp started.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

export const { SERVER_URL: serverUrl, FULL_TOKEN: fullToken, READ_TOKEN: readToken } = process.env;
export const patienceMs = 60_000;

/** Sends a request that must succeed, past the console. */
export async function api(method, path, body) {
  const headers = { Authorization: `Bearer ${fullToken}`, "Content-Type": "application/json" };
  const response = await fetch(serverUrl + path, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${path}: ${text}`);
  return text && JSON.parse(text);
}

export function signalNode(name, signal) {
  process.kill(Number(process.env[`PID_OF_${name}`]), signal);
}

export async function until(condition) {
  const deadline = Date.now() + patienceMs;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `waited in vain for ${condition}`);
    await sleep(50);
  }
}

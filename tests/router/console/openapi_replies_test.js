// Against a router with tokens, in front of the nodes n0 to n3.

import assert from "node:assert/strict";
import { test } from "node:test";
import Ajv from "ajv/dist/2020.js";
import { operations } from "./openapi.js";
import { fullToken, readToken, serverUrl, signalNode, until } from "./server.js";

const ajv = new Ajv({ allowUnionTypes: true, validateFormats: false });
const seen = new Set();

/** Clients must put up with new fields. The description must not lack any. */
function closed(schema) {
  if (schema.allOf) {
    const parts = schema.allOf.flatMap((part) => part.allOf ?? part);
    return closed({
      type: "object",
      required: parts.flatMap((part) => part.required ?? []),
      properties: Object.assign({}, ...parts.map((part) => part.properties)),
    });
  }
  if (schema.anyOf) return { ...schema, anyOf: schema.anyOf.map(closed) };
  if (schema.items) return { ...schema, items: closed(schema.items) };
  if (!schema.properties) return schema;
  const properties = Object.entries(schema.properties).map(([name, part]) => [name, closed(part)]);
  return { additionalProperties: false, ...schema, properties: Object.fromEntries(properties) };
}

function assertFits(schema, value, what) {
  assert.ok(ajv.validate(closed(schema), value), `${what}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);
}

/** Sends a request, and holds the reply to the description; and the request too, if it is to succeed. */
async function call(
  id,
  status,
  { name = "f", rebuild = "0000000000000001", query = {}, json, body, headers = {}, token = fullToken } = {},
) {
  const operation = operations.find(({ operationId }) => operationId === id);
  const url = `${serverUrl}${operation.path.replace(/\{(name|prefix)\}/, name).replace("{id}", rebuild)}?${new URLSearchParams(query)}`;
  const response = await fetch(url, {
    method: operation.method,
    body: body ?? JSON.stringify(json),
    headers: {
      "Content-Type": "application/json",
      ...(token && { Authorization: `Bearer ${token}` }),
      ...headers,
    },
  });
  const bytes = Buffer.from(await response.arrayBuffer());
  const what = `${id} ${status}`;
  assert.equal(response.status, status, `${what}: ${response.status} ${bytes}`);
  seen.add(what);

  if (response.ok) {
    if (json)
      assertFits(operation.requestBody.content["application/json"].schema, json, `the body of ${what}`);
    for (const [key, value] of Object.entries(query)) {
      assertFits(
        operation.parameters.find((parameter) => parameter.name === key).schema,
        value,
        `${key} of ${what}`,
      );
    }
  }
  const described = operation.responses[status];
  assert.ok(described, `${what} is not described`);
  for (const [header, { schema }] of Object.entries(described.headers ?? {})) {
    assertFits(schema, response.headers.get(header), `${header} of ${what}`);
  }
  if (!described.content) return assert.equal(bytes.length, 0);

  const mediaType = response.headers.get("Content-Type").split(";")[0];
  assert.ok(described.content[mediaType], `${what} is not described as ${mediaType}`);
  if (mediaType !== "application/json") return bytes;
  const reply = JSON.parse(bytes);
  assertFits(described.content[mediaType].schema, reply, what);
  if (reply.error)
    assert.ok(
      described.description.includes(`\`${reply.error.code}\``),
      `${what} has the code ${reply.error.code}`,
    );
  return reply;
}

test("filters", async () => {
  const json = {
    capacity: 2,
    error_rate: 1e-6,
    type: "bloom",
    grow: false,
    expansion: 2,
    partitions: 1,
    seed: 1,
  };
  await call("createFilter", 201, { json });
  await call("createFilter", 200, { json });
  await call("createFilter", 201, { name: "other" });
  await call("createFilter", 400, { json: { error_rate: 2 } });
  await call("createFilter", 409, { json: {} });
  await call("createFilter", 413, { body: " ".repeat(10_000) });
  await call("createFilter", 507, { name: "huge", json: { capacity: 1e10, partitions: 1 } });
  await call("describeFilter", 200);
  await call("describeFilter", 400, { name: "%00" });
  await call("describeFilter", 404, { name: "missing" });
  assert.equal((await call("listPartitions", 200)).partitions.length, 1);
  await call("listPartitions", 304, { headers: { "If-None-Match": "*" } });
  await call("listPartitions", 404, { name: "missing" });
  await call("listPartitions", 412, { headers: { "If-Match": '"0000000000000001"' } });
  assert.equal((await call("listFilters", 200, { query: { prefix: "", after: "", limit: 1 } })).next, "f");
  assert.equal((await call("listFilters", 200)).next, null);
  assert.ok((await call("listFilters", 200, { query: { sort: "bytes" } })).filters[0].bytes > 0);
  assert.equal((await call("showUsage", 200, { query: { prefix: "none" } })).filters, 0);
  await call("listFilters", 400, { query: { limit: 0 } });
  await call("dropFilter", 412, { name: "other", headers: { "If-Match": '"0000000000000001"' } });
  await call("dropFilter", 204, { name: "other" });
  await call("dropFilter", 404, { name: "other" });
});

test("tokens", async () => {
  const name = "shop";
  const json = { can: ["check", "write"], prefixes: ["shop:"], max_bytes: 1000 };
  await call("createToken", 400, { name, json: { can: [] } });
  const { token } = await call("createToken", 201, { name, json });
  await call("createToken", 409, { name, json });
  await call("createFilter", 507, { name: "shop:a", json: {}, token });
  await call("describeFilter", 403, { token });
  await call("showOwnToken", 200, { token });
  await call("showOwnToken", 200);
  await call("changeToken", 200, { name, json: { prefixes: null, max_bytes: null } });
  assert.equal((await call("listTokens", 200)).tokens.length, 1);
  await call("revokeToken", 204, { name });
  await call("revokeToken", 404, { name });
  await call("changeToken", 404, { name, json });
});

test("templates, and a drop by prefix", async () => {
  const name = "seen:";
  await call("showTemplate", 404, { name });
  await call("putTemplate", 400, { name, json: { capacity: 0 } });
  await call("putTemplate", 201, { name, json: { capacity: 10 } });
  await call("putTemplate", 200, { name, json: { type: "set", ttl_seconds: 600 } });
  await call("showTemplate", 200, { name });
  assert.equal((await call("listTemplates", 200)).templates.length, 1);
  await call("addKeys", 200, { name: "seen:1", json: { key: "a" } });
  await call("deleteTemplate", 204, { name });
  await call("deleteTemplate", 404, { name });
  await call("dropFilters", 400);
  assert.equal((await call("dropFilters", 200, { query: { prefix: name } })).dropped, 1);
});

test("keys", async () => {
  for (const id of ["addKeys", "checkKeys"]) {
    await call(id, 200, { json: { keys: ["a", 1] } });
    await call(id, 200, { json: { key: "61" }, query: { encoding: "hex" } });
    await call(id, 200, { body: "a\n1\n", headers: { "Content-Type": "text/plain" } });
    await call(id, 400, { json: { keys: [null] } });
    await call(id, 404, { name: "missing", json: { key: "a" } });
    await call(id, 413, { json: { key: "a".repeat(70_000) } });
  }
  const requests = [
    { filter: "f", keys: ["a"] },
    { filter: "f", key: "z" },
    { filter: "missing", key: "a" },
  ];
  await call("addMany", 200, { json: { requests } });
  await call("addMany", 403, { json: { requests }, token: readToken });
  await call("checkMany", 200, { json: { requests }, token: readToken });
  await call("checkMany", 400, { json: { keys: [] } });
  assert.deepEqual((await call("addKeys", 409, { json: { keys: ["a", "z"] } })).added, [false, null]);
  await call("addKeys", 409, { json: { key: "z" } });
  await call("checkKey", 200, { query: { key: "YQ==", encoding: "base64" } });
  await call("checkKey", 400);
  await call("checkKey", 404, { name: "missing", query: { key: "a" } });
});

test("claims", async () => {
  const name = "events";
  const json = { keys: ["a", "a"], lease_seconds: 60, create: { type: "set" } };
  const { claims, lease } = await call("claimKeys", 200, { name, json });
  assert.deepEqual(claims, ["granted", "held"]);
  await call("claimKeys", 200, { name, json: { key: "a" }, query: { lease, lease_seconds: 5 } });
  await call("claimKeys", 400, { name, json: { key: "a", lease_seconds: 0 } });
  await call("claimKeys", 404, { name: "missing", json: { key: "a" } });
  await call("releaseKeys", 204, { name, json: { keys: ["a"], lease } });
  await call("releaseKeys", 400, { name, json: { keys: ["a"] } });
  await call("dropFilter", 204, { name });
});

test("export, import and replace", async () => {
  const body = await call("exportFilter", 200);
  await call("exportFilter", 304, { headers: { "If-None-Match": "*" } });
  await call("exportFilter", 404, { name: "missing" });
  const headers = { "Content-Type": "application/octet-stream" };
  await call("importFilter", 201, { name: "copy", body, headers });
  await call("importFilter", 409, { name: "copy", body, headers });
  await call("importFilter", 201, { name: "copy", body, headers, query: { overwrite: true, age: false } });
  await call("importFilter", 400, { name: "cut", body: body.subarray(0, -1), headers });
  const many = await call("exportFilters", 200, { query: { prefix: "copy" } });
  await call("importFilters", 200, { body: many, headers });
  await call("importFilters", 400, { body: many.subarray(0, 10), headers });
  await call("replaceFilter", 400, { json: {} });
  await call("replaceFilter", 404, { json: { from: "missing" } });
  await call("replaceFilter", 412, { json: { from: "copy" }, headers: { "If-Match": '"0000000000000001"' } });
  await call("replaceFilter", 200, { json: { from: "copy" } });
});

test("the life cycle", async () => {
  const name = "made";
  await call("addKeys", 200, { name, json: { keys: ["a"], create: { ttl_seconds: 3600 } } });
  assert.ok(Date.parse((await call("describeFilter", 200, { name })).expires_at) > Date.now());
  await call("setExpiry", 204, { name, json: { ttl_seconds: 600 } });
  await call("setExpiry", 400, { name, json: {} });
  await call("clearExpiry", 204, { name });
  await call("changeFilter", 200, { name, json: { idle_seconds: 600 } });
  await call("changeFilter", 400, { name, json: { seed: 1 } });
  await call("createFilter", 201, { name: "twin", json: { like: name } });
  await call("createFilter", 404, { name: "orphan", json: { like: "missing" } });
  await call("mergeFilter", 200, { name: "twin", json: { from: name } });
  await call("mergeFilter", 404, { name, json: { from: "missing" } });
  await call("mergeFilter", 409, { name, json: { from: "f" } });
  await call("replaceFilter", 409, { name, json: { from: "twin", overwrite: false } });
  await call("setExpiry", 400, { name, json: { expires_at: "2000-01-01T00:00:00Z" } });
  await call("addKeys", 409, { name, json: { key: "a", create: { error_rate: 1e-9 } } });
  await call("clearExpiry", 412, { name, headers: { "If-None-Match": "*" } });
  await call("dropFilter", 204, { name });
  await call("clearExpiry", 404, { name });
});

test("the other types", async () => {
  for (const json of [{ type: "counting" }, { type: "rolling", window_seconds: 60 }, { type: "classic" }]) {
    await call("createFilter", 201, { name: json.type, json });
    await call("addKeys", 200, { name: json.type, json: { key: "a" } });
    for (const id of ["planFilter", "forecastFilter"]) await call(id, 200, { query: json });
  }
  await call("countKeys", 200, { name: "counting", json: { keys: ["a", "b"] } });
  await call("countKeys", 200, { name: "counting", json: { key: "a" } });
  await call("countKey", 200, { name: "counting", query: { key: "a" } });
  await call("countKeys", 409, { json: { key: "a" } });
  await call("removeKeys", 200, { name: "counting", json: { keys: ["a", "b"] } });
  await call("removeKeys", 200, { name: "counting", json: { key: "61" }, query: { encoding: "hex" } });
  await call("removeKeys", 409, { json: { key: "a" } });
  const query = { format: "guava" };
  const body = await call("exportFilter", 200, { name: "classic", query });
  await call("exportFilter", 409, { query });
  await call("importFilter", 201, { name: "guava", body, query });
});

test("rebuilds", async () => {
  const name = "built";
  const json = { key: "a" };
  const begin = async (settings) => (await call("beginRebuild", 201, { name, json: settings })).id;

  let rebuild = await begin({ type: "counting", capacity: 10, layout: "fingerprints" });
  await call("beginRebuild", 409, { name });
  assert.equal((await call("describeFilter", 200, { name })).rebuild, rebuild);
  await call("listFilters", 200, { query: { prefix: name } });
  const refusals = [
    ...["checkKeys", "countKeys", "removeKeys"].map((id) => call(id, 409, { name, json })),
    ...["checkKey", "countKey"].map((id) => call(id, 409, { name, query: json })),
    ...["mergeFilter", "replaceFilter"].map((id) =>
      call(id, 409, { name: "counting", json: { from: name } }),
    ),
    call("exportFilter", 409, { name }),
  ];
  for (const { error } of await Promise.all(refusals)) assert.equal(error.code, "filling", error.message);
  await call("addRebuildKeys", 200, { name, rebuild, json });
  await call("addRebuildKeys", 200, { name, rebuild, json: { keys: [] } });
  await call("addRebuildKeys", 400, { name, rebuild, json: { ...json, create: {} } });
  await call("addRebuildKeys", 409, { name, rebuild, json: { keys: [...Array(1000).keys()] } });
  await call("commitRebuild", 200, { name, rebuild });
  for (const id of ["addRebuildKeys", "commitRebuild", "abandonRebuild"])
    await call(id, 404, { name, rebuild, json: id === "addRebuildKeys" ? json : undefined });

  await call("beginRebuild", 400, { name, json: { ttl_seconds: 60 } });
  await call("beginRebuild", 412, { name, headers: { "If-None-Match": "*" } });
  await call("createFilter", 201, { name: "empty", json: { like: name } });
  rebuild = await begin();
  await call("mergeFilter", 409, { name, json: { from: "empty" } });
  await call("abandonRebuild", 204, { name, rebuild });
  await call("replaceFilter", 409, { name, json: { from: "empty" } });

  rebuild = await begin({ seed: 1 });
  await call("commitRebuild", 400, { name, rebuild, json: { allow_shrink: "yes" } });
  await call("commitRebuild", 409, { name, rebuild, json: { keep_as: null } });
  await call("commitRebuild", 409, { name, rebuild, json: { allow_shrink: true, keep_as: "empty" } });
  await call("commitRebuild", 200, { name, rebuild, json: { allow_shrink: true, keep_as: "kept" } });
  await call("replaceFilter", 200, { name: "kept", json: { from: "empty", allow_shrink: true } });
});

test("sizing and the service", async () => {
  for (const id of ["planFilter", "forecastFilter"]) {
    await call(id, 200, {
      query: { capacity: 1e6, error_rate: 0.001, type: "bloom", grow: true, expansion: 4, partitions: 2 },
    });
    await call(id, 400, { query: { capacity: 0 } });
  }
  await call("showMetrics", 200, { token: readToken });
  for (const id of ["showHealth", "showReadiness", "showOpenApi", "showConsole"])
    await call(id, 200, { token: null });
  for (const name of ["main.js", "base.css", "icon.svg"])
    await call("showConsoleFile", 200, { name, token: null });
  await call("showConsoleFile", 404, { name: "..%2Fconsole_routes.cpp", token: null });
});

test("refusals for lack of a token", async () => {
  for (const { operationId, rights } of operations) {
    if (rights.length > 0) await call(operationId, 401, { token: null });
    if (["write", "admin"].includes(rights.join())) await call(operationId, 403, { token: readToken });
  }
});

test("operating the cluster", async () => {
  await call("showCluster", 200);
  await call("verifyCluster", 200, { query: { first: 0, count: 2 } });
  await call("verifyCluster", 400, { query: { count: 0 } });
  await call("recoverCluster", 200, { query: { force: false, replicas: 3 } });
  await call("recoverCluster", 400, { query: { force: "perhaps" } });
  for (const id of ["drainNode", "undrainNode", "removeNode"]) await call(id, 404, { name: "missing" });
  await call("removeNode", 412, { name: "n3" });
  await call("undrainNode", 204, { name: "n3" });
  await call("drainNode", 204, { name: "n3" });
  await until(async () => (await call("showCluster", 200)).nodes.some((node) => node.state === "drained"));
  await call("drainNode", 412, { name: "n0" });
  await call("removeNode", 204, { name: "n3" });
});

test("a cluster that has lost its nodes", async () => {
  signalNode("n0", "SIGKILL");
  await until(async () => (await call("showMoves", 200)).moves.length > 0);
  for (const name of ["n1", "n2"]) signalNode(name, "SIGKILL");
  await Promise.all([
    ...["listFilters", "describeFilter", "createFilter", "dropFilter"].map((id) => call(id, 503)),
    ...["addKeys", "claimKeys"].map((id) => call(id, 503, { json: { keys: ["a"] } })),
    call("checkKeys", 503, { json: { keys: ["a"] } }),
    call("checkKey", 503, { query: { key: "a" } }),
    call("verifyCluster", 200, { query: { count: 1 } }).then(({ unreachable }) =>
      assert.equal(unreachable.length, 1),
    ),
  ]);
});

test("every success that is described was seen", () => {
  const successes = operations.flatMap(({ operationId, responses }) =>
    Object.keys(responses)
      .filter((status) => status.startsWith("2"))
      .map((status) => `${operationId} ${status}`),
  );
  assert.deepEqual(
    successes.filter((success) => !seen.has(success)),
    [],
  );
});

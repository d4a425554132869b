import assert from "node:assert/strict";
import { test } from "node:test";
import { Validator } from "@seriousme/openapi-schema-validator";
import { description, operations, parameterNames } from "./openapi.js";
import { api, serverUrl } from "./server.js";

const { schemas } = description.components;

test("it is valid OpenAPI, of this version", async () => {
  assert.deepEqual(await new Validator().validate(description), { valid: true });
  assert.equal(description.info.version, process.env.VERSION);
  assert.equal(new Set(operations.map((operation) => operation.operationId)).size, operations.length);
});

test("it has the routes of the table and no others, with their rights and parameters", () => {
  const inTable = process.env.ROUTES.trim()
    .split("\n")
    .map((line) => {
      const [method, path, rights, query] = line.split("|");
      return [
        `${method} ${path}`,
        { rights, query: query.match(/\w+/g)?.sort() ?? [], path: path.match(/(?<=\{)\w+/g) ?? [] },
      ];
    });
  const described = operations.map((one) => [
    `${one.method} ${one.path}`,
    {
      rights: one.rights.join(),
      query: parameterNames(one, "query").sort(),
      path: parameterNames(one, "path"),
    },
  ]);
  assert.deepEqual(Object.fromEntries(described), Object.fromEntries(inTable));
});

test("every route of one filter has its preconditions", () => {
  for (const one of operations.filter(({ path }) => path.startsWith("/v1/filters/{name}"))) {
    const conditions = parameterNames(one, "header").filter((name) => name.startsWith("If-"));
    assert.deepEqual(conditions, ["If-Match", "If-None-Match"], one.operationId);
    assert.ok(one.responses[412] && (one.method !== "GET" || one.responses[304]), one.operationId);
  }
});

const served = async (file) => (await fetch(`${serverUrl}/console/${file}`)).text();
const asUrl = (source) => `data:text/javascript;base64,${Buffer.from(source).toString("base64")}`;

async function consoleTables() {
  const source = await served("filter_types.js");
  return import(asUrl(source.replace("./format.js", asUrl(await served("format.js")))));
}

test("the console's tables have its types and settings", async () => {
  const { filterTypes, settings } = await consoleTables();
  assert.deepEqual(Object.keys(filterTypes).sort(), [...schemas.FilterType.enum].sort());
  assert.deepEqual(
    ["type", "layout", "like", ...Object.keys(settings)].sort(),
    Object.keys(schemas.Settings.properties).sort(),
  );
});

test("they have the server's default layouts, and know which grow and which are tables", async () => {
  for (const [type, { layouts }] of Object.entries((await consoleTables()).filterTypes)) {
    const wanted = { type, capacity: 1e5, ...(type === "rolling" && { window_seconds: 60 }) };
    assert.equal((await api("PUT", `/v1/filters/${type}`, wanted)).layout, Object.keys(layouts)[0]);
    for (const [layout, { settings, isTable = false }] of Object.entries(layouts)) {
      const made = await api("PUT", `/v1/filters/${type}-${layout}`, { ...wanted, layout });
      assert.equal(settings.includes("grow"), made.grow, made.name);
      assert.equal(isTable, made.bytes < 1024, made.name);
    }
  }
});

test("its settings, their defaults and their ranges are the server's", async () => {
  const put = async (settings) => {
    const response = await fetch(`${serverUrl}/v1/filters/f`, {
      method: "PUT",
      body: JSON.stringify(settings),
    });
    return (await response.json()).error;
  };
  const known = (await put({ unknown: 1 })).message.split("the settings are ")[1].split(", ");
  assert.deepEqual(Object.keys(schemas.Settings.properties), known);
  assert.deepEqual(
    Object.keys(schemas.RebuildSettings.properties),
    known.filter((name) => name !== "ttl_seconds"),
  );

  const byDefault = await api("PUT", "/v1/filters/f", {});
  for (const [name, { $ref }] of Object.entries(schemas.Settings.properties)) {
    const schema = schemas[$ref.split("/").at(-1)];
    if ("default" in schema) assert.equal(byDefault[name], schema.default, name);
    if (!("minimum" in schema)) continue;
    const beside = name === "window_seconds" ? { type: "rolling" } : {};
    const step = schema.type === "integer" ? 1 : schema.minimum / 2;
    for (const value of [schema.minimum - step, schema.maximum + step]) {
      assert.equal((await put({ ...beside, [name]: value }))?.code, "invalid_request", `${name} ${value}`);
    }
    for (const value of [schema.minimum, schema.maximum]) {
      assert.notEqual((await put({ ...beside, [name]: value }))?.code, "invalid_request", `${name} ${value}`);
    }
  }
});

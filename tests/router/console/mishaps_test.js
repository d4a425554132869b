import assert from "node:assert/strict";
import { press, sees, story, type } from "./browser.js";
import { api, serverUrl, until } from "./server.js";

const dialog = (page) => page.getByRole("dialog");
const describe = (name) => api("GET", `/v1/filters/${name}`);
const send = (name, route, key) => api("POST", `/v1/filters/${name}/${route}`, { key });
const signalServer = (signal) => process.kill(Number(process.env.SERVER_PID), signal);

async function open(page, name, settings = {}) {
  await api("PUT", `/v1/filters/${name}`, { capacity: 100, seed: 1, ...settings });
  await page.goto(`${serverUrl}/#filter?name=${name}`);
  await sees(page, "Try keys");
}

/** The server does the next such request, and the page never learns. */
const loseReply = (page, path) =>
  page.route(path, (route) => route.fetch().then(() => route.abort()), { times: 1 });

story("a remove whose reply was lost counts once", { refusals: /net::ERR_/ }, async (page) => {
  await open(page, "lost", { type: "counting" });
  await send("lost", "add", "a");
  await send("lost", "add", "a");
  await type(page, "Keys", "a");
  await loseReply(page, /\/remove/);
  await press(page, "Remove");
  await sees(page, "does not answer");
  await press(page, "Remove");
  await sees(page, "1 removed");
  assert.equal((await send("lost", "check", "a")).present, true);

  // After another write, the first answer may no longer be true.
  await loseReply(page, /\/remove/);
  await press(page, "Remove");
  await sees(page, "does not answer");
  await press(page, "Add");
  await sees(page, "1 added");
  await press(page, "Remove");
  await sees(page, "Nothing was sent now");
  await press(page, "Remove");
  await sees(page, "1 removed");
  assert.equal((await send("lost", "check", "a")).present, false);
});

story("a double click adds once, however fast the server is", {}, async (page) => {
  await open(page, "twice", { type: "counting" });
  await type(page, "Keys", "a");
  await press(page, "Add");
  await sees(page, "1 added");
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await until(async () => (await page.locator("[aria-busy=true]").count()) === 0);
  assert.equal((await describe("twice")).count, 1);
});

story(
  "a dialog stays until the change that it sent has ended",
  { refusals: /status of 404/ },
  async (page) => {
    await api("PUT", "/v1/filters/next", {});
    await open(page, "busy");
    const held = new Promise((resolve) => page.route(/\/replace/, resolve));
    await press(page, "Replace…");
    await type(page, "Other filter", "next");
    await press(page, "Replace");
    const request = await held;
    assert.ok(await page.getByRole("button", { name: "Cancel" }).isDisabled());
    await page.keyboard.press("Escape");
    await page.keyboard.press("Escape");
    await page.goBack();
    await page.locator("h1", { hasText: "Filters" }).waitFor();
    await sees(dialog(page), "can no longer be cancelled");
    await request.continue();
    await page.locator("dialog").waitFor({ state: "detached" });
  },
);

story("the Expiry dialog shows the expiry, and neither Enter nor 6M changes it", {}, async (page) => {
  await open(page, "brief");
  await api("PUT", "/v1/filters/brief/expiry", { ttl_seconds: 3600 });
  const { expires_at: expiry } = await describe("brief");
  await sees(page, expiry);
  await press(page, "Expiry…");
  await page.keyboard.press("Enter");
  await sees(dialog(page), `expires at ${expiry}`);
  await type(page, "Expires in", "6M");
  await press(page, "Set");
  await sees(dialog(page), "ambiguous");
  assert.equal((await describe("brief")).expires_at, expiry);
});

story("a filter that was swapped in meanwhile is left alone", { refusals: /status of 412/ }, async (page) => {
  await open(page, "swapped");
  await api("PUT", "/v1/filters/other", { like: "swapped" });
  await send("other", "add", "a");
  for (const [button, label, text, action] of [
    ["Expiry…", "Expires in", "1h", "Set"],
    ["Merge…", "Other filter", "other", "Merge"],
  ]) {
    await press(page, button);
    await api("DELETE", "/v1/filters/swapped");
    const { id } = await api("PUT", "/v1/filters/swapped", { like: "other" });
    await sees(page, id);
    await type(page, label, text);
    await press(page, action);
    await sees(dialog(page), "was left alone");
    await press(page, "Cancel");
  }
  const { expires_at: expiry, count } = await describe("swapped");
  assert.deepEqual([expiry, count], [null, 0]);
});

story("a create whose name is in use says so", {}, async (page) => {
  await open(page, "taken");
  await press(page, "New like this…");
  await type(page, "Name", "taken");
  await press(page, "Create");
  await sees(dialog(page), "exists already");
});

story("a filter that may have lost keys says so", {}, async (page) => {
  await api("PUT", "/v1/filters/holed", {});
  const json = { ...(await describe("holed")), lost_keys_at: "2030-01-31T12:00:00.000Z" };
  await page.route(/v1\/filters\/holed$/, (route) => route.fulfill({ json }));
  await sees(page.getByRole("row", { name: "holed" }), "may have lost keys");
  await page.getByRole("link", { name: "holed" }).click();
  await sees(page, "may have lost keys at 2030-01-31");
});

story("a frozen router is not healthy", { at: "#cluster" }, async (page) => {
  await sees(page, /^Healthy$/);
  signalServer("SIGSTOP");
  await sees(page, /^Unknown$/).finally(() => signalServer("SIGCONT"));
  await sees(page, /^Healthy$/);
});

story("the cluster page tells what the router cannot see", { at: "#cluster" }, async (page) => {
  const real = await api("GET", "/v1/cluster");
  let json = {
    ...real,
    healthy: false,
    problems: ["<b>a cause</b> and its cure"],
    etcd: { reachable: false, alarms: [] },
    nodes: real.nodes.map((node) => ({ ...node, state: "unreachable", age_ms: 42_000 })),
    shards: real.shards.map((shard) => ({ ...shard, available: false })),
  };
  await page.route(/v1\/cluster$/, (route) => route.fulfill({ json }));
  for (const text of [
    "not serving",
    "<b>a cause</b> and its cure",
    /^unreachable$/,
    "Last answered 42 s ago",
  ])
    await sees(page, text);
  json = { ...json, nodes: [], shards: [] };
  await sees(page, "Unknown: etcd does not answer");
});

story("Sizing never shows the answer to an earlier question", { at: "#sizing" }, async (page) => {
  await page.clock.install();
  await sees(page, "Bits per key");
  const asked = new Promise((resolve) => page.route(/v1\/plan/, resolve));
  await type(page, "Capacity", "5");
  await page.getByText("Bits per key").waitFor({ state: "hidden" });
  await asked;
  await page.clock.fastForward("01:00");
  await sees(page, "The server does not answer.");
});

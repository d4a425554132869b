import assert from "node:assert/strict";
import { assertFitsWidth, press, sees, story, type } from "./browser.js";
import { api, until } from "./server.js";

const prefix = "<i>a/b&c ";
const pathOf = (name) => `/v1/filters/${encodeURIComponent(name)}`;
const templates = async () => (await api("GET", "/v1/templates")).templates;
const names = (page) => page.getByRole("rowheader").getByRole("link").allTextContents();
const region = (page, name) => page.getByRole("region", { name });

async function submit(page, action) {
  await assertFitsWidth(page);
  await press(page.getByRole("dialog"), action);
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

async function makeAndEditTemplate(page) {
  await press(page, "New template");
  await type(page, "Prefix", prefix);
  await page.getByLabel("Type").selectOption("rolling");
  await type(page, "Capacity", "100");
  await type(page, "Error rate", "");
  await type(page, "Idle time", "30d");
  await submit(page, "Create");
  await sees(page, "30 days");
  const [made] = await templates();
  const given = { type: "rolling", window_seconds: 604800, capacity: 100, grow: true, idle_seconds: 2592000 };
  assert.deepEqual(made, { prefix, ...given });

  await press(page, "New template");
  await type(page, "Prefix", prefix);
  await press(page, "Create");
  await sees(page, "has a template already");
  await press(page, "Cancel");
  await press(page, "Edit…");
  await type(page, "Window", "2h");
  await submit(page, "Save");
  assert.deepEqual(await templates(), [{ ...made, window_seconds: 7200 }]);
}

async function sortAndTotal(page) {
  let walks = 0;
  page.on("request", (request) => (walks += /v1\/usage|sort=/.test(request.url())));
  await page.getByRole("link", { name: "Its filters" }).click();
  const totals = () => region(page, "Totals").locator("strong").allTextContents();
  await sees(page, "as of");
  const [filters, keys, , checks] = await totals();
  assert.deepEqual([filters, keys, checks], ["3", "6", "4"]);

  for (const [order, expected] of [
    ["count", "231"],
    ["checks", "312"],
  ]) {
    await page.getByLabel("Order").selectOption(order);
    await until(async () => (await names(page)).map((name) => name.at(-1)).join("") === expected);
  }
  await assertFitsWidth(page);
  await page.clock.runFor(10_000);
  await sees(page.getByRole("row", { name: `${prefix}3` }), /^4$/);
  assert.equal(walks, 3);
}

async function changeSettings(page) {
  await page.getByRole("link", { name: `${prefix}3` }).click();
  await sees(region(page, "Usage"), "4 keys");
  await sees(region(page, "Usage"), (await api("GET", pathOf(`${prefix}3`))).last_add_at);
  await press(page, "Change settings…");
  await type(page, "Capacity", "2,000");
  await type(page, "Idle time", "Never");
  const [request] = await Promise.all([
    page.waitForRequest((one) => one.method() === "PATCH"),
    submit(page, "Change"),
  ]);
  assert.deepEqual(request.postDataJSON(), { capacity: 2000, idle_seconds: null });
  await sees(region(page, "Settings"), "Earlier settings");
  await sees(region(page, "Settings"), /^none$/);
}

async function dropAll(page) {
  await page.goBack();
  await sees(page, "as of");
  assert.equal(await page.getByLabel("Order").inputValue(), "checks");
  await api("POST", `${pathOf(`${prefix}late`)}/add`, { keys: ["a"] });
  await press(page, "Drop all…");
  await sees(page, "Drop 4 filters?");
  await submit(page, "Drop all");
  await sees(page, "Dropped 4 filters.");
  await sees(page, "No filter's name starts with");
}

story(
  "a template's filters are made, sorted, changed and dropped together",
  { at: "#templates", viewport: { width: 390, height: 800 }, refusals: /status of 409/ },
  async (page) => {
    await page.clock.install();
    await makeAndEditTemplate(page);
    await api("PUT", pathOf("other"), { capacity: 10 });
    for (const [name, keys] of Object.entries({ 1: "a", 2: "abc", 3: "ab" }))
      await api("POST", `${pathOf(prefix + name)}/add`, { keys: [...keys] });
    await api("POST", `${pathOf(`${prefix}3`)}/check`, { keys: [..."abyz"] });
    await until(async () => (await api("GET", "/v1/usage")).checks === 4);

    await sortAndTotal(page);
    await changeSettings(page);
    await dropAll(page);

    await page.getByRole("link", { name: "Templates" }).click();
    await press(page, "Delete…");
    await submit(page, "Delete");
    await sees(page, "No templates yet");

    // The list does not wait for the totals, nor need them.
    const held = new Promise((resolve) => page.route(/v1\/usage/, resolve));
    await page.getByRole("link", { name: "Filters" }).click();
    await sees(page.getByRole("row", { name: "other" }), "of 10");
    const error = { code: "incompatible", message: "upgrade n1" };
    await (await held).fulfill({ status: 409, json: { error } });
    await sees(page, "No totals: upgrade n1");
    assert.deepEqual(await names(page), ["other"]);
  },
);

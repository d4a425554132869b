import assert from "node:assert/strict";
import { assertFitsWidth, press, sees, story, type } from "./browser.js";
import { api, until } from "./server.js";

const dialog = (page) => page.getByRole("dialog");
const describe = (name) => api("GET", `/v1/filters/${name}`);
const holds = async (name, key) => (await api("POST", `/v1/filters/${name}/check`, { key })).present;

async function create(page, name, fields = {}) {
  await press(page, "New filter");
  await type(page, "Name", name);
  await page.getByLabel("Type").selectOption(name);
  for (const [label, text] of Object.entries(fields)) await type(page, label, text);
  await press(page, "Create");
  await type(page, "Keys", "a");
  await press(page, "Add");
  await sees(page, "1 added");
}

story("a set gives keys back, however often they were added", {}, async (page) => {
  await create(page, "set");
  await press(page, "Add");
  await sees(page, "1 probably there already");
  await type(page, "Keys", "a\nb");
  await press(page, "Remove");
  await sees(page, "2 keys: 1 removed, 1 absent, and left alone.");
  assert.equal(await holds("set", "a"), false);
  assert.equal(await page.getByText(/^(Count|Layout|Remove only keys.*)$/).count(), 0);
});

story("a counting filter counts keys and gives them back", {}, async (page) => {
  await create(page, "counting");
  await sees(page.getByRole("region", { name: "Settings" }), "hashes");
  await type(page, "Keys", "a\nb\nb");
  await press(page, "Remove");
  await sees(page, "3 keys: 1 removed, 2 absent, and left alone.");
  assert.equal(await holds("counting", "a"), false);
  assert.equal(await page.getByText("Remove only keys").count(), 0);

  await api("POST", "/v1/filters/counting/add", { keys: ["b", "b", "c"] });
  await type(page, "Keys", "a\nb\nc");
  const [request] = await Promise.all([page.waitForRequest(/\/count\b/), press(page, "Count")]);
  await sees(page, "3 keys: 2 probably present, 1 absent.");
  assert.deepEqual(await page.locator(".answers .badge").allTextContents(), ["0 times", "2 times", "1 time"]);
  assert.equal(request.headers()["idempotency-key"], undefined);
});

for (const layout of ["fingerprints", "counters"]) {
  story(
    `the layout ${layout} is chosen, shown and warned of`,
    { viewport: { width: 360, height: 800 } },
    async (page) => {
      await press(page, "New filter");
      await type(page, "Name", layout);
      assert.equal(await page.getByLabel("Layout").inputValue(), "ordered");
      await page.getByLabel("Type").selectOption("counting");
      assert.ok(await page.getByLabel("Grow").isChecked());
      await page.getByLabel("Layout").selectOption(layout);
      assert.equal(await page.getByLabel("Grow").count(), 0);
      await type(page, "Error rate", "0.1%");
      await press(page, "Create");
      await sees(page, "Remove only keys that were added");
      await assertFitsWidth(page);
      const made = await describe(layout);
      assert.deepEqual([made.layout, made.grow, made.error_rate], [layout, false, 0.001]);
      await page.getByRole("link", { name: "Filters" }).click();
      await sees(page, `counting · ${layout}`);
    },
  );
}

story("repeats of a key do not make a table look overfull", {}, async (page) => {
  const settings = { type: "counting", layout: "fingerprints", capacity: 10 };
  await api("POST", "/v1/filters/hot/add", { keys: Array(50).fill("a"), create: settings });
  await page.reload();
  await sees(page.getByRole("row", { name: /^hot/ }), /^≤\s100%$/);
});

story(
  "a rolling filter has a window and an expiry",
  { viewport: { width: 360, height: 800 } },
  async (page) => {
    await create(page, "rolling", { Window: "90 MIN", "Expires in": "2d" });
    await sees(page, "90 minutes");
    await assertFitsWidth(page);
    const hoursLeft = async () =>
      Math.round((Date.parse((await describe("rolling")).expires_at) - Date.now()) / 3.6e6);
    assert.equal(await hoursLeft(), 48);
    await press(page, "Expiry…");
    await type(page, "Expires in", "5h");
    await press(page, "Set");
    await dialog(page).waitFor({ state: "detached" });
    assert.equal(await hoursLeft(), 5);
    await press(page, "Expiry…");
    await type(page, "Expires in", "Never");
    await press(page, "Set");
    await sees(page, /^never$/);
  },
);

story("a classic filter goes out and comes back as Guava's file", {}, async (page) => {
  await create(page, "classic");
  await press(page, "Export…");
  await page.getByLabel("Format").selectOption("guava");
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  assert.equal(download.suggestedFilename(), "classic.guava");

  await page.getByRole("link", { name: "Filters" }).click();
  await press(page, "Import…");
  await type(page, "Name", "from-java");
  await page.getByLabel("File").setInputFiles(await download.path());
  await page.getByLabel("Format").selectOption("guava");
  await press(page, "Import");
  await sees(page, "Try keys");
  assert.equal(await holds("from-java", "a"), true);
});

story("a filter is made like another, merged and replaced", { refusals: /status of 409/ }, async (page) => {
  await create(page, "bloom");
  await press(page, "New like this…");
  await type(page, "Name", "twin");
  await press(page, "Create");
  await sees(page, (await until(() => page.url().endsWith("twin")).then(() => describe("twin"))).id);

  await press(page, "Merge…");
  await type(page, "Other filter", "counting");
  await press(page, "Merge");
  await sees(dialog(page).getByRole("alert"), "type");
  await type(page, "Other filter", "bloom");
  await press(page, "Merge");
  await until(() => holds("twin", "a"));

  const { id } = await describe("counting");
  await press(page, "Replace…");
  await type(page, "Other filter", "counting");
  await press(page, "Replace");
  await sees(page, id);
  await sees(page, /^Remove$/);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { press, sees, story, type } from "./browser.js";
import { api } from "./server.js";

const row = (page, name) => page.getByRole("row", { name }).getByRole("cell").allTextContents();

test("a forecast comes true", async () => {
  const settings = { capacity: 5000, error_rate: 0.001, partitions: 2 };
  const { points } = await api("GET", `/v1/plan/forecast?${new URLSearchParams(settings)}`);
  await api("PUT", "/v1/filters/real", { ...settings, seed: 1 });
  let added = 0;
  for (const keys of [0, 5000, 12_000, 20_000]) {
    await api("POST", "/v1/filters/real/add", { keys: Array.from({ length: keys - added }, () => added++) });
    const filter = await api("GET", "/v1/filters/real");
    const point = points.find((one) => one.keys === keys);
    assert.equal(point.bytes, filter.bytes);
    assert.ok(
      Math.abs(point.estimated_error_rate - filter.estimated_error_rate) <= filter.estimated_error_rate / 20,
    );
  }
  assert.ok(points.every((point) => point.estimated_error_rate <= settings.error_rate));
});

test("so does that of a counting or a classic filter", async () => {
  const keys = Array.from({ length: 5000 }, (_, index) => index);
  for (const own of [{ type: "counting" }, { type: "classic" }]) {
    const settings = { capacity: keys.length, error_rate: 0.001, ...own };
    const { points } = await api("GET", `/v1/plan/forecast?${new URLSearchParams(settings)}`);
    await api("POST", `/v1/filters/${own.type}/add`, { keys, create: settings });
    const point = points.find((one) => one.keys === keys.length);
    assert.equal(point.bytes, (await api("GET", `/v1/filters/${own.type}`)).bytes, own.type);
    assert.ok(point.estimated_error_rate > 0 && point.estimated_error_rate < 0.00101, own.type);
  }
});

story("our m and k stand beside the textbook's", { at: "#sizing" }, async (page) => {
  await type(page, "Capacity", "1e7");
  await type(page, "Error rate", "1e-4");
  await sees(page, "191,701,168");
  const plan = await api("GET", "/v1/plan?capacity=1e7&error_rate=1e-4");
  assert.deepEqual(await row(page, "Bits, m"), [(plan.bytes * 8).toLocaleString("en-US"), "191,701,168"]);
  assert.deepEqual(await row(page, "Hashes, k"), [`${plan.hashes}`, "13"]);
});

story("the plots are read with the keys and the pointer", { at: "#sizing" }, async (page) => {
  const errors = page.getByRole("slider", { name: "Error rate against keys" });
  await errors.press("End");
  assert.match(
    await errors.getAttribute("aria-valuetext"),
    /^At 4,000,000 keys: Bloomery 0\.\d+%, Textbook 67\.9%$/,
  );
  await page.getByRole("slider", { name: "Memory against keys" }).hover({ position: { x: 1, y: 50 } });
  await sees(page.getByRole("region", { name: "Memory" }), "At 0 keys");

  await page.getByLabel("Grow").uncheck();
  await sees(page.getByRole("region", { name: "Error rate" }), "At 1,000,000 keys");
  await errors.press("End");
  assert.match(await errors.getAttribute("aria-valuetext"), /^At 1,000,000 keys/);
});

story(
  "the smallest and the largest are drawn, and bad values explained",
  { at: "#sizing", refusals: /status of 400/ },
  async (page) => {
    for (const [capacity, errorRate, text] of [
      ["1", "0.5", "At 1 key:"],
      [`${2 ** 40}`, "1e-9", "At 1,099,511,627,776 keys"],
      ["0", "0.01", "capacity is 0"],
      ["", "0.01", "Give a capacity"],
    ]) {
      await type(page, "Capacity", capacity);
      await type(page, "Error rate", errorRate);
      await sees(page, text);
    }
  },
);

story("the planned filter is created", { at: "#sizing" }, async (page) => {
  await type(page, "Capacity", "12345");
  await press(page, "Create this filter…");
  await type(page, "Name", "planned");
  await press(page, "Create");
  await sees(page, "Try keys");
  assert.equal((await api("GET", "/v1/filters/planned")).capacity, 12345);
});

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

test("so does that of counters or a classic filter", async () => {
  const keys = Array.from({ length: 5000 }, (_, index) => index);
  for (const own of [{ type: "counting", layout: "counters" }, { type: "classic" }]) {
    const settings = { capacity: keys.length, error_rate: 0.001, ...own };
    const { points } = await api("GET", `/v1/plan/forecast?${new URLSearchParams(settings)}`);
    await api("POST", `/v1/filters/${own.type}/add`, { keys, create: settings });
    const point = points.find((one) => one.keys === keys.length);
    assert.equal(point.bytes, (await api("GET", `/v1/filters/${own.type}`)).bytes, own.type);
    assert.ok(point.estimated_error_rate > 0 && point.estimated_error_rate < 0.00101, own.type);
  }
});

for (const own of [{ type: "set" }, { type: "counting" }, { type: "counting", layout: "fingerprints" }]) {
  const name = ["table", ...Object.values(own)].join("-");
  test(`so does that of ${name}, as it fills`, async () => {
    const settings = { capacity: 40_000, partitions: 2, ...own };
    const { points } = await api("GET", `/v1/plan/forecast?${new URLSearchParams(settings)}`);
    const { grow } = await api("PUT", `/v1/filters/${name}`, { ...settings, seed: 1 });
    let added = 0;
    for (const keys of [10_000, 40_000, ...(grow ? [160_000] : [])]) {
      await api("POST", `/v1/filters/${name}/add`, {
        keys: Array.from({ length: keys - added }, () => added++),
      });
      const filter = await api("GET", `/v1/filters/${name}`);
      const point = points.find((one) => one.keys === keys);
      const step =
        keys === settings.capacity
          ? point.bytes / 20
          : Math.max(point.bytes / 8, settings.partitions * 2 ** 17);
      assert.ok(
        filter.bytes > point.bytes * 0.98 && filter.bytes < point.bytes * 1.02 + step,
        `${keys} keys: ${filter.bytes} bytes for ${point.bytes}`,
      );
      assert.ok(
        Math.abs(point.estimated_error_rate / filter.estimated_error_rate - 1) < 0.05,
        `${keys} keys`,
      );
    }
    assert.equal(points.at(-1).keys, added);
  });
}

story("a table shows its memory and its rate, and no hashes", { at: "#sizing" }, async (page) => {
  await page.getByLabel("Type").selectOption("set");
  await sees(page, "A table takes memory");
  const plan = await api("GET", "/v1/plan?type=set&capacity=1e6");
  assert.equal((await row(page, "Bits per key"))[0], plan.bits_per_key.toFixed(2));
  assert.equal((await row(page, "Error rate at capacity"))[0], "5.4e-14");
  assert.deepEqual(await row(page, "Hashes"), []);
  for (const [capacity, text] of [
    [`${2 ** 40}`, "At 1,099,511,627,776 keys"],
    ["1", "At 1 key:"],
  ]) {
    await type(page, "Capacity", capacity);
    await sees(page, text);
  }

  await page.getByLabel("Type").selectOption("counting");
  await page.getByLabel("Layout").selectOption("fingerprints");
  await press(page, "Create this filter…");
  await type(page, "Name", "small");
  await press(page, "Create");
  await sees(page, "Try keys");
  assert.equal((await api("GET", "/v1/filters/small")).layout, "fingerprints");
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

import assert from "node:assert/strict";
import { assertFitsWidth, press, sees, story, type } from "./browser.js";
import { api, serverUrl } from "./server.js";

const keysUpTo = (count) => Array.from({ length: count }, (_, index) => `key-${index}`);
const answers = (page) => page.getByRole("list", { name: "Answers" }).locator(".badge").allTextContents();
const names = (page) => page.getByRole("rowheader").getByRole("link").allTextContents();
const allNames = async (prefix) =>
  (await api("GET", `/v1/filters?prefix=${prefix}`)).filters.map(({ name }) => name);

story("a filter is created, filled and checked", {}, async (page) => {
  await sees(page, "No filters yet");
  await press(page, "New filter");
  await type(page, "Name", "users");
  await type(page, "Capacity", "2,000");
  await type(page, "Error rate", " 0.07 % ");
  await type(page, "Seed", "7");
  await page.getByLabel("Grow").uncheck();
  await press(page, "Create");

  await type(page, "Keys", "alice\r\n\r\nbob \r\nalice\r\n");
  await press(page, "Add");
  await sees(page, "3 keys: 2 added, 1 probably there already.");
  await type(page, "Keys", "alice\nbob\nbob ");
  await press(page, "Check");
  await sees(page, "3 keys: 2 probably present, 1 absent.");
  assert.deepEqual(await answers(page), ["probably present", "absent", "probably present"]);

  await page.getByLabel("Encoding").selectOption("hex");
  await type(page, "Keys", "616c696365");
  await press(page, "Check");
  await sees(page, "1 key: 1 probably present.");

  const filter = await api("GET", "/v1/filters/users");
  assert.deepEqual(
    [filter.capacity, filter.error_rate, filter.seed, filter.grow, filter.count],
    [2000, 0.0007, 7, false, 2],
  );
});

story("bad settings are explained and create nothing", { refusals: /status of 40[09]/ }, async (page) => {
  await press(page, "New filter");
  for (const [name, errorRate, complaint] of [
    ["bad", "2", "use a number from 1e-9 to 0.5"],
    ["bad", "0,001", "decimals take a point"],
    ["bad", "%", "not a number"],
    ["..", "0.01", "cannot be named"],
    ["users", "0.01", "exists"],
  ]) {
    await type(page, "Name", name);
    await type(page, "Error rate", errorRate);
    await press(page, "Create");
    await sees(page.getByRole("dialog").getByRole("alert"), complaint);
  }
  assert.deepEqual(await allNames(""), ["users"]);
});

story("the list follows the fill and today's error rate", {}, async (page) => {
  await api("PUT", "/v1/filters/live", { capacity: 1000, error_rate: 0.1, seed: 1 });
  const row = page.getByRole("row", { name: "live" });
  await sees(row, /^0%$/);
  await api("POST", "/v1/filters/live/add", { keys: keysUpTo(800) });
  const filter = await api("GET", "/v1/filters/live");
  await sees(row, `${Math.round(filter.count / 10)}%`);
  await sees(row, `${Number((filter.estimated_error_rate * 100).toPrecision(3))}%`);
});

story("a full filter shows which keys it refused", { refusals: /status of 409/ }, async (page) => {
  await api("PUT", "/v1/filters/tiny", { capacity: 2, error_rate: 1e-6, grow: false, seed: 1 });
  await page.getByRole("link", { name: "tiny" }).click();
  await type(page, "Keys", "a\nb\nc");
  await press(page, "Add");
  await sees(page, "3 keys: 2 added, 1 refused.");
  await sees(page.getByRole("alert"), "full");
});

story("the list is searched by prefix, a page at a time", {}, async (page) => {
  const all = Array.from({ length: 45 }, (_, index) => `a+b ${String(index).padStart(2, "0")}`);
  await Promise.all(
    all.map((name) => api("PUT", `/v1/filters/${encodeURIComponent(name)}`, { capacity: 10 })),
  );
  await page.reload();
  await sees(page, "Page 1");
  // Until the search is answered, it is not known where the next page begins.
  const nextIsDisabled = await page.getByLabel("Search by prefix").evaluate((search) => {
    search.dispatchEvent(new Event("input"));
    return [...document.querySelectorAll("button")].find((one) => one.textContent === "Next").ariaDisabled;
  });
  assert.equal(nextIsDisabled, "true");
  await type(page, "Search by prefix", "a+b ");
  await sees(page, all[19]);
  assert.deepEqual(await names(page), all.slice(0, 20));
  for (const last of [all[39], all[44]]) {
    await press(page, "Next");
    await sees(page, last);
  }
  assert.deepEqual(await names(page), all.slice(40));
  assert.ok(await page.getByRole("button", { name: "Next" }).isDisabled());

  await page.getByRole("link", { name: all[41] }).click();
  await sees(page, "Try keys");
  await page.goBack();
  await sees(page, "Page 3");
  await press(page, "Previous");
  await sees(page, "Page 2");
  assert.deepEqual(await names(page), all.slice(20, 40));
  await type(page, "Search by prefix", "nothing");
  await sees(page, "No filter's name starts with “nothing”.");
});

story("a name or a key that looks like markup stays text", {}, async (page) => {
  const name = `<script>alert(1)</script><img src=x onerror="alert(2)">/?#%2F&+é`;
  await press(page, "New filter");
  await type(page, "Name", name);
  await press(page, "Create");
  await type(page, "Keys", name);
  await press(page, "Add");
  await sees(page, "1 added");
  assert.equal(await page.locator("code").textContent(), name);
  assert.equal(await page.locator("h1").textContent(), name);
  assert.deepEqual(await allNames("%3C"), [name]);

  await page.getByRole("link", { name: "Filters" }).click();
  await page.getByRole("link", { name }).click();
  await press(page, "Drop…");
  await sees(page.getByRole("dialog"), name);
  assert.equal(await page.locator("main script, main img").count(), 0);
  await press(page, "Drop");
  await sees(page, "New filter");
  assert.deepEqual(await allNames("%3C"), []);
});

story(
  "a drop needs confirming, and spares a successor",
  { at: "#filter?name=tiny", refusals: /status of 4(04|12)/ },
  async (page) => {
    await press(page, "Drop…");
    await page.keyboard.press("Enter");
    await page.getByRole("dialog").waitFor({ state: "detached" });

    await press(page, "Drop…");
    await api("DELETE", "/v1/filters/tiny");
    await api("PUT", "/v1/filters/tiny", {});
    await press(page, "Drop");
    await sees(page.getByRole("dialog").getByRole("alert"), /./);
    assert.deepEqual(await allNames("tiny"), ["tiny"]);

    await press(page, "Cancel");
    await api("DELETE", "/v1/filters/tiny");
    await page.getByText("Try keys").waitFor({ state: "detached" });
    await sees(page.getByRole("alert"), "tiny");
  },
);

story("the keyboard is enough", {}, async (page) => {
  const tabTo = async (target) => {
    await target.waitFor();
    for (let tabs = 0; !(await target.evaluate((element) => element === document.activeElement)); ++tabs) {
      assert.ok(tabs < 20, `Tab does not reach ${target}`);
      await page.keyboard.press("Tab");
    }
  };
  await tabTo(page.getByRole("button", { name: "New filter" }));
  await page.keyboard.type("\ntyped\n");
  await tabTo(page.getByLabel("Keys", { exact: true }));
  await page.keyboard.type("k");
  await tabTo(page.getByRole("button", { name: "Add" }));
  await page.keyboard.press("Enter");
  await sees(page, "1 added");
  assert.deepEqual(await api("GET", "/v1/filters/typed/check?key=k"), { present: true });
});

story(
  "every page fits a narrow screen, in the dark",
  { viewport: { width: 340, height: 700 }, colorScheme: "dark" },
  async (page) => {
    const name = "W".repeat(256);
    await api("PUT", `/v1/filters/${name}`, {});
    for (const [hash, text] of [
      ["filters", name],
      [`filter?name=${name}`, "Try keys"],
      ["cluster", "Healthy"],
      ["sizing", "Bits per key"],
    ]) {
      await page.goto(`${serverUrl}/#${hash}`);
      await sees(page, text);
      await assertFitsWidth(page);
    }
  },
);

story("the page may load nothing from elsewhere", {}, async (page) => {
  const policy = (await page.reload()).headers()["content-security-policy"];
  assert.match(policy, /^default-src 'none';/);
  assert.doesNotMatch(policy, /unsafe|[*:]/);
});

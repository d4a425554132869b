import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { assertFitsWidth, press, sees, story, type } from "./browser.js";
import { api, serverUrl } from "./server.js";

const path = (name) => `/v1/filters/${encodeURIComponent(name)}`;
const describe = (name) => api("GET", path(name));
const begin = async (name) => (await api("POST", `${path(name)}/rebuilds`)).id;
const fill = (name, count) =>
  api("POST", `${path(name)}/add`, { keys: [...Array(count).keys()], create: { type: "set" } });
const open = (page, name) => page.goto(`${serverUrl}/#filter?${new URLSearchParams({ name })}`);
const card = (page) => page.getByRole("region", { name: "Rebuild" });
const row = (page, name) => page.getByRole("row", { name: new RegExp(`^${name}`) });
const narrow = { width: 360, height: 800 };

story("a rebuild shows in the list and on the page, and can be abandoned", {}, async (page) => {
  await fill("users", 10);
  const rebuild = await begin("users");
  await sees(row(page, "users"), "rebuilding");
  await page.getByRole("link", { name: "users" }).click();
  await sees(card(page), "adds go to both");
  await sees(card(page), rebuild);
  await press(page, "Abandon…");
  await press(page, "Cancel");
  assert.equal((await describe("users")).rebuild, rebuild);

  await press(page, "Abandon…");
  await press(page, "Abandon");
  await card(page).waitFor({ state: "hidden" });
  const after = await describe("users");
  assert.deepEqual([after.rebuild, after.count], [null, 10]);
});

story("only the rebuild that was shown is abandoned", { refusals: /status of 404/ }, async (page) => {
  await fill("twice", 0);
  const first = await begin("twice");
  await open(page, "twice");
  await press(page, "Abandon…");
  await api("POST", `${path("twice")}/rebuilds/${first}/commit`);
  const second = await begin("twice");
  await press(page, "Abandon");
  await sees(page.getByRole("dialog"), first);
  assert.equal((await describe("twice")).rebuild, second);

  await press(page, "Cancel");
  await sees(page, "A rebuild does that when it is committed.");
  await sees(card(page), second);
  await press(page, "Abandon…");
  await press(page, "Abandon");
  await card(page).waitFor({ state: "hidden" });
});

story(
  "a first build says why it has no answer",
  { refusals: /status of 409/, viewport: narrow },
  async (page) => {
    const rebuild = await begin("fresh");
    await sees(row(page, "fresh"), "first build");
    await open(page, "fresh");
    await sees(card(page), "Its first build is under way");
    await type(page, "Keys", "a");
    await press(page, "Check");
    await sees(page, "There is no answer, since a key that is not loaded yet would seem absent.");
    assert.equal(await page.locator(".answers li").count(), 0);
    await press(page, "Add");
    await sees(page, "1 key: 1 stored, new or not.");
    await assertFitsWidth(page);

    await api("POST", `${path("fresh")}/rebuilds/${rebuild}/commit`);
    await card(page).waitFor({ state: "hidden" });
    await press(page, "Check");
    await sees(page, "1 probably present");
  },
);

story(
  "an abandoned first build goes, unless it has taken adds",
  { refusals: /status of 404/ },
  async (page) => {
    for (const name of ["unused", "written"]) await begin(name);
    await api("POST", `${path("written")}/add`, { key: "a" });
    for (const [name, outcome] of [
      ["unused", 'there is no filter "unused"'],
      ["written", "Rebuild it, or drop it."],
    ]) {
      await open(page, name);
      await press(page, "Abandon…");
      await press(page, "Abandon");
      await sees(page, outcome);
    }
    await sees(card(page), "bloomery rebuild written");
    await page.getByRole("link", { name: "Filters" }).click();
    await sees(row(page, "written"), "first build abandoned");
  },
);

story("a shell takes the command's name as it is", { viewport: narrow }, async (page) => {
  const flags = ["--url", serverUrl, "--exec", "COMMAND"];
  for (const [name, words] of [
    ["it's $HOME; <b>*", ["it's $HOME; <b>*", ...flags]],
    ["-n", [...flags, "--", "-n"]],
  ]) {
    await fill(name, 1);
    await open(page, name);
    await page.getByRole("heading", { name, exact: true }).waitFor();
    await page.getByText("Rebuild it from its source").click();
    const command = await page.locator("kbd").innerText();
    const given = execFileSync("sh", ["-c", `bloomery() { printf '%s\\n' "$@"; }; ${command}`]);
    assert.deepEqual(`${given}`.trim().split("\n"), ["rebuild", ...words]);
    await assertFitsWidth(page);
  }
});

story("a replace that would shrink asks first", { refusals: /status of 4(09|12)/ }, async (page) => {
  await Promise.all([fill("list", 1000), fill("cut", 3), fill("empty", 0)]);
  const consent = page.getByLabel("Replace it with the smaller filter");
  const refused = async (text) => {
    await press(page, "Replace");
    await sees(page, text);
    assert.equal((await describe("list")).count, 1000);
  };
  await open(page, "list");
  await press(page, "Replace…");
  await type(page, "Other filter", "empty");
  await refused("This filter has 1,000 keys, and “empty” only 0");
  await refused("Nothing was changed");

  // Consent is for one filter, and not for another name or for whatever takes its name.
  await consent.check();
  await type(page, "Other filter", "cut");
  await refused("“cut” only 3");
  await consent.check();
  await api("DELETE", path("cut"));
  await fill("cut", 2);
  await refused("Another filter has taken this name");
  await refused("“cut” only 2");

  await consent.check();
  await press(page, "Replace");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.equal((await describe("list")).count, 2);
});

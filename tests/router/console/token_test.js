import assert from "node:assert/strict";
import { assertFitsWidth, press, sees, story, type } from "./browser.js";
import { api, fullToken, readToken } from "./server.js";

async function signIn(page, token) {
  await type(page, "Token", token);
  await page.keyboard.press("Enter");
}

story(
  "a wrong token is refused, and the right one lasts until signing out",
  { at: "#cluster", refusals: /status of 401/ },
  async (page) => {
    const urls = [];
    page.on("request", (request) => urls.push(request.url()));
    await signIn(page, "wrong");
    await sees(page, "The server does not know this token.");
    await signIn(page, "“quoted”");
    await sees(page, "A token has only ASCII");
    await signIn(page, ` ${fullToken} `);
    await sees(page, "Healthy");
    await page.reload();
    await sees(page, "Healthy");
    assert.ok(!JSON.stringify([urls, await page.context().storageState()]).includes(fullToken));

    await press(page, "Sign out");
    await page.reload();
    await sees(page, "This server needs a token.");
  },
);

story(
  "a read-only token checks, and is explained when it cannot add",
  { at: "#filter?name=users", refusals: /status of 40[13]/ },
  async (page) => {
    await api("PUT", "/v1/filters/users", {});
    await signIn(page, readToken);
    await type(page, "Keys", "alice");
    await press(page, "Add");
    await sees(page.getByRole("alert"), "this needs the right write");
    await press(page, "Check");
    await sees(page, "1 key: 1 absent.");

    await press(page, "Sign out");
    await signIn(page, fullToken);
    await type(page, "Keys", "alice");
    await press(page, "Add");
    await sees(page, "1 key: 1 added.");
  },
);

story(
  "an admin makes, edits and revokes a team's token, which sees only its own",
  { at: "#tokens", refusals: /status of 40[019]/, viewport: { width: 390, height: 800 } },
  async (page) => {
    for (const name of ["shop%2Fa", "bank%2Fa"]) await api("PUT", `/v1/filters/${name}`, {});
    await signIn(page, fullToken);
    await press(page, "New token");
    await type(page, "Name", "<b>shop</b>");
    await page.getByLabel("admin", { exact: true }).check();
    await type(page, "Prefixes", "shop/\n\n");
    await type(page, "Quota in MiB", "1.5");
    await press(page, "Create");
    await sees(page.getByRole("alert"), "would limit nothing");
    await page.getByLabel("admin", { exact: true }).uncheck();
    await press(page, "Create");
    const secret = await page.getByLabel("Secret").inputValue();
    await sees(page.getByRole("row", { name: "<b>shop</b>" }), /KiB of 1.5 MiB/);
    await assertFitsWidth(page);

    await press(page, "Edit…");
    await page.getByLabel("write", { exact: true }).check();
    await press(page, "Save");
    await sees(page, "check, write");
    assert.equal((await api("GET", "/v1/tokens")).tokens[0].max_bytes, 1.5 * 2 ** 20);

    await press(page, "Sign out");
    await signIn(page, secret);
    await sees(page, "Only an admin can see and make other tokens.");
    await page.getByRole("link", { name: "Filters" }).click();
    await sees(page, "shop/a");
    assert.equal(await page.getByText("bank/a").count(), 0);

    await press(page, "Sign out");
    await signIn(page, fullToken);
    await sees(page, "bank/a");
    await page.getByRole("link", { name: "Tokens" }).click();
    await press(page, "Revoke…");
    await press(page, "Revoke");
    await sees(page, "No tokens yet");
  },
);

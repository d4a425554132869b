import assert from "node:assert/strict";
import { press, sees, story, type } from "./browser.js";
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
    await sees(page.getByRole("alert"), "A read-only token can look and check keys");
    await press(page, "Check");
    await sees(page, "1 key: 1 absent.");

    await press(page, "Sign out");
    await signIn(page, fullToken);
    await type(page, "Keys", "alice");
    await press(page, "Add");
    await sees(page, "1 key: 1 added.");
  },
);

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { chromium } from "playwright-core";
import { patienceMs, serverUrl } from "./server.js";

function findChromium() {
  const found = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert.ok(found, "chromium is not on the PATH");
  return found;
}

const browser = await chromium.launch({
  executablePath: findChromium(),
  args: ["--disable-gpu", "--disable-quic"],
});
let unfinished = 0;

async function inPage({ at = "", refusals = /^$/, ...options }, steps) {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  const faults = [];
  page.setDefaultTimeout(patienceMs);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`alert: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => request.url().startsWith(`${serverUrl}/`) || faults.push(request.url()));
  page.on("console", (message) => {
    const isExpected = message.text().startsWith("Failed to load resource") && refusals.test(message.text());
    if (!isExpected) faults.push(message.text());
  });
  try {
    await page.goto(`${serverUrl}/${at}`);
    await steps(page);
  } catch (error) {
    console.error(faults, await page.locator("body").innerText());
    throw error;
  } finally {
    await context.close();
  }
  assert.deepEqual(faults, []);
}

/**
 * A test on a fresh page. It fails if the page throws, logs, opens an alert or asks another origin for
 * anything. Chromium logs each failed request, so `refusals` must match those that the steps cause.
 */
export function story(name, options, steps) {
  ++unfinished;
  // The last one closes the browser, which would keep the process alive.
  test(name, () => inPage(options, steps).finally(() => --unfinished === 0 && browser.close()));
}

/** Waits until `text` is visible within a page or a part of it. */
export const sees = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();

export const type = (within, label, text) =>
  within.getByLabel(label, { exact: true }).and(within.locator("input, textarea")).fill(text);

export async function assertFitsWidth(page) {
  const overflow = await page.evaluate(
    () => document.documentElement.scrollWidth - document.documentElement.clientWidth,
  );
  assert.equal(overflow, 0);
}

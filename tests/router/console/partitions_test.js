// Against four nodes with 16 shards, whose partitions split at 256 KiB.

import assert from "node:assert/strict";
import { assertFitsWidth, sees, story } from "./browser.js";
import { api, serverUrl } from "./server.js";

const card = (page) => page.getByRole("region", { name: "Partitions" });

async function open(page, name, settings) {
  await api("PUT", `/v1/filters/${name}`, settings);
  await page.goto(`${serverUrl}/#filter?name=${name}`);
}

story("one partition is shown on its three nodes, and is seen to split", {}, async (page) => {
  await open(page, "grows", { type: "set" });
  await sees(card(page), "1 partition in 1 shard, on 3 nodes.");
  const [{ shard }] = (await api("GET", "/v1/filters/grows/partitions")).partitions;
  const { nodes, shards } = await api("GET", "/v1/cluster");
  for (const { name } of nodes) {
    const row = card(page).getByRole("listitem").filter({ hasText: name });
    const stripes = await row.locator("i").evaluateAll((all) => all.map((one) => one.className !== "none"));
    assert.deepEqual(
      stripes,
      shards.map(({ id, in_sync }) => id === shard && in_sync.includes(name)),
    );
  }

  await api("POST", "/v1/filters/grows/add", { keys: Array.from({ length: 100_000 }, (_, key) => `${key}`) });
  await sees(card(page), /^\d+ partitions in \d+ shards, on 4 nodes/);
});

story("thousands take a row for each shard", { viewport: { width: 360, height: 800 } }, async (page) => {
  await open(page, "wide", { type: "set", partitions: 3200 });
  await sees(card(page), "3,200 partitions in 16 shards, on 4 nodes.");
  await card(page).getByText("By shard").click();
  assert.equal(await card(page).getByRole("cell", { name: "200", exact: true }).count(), 16);
  await assertFitsWidth(page);
});

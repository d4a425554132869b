import assert from "node:assert/strict";
import { sees, story } from "./browser.js";
import { api, signalNode } from "./server.js";

const node = (page, name) => page.getByRole("region", { name: `Node ${name}` });

story("the map shows who leads each shard", { at: "#cluster" }, async (page) => {
  await sees(page, /^Healthy$/);
  const { nodes, shards } = await api("GET", "/v1/cluster");
  for (const { name } of nodes) {
    const roles = await node(page, name)
      .locator("i")
      .evaluateAll((squares) => squares.map((square) => square.className));
    assert.deepEqual(
      roles,
      shards.map((shard) => (shard.leader === name ? "leader" : "follower")),
    );
  }
  await page.getByText("Every shard").click();
  assert.equal(await page.getByRole("row").count(), 1 + shards.length);
});

story("a node that stalls is seen to go and to come back", { at: "#cluster" }, async (page) => {
  await sees(page, /^Healthy$/);
  signalNode("n0", "SIGSTOP");
  await sees(page, /^Degraded$/).finally(() => signalNode("n0", "SIGCONT"));
  await sees(page.getByRole("log"), "n0 caught up");
  await sees(page.getByRole("log"), "The cluster is healthy");
});

story(
  "a killed node's shards are seen to fail over",
  { at: "#cluster", refusals: /net::ERR_/ },
  async (page) => {
    await sees(page, /^Healthy$/);
    signalNode("n1", "SIGKILL");
    await page.locator(".node:not(.down) .promoted").first().waitFor();
    await sees(node(page, "n1"), /^down$/);
    await sees(node(page, "n1"), "Leads 0, in sync on 0");
    await sees(page.getByRole("log"), /n[02] took over from n1 on \d+ shard/);
    await sees(page, /^Degraded$/);

    signalNode("n2", "SIGKILL");
    await sees(page, /\d+ shards not serving/);

    process.kill(Number(process.env.SERVER_PID), "SIGKILL");
    await sees(page, "The server does not answer.");
    await sees(page, /^Unknown$/);
  },
);

// node_redis.js PORT [TOKEN]: node-redis with its default options.
import assert from "node:assert/strict";
import { createClient, RESP_TYPES } from "redis";

const [port, password] = process.argv.slice(2);
const client = await createClient({ url: `redis://127.0.0.1:${port}`, password }).connect();

assert.equal(await client.bf.reserve("users", 1e-6, 1000), "OK");
assert.equal(await client.bf.add("users", "ann"), true);
assert.deepEqual(await client.bf.mAdd("users", ["ann", "bob"]), [false, true]);
assert.deepEqual(await client.bf.mExists("users", ["bob", "eve"]), [true, false]);
assert.equal(await client.bf.exists("nobody", "ann"), false);
assert.equal((await client.bf.info("users"))["Number of items inserted"], 2);

const numbers = [...Array(1000).keys()].map(String);
assert.ok((await Promise.all(numbers.map((number) => client.bf.add("users", number)))).every(Boolean));
assert.deepEqual(await client.multi().bf.add("users", "cy").bf.exists("users", "cy").exec(), [true, true]);

assert.deepEqual(await client.bf.insert("users", ["cy", "di"], { NOCREATE: true }), [false, true]);
assert.equal(await client.bf.card("users"), 1004);

// A chunk is bytes, which the client would otherwise decode as UTF-8.
const binary = client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer });
for (let part = await binary.bf.scanDump("users", 0); part.iterator !== 0; ) {
  assert.equal(await client.bf.loadChunk("copy", part.iterator, part.chunk), "OK");
  part = await binary.bf.scanDump("users", part.iterator);
}
assert.deepEqual(await client.bf.mExists("copy", ["ann", "eve", "999"]), [true, false, true]);
assert.equal(await client.del(["users", "copy"]), 2);

assert.equal(
  await client.cf.reserve("stock", 1000, { BUCKETSIZE: 4, MAXITERATIONS: 50, EXPANSION: 2 }),
  "OK",
);
assert.equal(await client.cf.add("stock", "nut"), true);
assert.equal(await client.cf.addNX("stock", "nut"), false);
assert.deepEqual(await client.cf.insert("stock", ["nut", "bolt"]), [true, true]);
assert.deepEqual(await client.cf.insertNX("stock", ["bolt", "pin", "pin"], { CAPACITY: 50 }), [0, 1, 0]);
assert.equal(await client.cf.count("stock", "nut"), 2);
assert.equal(await client.cf.del("stock", "bolt"), true);
assert.equal(await client.cf.exists("stock", "bolt"), false);
assert.deepEqual(await client.cf.mExists("stock", ["nut", "bolt"]), [true, false]);
assert.equal((await client.cf.info("stock"))["Number of items inserted"], 3);

assert.ok((await client.memoryUsage("stock")) > 0);
assert.deepEqual(await client.keys("st*"), ["stock"]);
assert.equal(await client.flushAll(), "OK");
assert.equal(await client.dbSize(), 0);
assert.equal(await client.quit(), "OK");

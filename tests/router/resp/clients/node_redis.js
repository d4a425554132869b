// node_redis.js PORT [TOKEN]: node-redis with its default options.
import assert from "node:assert/strict";
import { createClient } from "redis";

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

assert.equal(await client.del("users"), 1);
assert.equal(await client.quit(), "OK");

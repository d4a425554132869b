// ioredis.js PORT [TOKEN]: ioredis with its default options.
import assert from "node:assert/strict";
import { once } from "node:events";
import Redis from "ioredis";

const [port, password] = process.argv.slice(2);
const client = new Redis({ host: "127.0.0.1", port: Number(port), password });
await once(client, "ready");

// A flag is a number or a boolean, by the version of the protocol.
const flags = (replies) => replies.map(Number);
const replies = async (batch) => (await batch.exec()).map(([error, reply]) => error ?? reply);

assert.equal(await client.call("BF.RESERVE", "users", 1e-6, 1000), "OK");
assert.deepEqual(flags(await client.call("BF.MADD", "users", "ann", "bob", "ann")), [1, 1, 0]);
assert.deepEqual(flags(await client.call("BF.MEXISTS", "users", "bob", "eve")), [1, 0]);

const pipeline = client.pipeline();
for (let number = 0; number < 1000; ++number) pipeline.call("BF.ADD", "users", number);
assert.deepEqual(flags(await replies(pipeline)), Array(1000).fill(1));
const transaction = client.multi().call("BF.ADD", "users", "cy").call("BF.EXISTS", "users", "cy");
assert.deepEqual(flags(await replies(transaction)), [1, 1]);

assert.equal(await client.del("users"), 1);
const ended = once(client, "end");
assert.equal(await client.quit(), "OK");
await ended;

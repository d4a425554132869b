#!/usr/bin/env python3
"""Compares the CPU time that `bloomery serve` spends on claiming and then adding new keys with that of adding alone.

Each round has a new filter, and the two ways take turns. Exits with 1 if the ratio of their medians is over 3.
"""

import argparse
import concurrent.futures
import json
import statistics

from keyed_adds import Client
from many_filters import temporary_server

MOST_ADDS = 3


def send(server, given, verbs, numbers):
    client = Client(server)
    keys = [f"event-@-{key:06}" for key in range(given.batch)]
    bodies = {"add": {"keys": keys}, "claim": {"keys": keys, "lease_seconds": 60}}
    templates = {verb: json.dumps(body, separators=(",", ":")).encode() for verb, body in bodies.items()}
    for number in numbers:
        for verb in verbs:
            body = templates[verb].replace(b"@", b"%08x" % number)
            status, reply, _ = client.ask("POST", f"/v1/filters/events/{verb}", body)
            if status != 200 or reply.count(b"granted" if verb == "claim" else b"true") < given.batch * 0.9:
                raise SystemExit(f"the {verb} got {status}: {reply[:300].decode()}")


def microseconds_per_batch(server, given, verbs):
    client = Client(server)
    client.create("events", {"type": given.type, "capacity": given.batch * given.batches})
    shares = [range(first, given.batches, given.connections) for first in range(given.connections)]
    before = server.cpu_seconds()
    with concurrent.futures.ThreadPoolExecutor(given.connections) as pool:
        list(pool.map(lambda numbers: send(server, given, verbs, numbers), shares))
    spent = server.cpu_seconds() - before
    client.ask("DELETE", "/v1/filters/events")
    return spent * 1e6 / given.batches


def measure(server, given):
    server.start()
    print("CPU µs for each batch:  add  claim and add")
    rounds = []
    for _ in range(given.rounds):
        rounds.append([microseconds_per_batch(server, given, verbs) for verbs in (["add"], ["claim", "add"])])
        print(f"{rounds[-1][0]:27.0f} {rounds[-1][1]:14.0f}", flush=True)
    add, both = map(statistics.median, zip(*rounds))
    print(f"a claim with its add costs {both / add:.2f} adds")
    if both > MOST_ADDS * add:
        raise SystemExit(f"failed: that is over {MOST_ADDS}")


def main():
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("program", help="a release build of bloomery")
    flags.add_argument("--type", default="bloom", choices=["bloom", "set", "counting", "classic"])
    flags.add_argument("--batch", type=int, default=1000, help="keys in each")
    flags.add_argument("--batches", type=int, default=10_000, help="in each round")
    flags.add_argument("--rounds", type=int, default=3)
    flags.add_argument("--connections", type=int, default=4)
    flags.add_argument("--threads", type=int, default=1)
    flags.add_argument("--max-memory", default="1GiB")
    given = flags.parse_args()
    with temporary_server(given.program, given.max_memory, given.threads) as server:
        measure(server, given)


if __name__ == "__main__":
    main()

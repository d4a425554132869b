#!/usr/bin/env python3
"""Compares the CPU time that `bloomery serve` spends on one request for many filters with that of one batch.

Both have as many keys, and take turns. Exits with 1 if the ratio of their medians is over 3, for adds or for checks.
"""

import argparse
import concurrent.futures
import json
import statistics

from keyed_adds import Client
from many_filters import temporary_server

MOST_BATCHES = 3


def compact(body):
    return json.dumps(body, separators=(",", ":")).encode()


def microseconds_each(server, given, path, template, numbers):
    """Every `@` in the template becomes the request's number, so each request has other keys."""
    keys = given.filters * given.keys

    def send(share):
        client = Client(server)
        for number in share:
            status, reply, _ = client.ask("POST", path, template.replace(b"@@@@@@", b"%06x" % number))
            if status != 200 or b"error" in reply or reply.count(b"true") < keys * 0.9:
                raise SystemExit(f"{path} got {status}: {reply[:300].decode()}")

    before = server.cpu_seconds()
    with concurrent.futures.ThreadPoolExecutor(given.connections) as pool:
        list(pool.map(send, [numbers[first::given.connections] for first in range(given.connections)]))
    return (server.cpu_seconds() - before) * 1e6 / len(numbers)


def measure(server, given):
    server.start()
    client = Client(server)
    each = given.keys * given.requests * given.rounds
    client.create("all", {"capacity": each * given.filters})
    for user in range(given.filters):
        client.create(f"user-{user}", {"capacity": each})
    keys = [[f"v-@@@@@@-{user * given.keys + key:07}" for key in range(given.keys)] for user in range(given.filters)]
    batch = compact({"keys": [key for own in keys for key in own]})
    many = compact({"requests": [{"filter": f"user-{user}", "keys": own} for user, own in enumerate(keys)]})

    print("CPU µs for each request:  one batch  many filters")
    ratios = {}
    for verb in ("add", "check"):
        rounds = []
        for first in range(0, given.rounds * given.requests, given.requests):
            numbers = range(first, first + given.requests)
            rounds.append([microseconds_each(server, given, path, body, numbers)
                           for path, body in ((f"/v1/filters/all/{verb}", batch), (f"/v1/{verb}", many))])
            print(f"{verb:24} {rounds[-1][0]:10.0f} {rounds[-1][1]:13.0f}", flush=True)
        one, several = map(statistics.median, zip(*rounds))
        ratios[verb] = several / one
    for verb, ratio in ratios.items():
        print(f"{verb}: {given.filters} filters with {given.keys} keys each cost {ratio:.2f} batches")
    if max(ratios.values()) > MOST_BATCHES:
        raise SystemExit(f"failed: that is over {MOST_BATCHES}")


def main():
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("program", help="a release build of bloomery")
    flags.add_argument("--filters", type=int, default=1000)
    flags.add_argument("--keys", type=int, default=10, help="for each filter, in each request")
    flags.add_argument("--requests", type=int, default=1000, help="in each round")
    flags.add_argument("--rounds", type=int, default=3)
    flags.add_argument("--connections", type=int, default=4)
    flags.add_argument("--threads", type=int, default=1)
    flags.add_argument("--max-memory", default="2GiB")
    given = flags.parse_args()
    with temporary_server(given.program, given.max_memory, given.threads) as server:
        measure(server, given)


if __name__ == "__main__":
    main()

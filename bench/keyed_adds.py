#!/usr/bin/env python3
"""Sends `bloomery serve` batches of new keys with an Idempotency-Key, for docs/replies.md.

The filter is rolling, so its own size levels off while every batch still has a reply to remember. Another client
uses a small filter meanwhile. Batches of all ages are repeated during the run and after a kill -9. Exits with 1 if
a request is refused, or a repeat gets another reply.
"""

import argparse
import concurrent.futures
import itertools
import json
import random
import socket
import time

from many_filters import temporary_server

WINDOW_SECONDS = 600
SAMPLE_EVERY = 500


class Client:
    """Speaks HTTP by itself, as http.client would take half a core from the server."""

    def __init__(self, server):
        self.link = socket.create_connection(("127.0.0.1", server.port))
        self.replies = self.link.makefile("rb")

    def ask(self, method, path, body=b"", headers=""):
        """Gives the status, the reply and its seconds."""
        began = time.monotonic()
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
        self.link.sendall(head.encode() + body)
        if not (first := self.replies.readline()):
            raise ConnectionError("the server closed a connection")
        length = 0
        while line := self.replies.readline().strip().lower():
            if line.startswith(b"content-length:"):
                length = int(line.split(b":")[1])
        return int(first.split()[1]), self.replies.read(length), time.monotonic() - began

    def create(self, name, settings):
        status, reply, _ = self.ask("PUT", f"/v1/filters/{name}", json.dumps(settings).encode())
        if status != 201:
            raise SystemExit(reply.decode())

    def filter_mib(self):
        lines = self.ask("GET", "/metrics")[1].splitlines()
        used = next(line for line in lines if line.startswith(b"bloomery_filter_memory_bytes"))
        return float(used.split()[1]) / 2**20


class Run:
    def __init__(self, server, given):
        self.server, self.given = server, given
        # A tenth of the keys are in every batch, so that no share of a reply is likely to be all alike.
        self.template = b"".join(b"%s%d\n" % (b"@" if key % 10 else b"", key) for key in range(given.batch))
        self.numbers = itertools.count()
        self.began = time.monotonic()
        self.samples = []  # (when, number, reply)
        self.seconds = {"add": [], "other": [], "repeat": []}
        self.refused, self.different = [], []

    def running(self):
        return time.monotonic() - self.began < self.given.seconds

    def note(self, kind, outcome):
        status, reply, seconds = outcome
        self.seconds[kind].append(seconds)
        if status != 200:
            self.refused.append(reply[:300])
        return reply if status == 200 else None

    def add(self, client, number, kind):
        headers = "Content-Type: text/plain\r\n"
        if not self.given.no_header:
            headers += f"Idempotency-Key: {number}\r\n"
        body = self.template.replace(b"@", b"%x-" % number)
        return self.note(kind, client.ask("POST", "/v1/filters/load/add", body, headers))

    def repeat(self, client, samples):
        for when, number, first in samples:
            remembered = time.monotonic() - when < WINDOW_SECONDS - 30
            if remembered and self.add(client, number, "repeat") not in (first, None):
                self.different.append(number)

    def load(self):
        client = Client(self.server)
        while self.running():
            number = next(self.numbers)
            time.sleep(max(0, self.began + number / self.given.rate - time.monotonic()))
            when = time.monotonic()
            reply = self.add(client, number, "add")
            if reply and number % SAMPLE_EVERY == 0 and not self.given.no_header:
                self.samples.append((when, number, reply))

    def bystander(self):
        client = Client(self.server)
        for turn in itertools.takewhile(lambda _: self.running(), itertools.count()):
            verb = "check" if turn % 10 else "add"
            self.note("other", client.ask("POST", f"/v1/filters/other/{verb}", b'{"key":%d}' % turn))
            time.sleep(0.02)

    def repeater(self):
        client = Client(self.server)
        while self.running():
            self.repeat(client, random.sample(self.samples, min(1, len(self.samples))))
            time.sleep(0.5)

    def report(self):
        print("second  batches/s  CPU ms each  longest: add  other  repeat  filter MiB  peak MiB  disk MiB  refused")
        while self.running():
            began, cpu = time.monotonic(), self.server.cpu_seconds()
            time.sleep(max(0, min(self.given.report, self.began + self.given.seconds - began)))
            seconds, self.seconds = self.seconds, {kind: [] for kind in self.seconds}
            batches = len(seconds["add"])
            longest = " ".join(f"{max(some, default=0):6.3f}" for some in seconds.values())
            print(f"{time.monotonic() - self.began:6.0f} {batches / (time.monotonic() - began):10.0f} "
                  f"{(self.server.cpu_seconds() - cpu) * 1000 / max(batches, 1):12.2f} {longest:>28} "
                  f"{Client(self.server).filter_mib():11.1f} {self.server.mib('VmHWM'):9.0f} "
                  f"{self.server.disk_mib():9} {len(self.refused):8}", flush=True)


def measure(server, given):
    server.start()
    client = Client(server)
    client.create("load", {"type": "rolling", "window_seconds": 2, "capacity": given.capacity,
                           "partitions": given.partitions})
    client.create("other", {"capacity": 10_000})
    run = Run(server, given)
    jobs = [run.load] * given.connections + [run.bystander, run.repeater, run.report]
    with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda job: job(), jobs))

    server.kill()
    ready = server.start()
    run.repeat(Client(server), random.sample(run.samples, min(200, len(run.samples))))
    print(f"{next(run.numbers)} batches; ready after kill -9: {ready:.1f} s; longest repeat then: "
          f"{max(run.seconds['repeat'], default=0):.3f} s; peak then: {server.mib('VmHWM'):.0f} MiB; "
          f"{len(run.different)} repeats got another reply")
    if run.refused or run.different:
        raise SystemExit(f"failed: {len(run.refused)} refused {run.refused[:1]}, other replies to {run.different[:5]}")


def main():
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("program", help="a release build of bloomery")
    flags.add_argument("--max-memory", default="128MiB")
    flags.add_argument("--threads", type=int, default=2)
    flags.add_argument("--seconds", type=float, default=660)
    flags.add_argument("--rate", type=float, default=1500, help="batches a second, at most")
    flags.add_argument("--batch", type=int, default=1000, help="keys in each")
    flags.add_argument("--partitions", type=int, default=64)
    flags.add_argument("--capacity", type=int, default=4_000_000, help="keys in the filter's window of 2 s")
    flags.add_argument("--connections", type=int, default=8)
    flags.add_argument("--report", type=float, default=30, help="seconds between lines")
    flags.add_argument("--no-header", action="store_true", help="send no Idempotency-Key, and repeat nothing")
    given = flags.parse_args()
    with temporary_server(given.program, given.max_memory, given.threads) as server:
        measure(server, given)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Makes many small filters in `bloomery serve` under a memory limit, and prints what docs/memory.md reports."""

import argparse
import contextlib
import http.client
import json
import os
import random
import selectors
import socket
import statistics
import subprocess
import tempfile
import time

CONNECTIONS = 64
SAMPLES = 300


def request(method, path, body=None):
    text = "" if body is None else json.dumps(body)
    return (f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(text)}\r\n\r\n{text}").encode()


class Users:
    """The requests for each numbered user's filter."""

    def __init__(self, settings, keys):
        self.settings, self.keys = settings, keys

    def keys_of(self, number):
        return [f"item-{number}-{key}" for key in range(self.keys)]

    def create(self, number):
        body = {"keys": self.keys_of(number), "create": self.settings}
        return request("POST", f"/v1/filters/user-{number}/add", body)

    def check(self, number):
        return request("POST", f"/v1/filters/user-{number}/check", {"keys": self.keys_of(number)})


class Server:
    def __init__(self, program, data, max_memory, threads=1):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.command = [program, "serve", "--data", data, "--listen", f"127.0.0.1:{self.port}",
                        "--threads", str(threads), "--max-memory", max_memory, "--log-level", "warn"]
        self.data = data
        self.process = None

    def start(self, path="/readyz"):
        """Gives the seconds until a GET of this path succeeded."""
        began = time.monotonic()
        self.process = subprocess.Popen(self.command)
        self.wait_for(path)
        return time.monotonic() - began

    def wait_for(self, path):
        while self.process.poll() is None:
            probe = http.client.HTTPConnection("127.0.0.1", self.port)
            with contextlib.suppress(OSError), contextlib.closing(probe):
                probe.request("GET", path)
                if probe.getresponse().status == 200:
                    return
            time.sleep(0.02)
        raise SystemExit(f"the server ended with code {self.process.returncode}")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def mib(self, field):
        with open(f"/proc/{self.process.pid}/status", encoding="ascii") as status:
            return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024

    def cpu_seconds(self):
        with open(f"/proc/{self.process.pid}/stat", encoding="ascii") as stat:
            return sum(map(int, stat.read().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")

    def disk_mib(self):
        return int(subprocess.run(["du", "-sm", self.data], capture_output=True, check=False).stdout.split()[0])

    def send(self, requests, connections):
        """Gives each request's seconds, and how many had to be sent again after a 429 or a 503."""
        requests, seconds, refused = iter(requests), [], 0
        with selectors.DefaultSelector() as waiting:

            def go_on(link):
                if text := next(requests, None):
                    waiting.register(link, selectors.EVENT_READ, (text, time.monotonic(), bytearray()))
                    link.sendall(text)
                else:
                    link.close()

            for _ in range(connections):
                go_on(socket.create_connection(("127.0.0.1", self.port)))
            while waiting.get_map():
                for (link, _, _, (text, began, reply)), _ in waiting.select():
                    if not (piece := link.recv(1 << 16)):
                        raise SystemExit("the server closed a connection")
                    reply += piece
                    head, whole, body = reply.partition(b"\r\n\r\n")
                    if not whole or len(body) < int(head.lower().split(b"content-length:")[1].split()[0]):
                        continue
                    if head[9:12] in (b"429", b"503"):
                        refused += 1
                        reply.clear()
                        link.sendall(text)
                        continue
                    if head[9:12] != b"200" or (body.startswith(b'{"present"') and b"false" in body):
                        raise SystemExit(f"{text!r} got {bytes(reply)!r}")
                    seconds.append(time.monotonic() - began)
                    waiting.unregister(link)
                    go_on(link)
        return seconds, refused

    def flood(self, title, requests):
        began, cpu = time.monotonic(), self.cpu_seconds()
        seconds, refused = self.send(requests, CONNECTIONS)
        print(f"{title}: {len(seconds) / (time.monotonic() - began):.0f} a second, "
              f"{(self.cpu_seconds() - cpu) / len(seconds) * 1000:.2f} ms of CPU each, longest {max(seconds):.2f} s, "
              f"{refused} refused; peak {self.mib('VmHWM'):.0f} MiB", flush=True)

    def time(self, title, requests):
        seconds, _ = self.send(requests, 1)
        print(f"{title}, one at a time: median {statistics.median(seconds) * 1000:.2f} ms", flush=True)


@contextlib.contextmanager
def temporary_server(program, *settings):
    """Gives a Server with a folder of its own, and ends both."""
    with tempfile.TemporaryDirectory() as data:
        server = Server(program, data, *settings)
        try:
            yield server
        finally:
            server.kill()


def measure(server, filters, users, checked):
    server.start()
    idle = server.mib("VmRSS")
    server.flood(f"{filters} creates", map(users.create, range(filters)))
    some = random.Random(1).sample
    server.time("cold check", map(users.check, some(range(filters // 2), SAMPLES)))
    starts = some(range(filters), SAMPLES)
    server.time("list page", (request("GET", f"/v1/filters?after=user-{number}") for number in starts))
    server.time("create", map(users.create, range(filters, filters + SAMPLES)))
    made = filters + SAMPLES + filters // 10
    server.flood("more creates", map(users.create, range(filters + SAMPLES, made)))
    server.kill()
    disk, began = server.disk_mib(), time.monotonic()
    first = server.start("/v1/filters/user-0/check?key=item-0-0")
    server.wait_for("/v1/filters?limit=1")
    print(f"idle at first: {idle:.0f} MiB; on disk: {disk} MiB; after kill -9: first answer in {first:.2f} s, "
          f"every shard in {time.monotonic() - began:.2f} s", flush=True)
    checked = min(made, checked or made)
    server.flood(f"checks of every key of {checked} filters", map(users.check, some(range(made), checked)))


def weigh(server, filters, users):
    """The second half alone counts, as the first also fills buffers and caches."""
    server.start()
    resident = []
    for first in (0, filters // 2):
        server.flood("creates", map(users.create, range(first, first + filters // 2)))
        time.sleep(20)  # until the replies are forgotten, and their memory is given back
        resident.append(server.mib("RssAnon"))
    print(f"resident: {resident[0]:.0f} MiB, then {resident[1]:.0f} MiB; "
          f"each filter: {(resident[1] - resident[0]) * 2**20 / (filters // 2):.0f} bytes; "
          f"on disk: {server.disk_mib()} MiB")


def main():
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("program", help="a release build of bloomery")
    flags.add_argument("--filters", type=int, default=100_000)
    flags.add_argument("--type", default="bloom")
    flags.add_argument("--capacity", type=int, default=10_000)
    flags.add_argument("--keys", type=int, default=10, help="added to each filter")
    flags.add_argument("--max-memory", default="256MiB")
    flags.add_argument("--checked", type=int, help="filters to check after the restart; by default all")
    flags.add_argument("--weigh", action="store_true", help="only find what a filter costs while all fit in memory")
    given = flags.parse_args()
    if given.filters < 2 * SAMPLES:
        flags.error(f"--filters must be at least {2 * SAMPLES}")
    users = Users({"type": given.type, "capacity": given.capacity}, given.keys)
    with temporary_server(given.program, given.max_memory) as server:
        if given.weigh:
            weigh(server, given.filters, users)
        else:
            measure(server, given.filters, users, given.checked)


if __name__ == "__main__":
    main()

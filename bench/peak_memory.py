#!/usr/bin/env python3
"""Runs hard, mixed loads against `bloomery serve` or three nodes, and prints each one's peak resident memory.

It exits with 1 if a peak is more than a tenth over --max-memory, a process ends, an added key is absent, or a
removed key is present.
"""

import argparse
import collections
import contextlib
import http.client
import itertools
import json
import random
import resource
import socket
import subprocess
import tempfile
import threading
import time

MIB = 1 << 20
LINES = {"Content-Type": "text/plain"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Servers(contextlib.ExitStack):
    """The processes under test, with whatever they need around them."""

    def __init__(self, given):
        super().__init__()
        self.port, self.resp_port, self.measured = free_port(), free_port(), {}
        folder = self.enter_context(tempfile.TemporaryDirectory())
        common = ["--threads", str(given.threads), "--log-level", "error"]
        limited = [*common, "--max-memory", f"{given.mib}MiB"]
        front = ["--listen", f"127.0.0.1:{self.port}", "--resp-listen", f"127.0.0.1:{self.resp_port}"]
        if given.role == "serve":
            self.measured["serve"] = self.spawn([given.program, "serve", "--data", f"{folder}/data", *front, *limited])
            return
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.spawn(["etcd", "--data-dir", f"{folder}/etcd", "--listen-client-urls", etcd, "--advertise-client-urls",
                    etcd, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster",
                    f"default={peer}"], stderr=subprocess.DEVNULL)
        for name in ("n0", "n1", "n2"):
            self.measured[name] = self.spawn([given.program, "node", "--etcd", etcd, "--data", f"{folder}/{name}",
                                              "--listen", f"127.0.0.1:{free_port()}", "--name", name, *limited])
        self.spawn([given.program, "router", "--etcd", etcd, *front, *common])

    def spawn(self, command, **options):
        process = subprocess.Popen(command, **options)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def mib(self, field):
        figures = {}
        for name, process in self.measured.items():
            if process.poll() is not None:
                raise SystemExit(f"{name} ended with code {process.returncode}")
            with open(f"/proc/{process.pid}/status", encoding="ascii") as status:
                figures[name] = next(int(line.split()[1]) for line in status if line.startswith(field)) // 1024
        return figures


class Loads:
    """Each method whose name is in CLIENTS is one step of one client."""

    CLIENTS = {"growth": 2, "set": 1, "many_filters": 6, "big_bodies": 6, "connections": 1, "transfers": 6, "redis": 3}

    def __init__(self, servers, mib):
        self.servers, self.mib = servers, mib
        self.tally = collections.defaultdict(collections.Counter)
        self.serial = itertools.count()
        self.acknowledged, self.crowd, self.file, self.staying = [], [], b"", b""
        self.in_set, self.removed, self.set_grows, self.set_bytes, self.last_growth = [], [], True, [], 0
        self.lines = b"".join(b"@@@@@@%x\n" % key for key in range(50_000))
        self.bodies = [(b"".join(b"%x\n" % key for key in range(keys)), LINES) for keys in (10**5, 2 * 10**5, 10**6)]
        self.bodies += [(json.dumps({"keys": [f"é{key}" for key in range(keys)]}).encode(), {})
                        for keys in (10**5, 4 * 10**5)]
        self.bodies.append((b"".join(b"%01000d\n" % key for key in range(mib * MIB // 16 // 1024)), LINES))
        self.commands = [b"*%d\r\n$7\r\nBF.MADD\r\n$4\r\nwide\r\n" % (keys + 2) +
                         b"".join(b"$5\r\n%05x\r\n" % key for key in range(keys)) for keys in (50_000, 500_000)]

    def send(self, load, method, path, body=None, headers=None):
        """Gives the status, or 0 if the connection broke, and the body."""
        status, reply = 0, b""
        link = http.client.HTTPConnection("127.0.0.1", self.servers.port, timeout=30)
        with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(link):
            link.request(method, "/v1/filters" + path, json.dumps(body) if isinstance(body, dict) else body,
                         headers or {})
            response = link.getresponse()
            reply, status = response.read(), response.status
        self.tally[load][status] += 1
        if not 200 <= status < 300:
            time.sleep(0.2)
        return status, reply

    def insist(self, *request):
        for _ in range(200):
            status, reply = self.send("setup", *request)
            if 200 <= status < 300:
                return reply
        raise SystemExit(f"{request[:2]} got {status}: {reply[:300]}")

    def batch(self, number):
        return self.lines.replace(b"@@@@@@", b"%05x-" % number)

    def fresh_keys(self):
        return self.batch(next(self.serial))

    def prepare(self):
        """Fills the filters' share with written pages, so that whatever comes later has to evict."""
        self.insist("PUT", "/wide", {"capacity": 2e6, "partitions": 64})
        self.insist("PUT", "/growing", {"capacity": 1e5, "error_rate": 1e-9})
        self.insist("PUT", "/set", {"type": "set", "capacity": 1000})
        self.staying = self.fresh_keys()
        self.insist("POST", "/set/add", self.staying, LINES)
        for name, capacity in [("moved", 4e6)] + [(f"idle{number}", 6e6) for number in range(self.mib // 10)]:
            self.insist("PUT", f"/{name}", {"capacity": capacity})
            self.insist("POST", f"/{name}/add", self.fresh_keys(), LINES)
        self.file = self.insist("GET", "/moved/export")

    def growth(self):
        keys = self.fresh_keys()
        if self.send("growth", "POST", "/growing/add", keys, LINES)[0] == 200:
            self.acknowledged.append(("growing", keys[:keys.index(b"\n")]))

    def set(self):
        """Grows the set until it is refused memory or time runs short, and then takes the same keys out again."""
        if self.set_grows:
            self.in_set.append(next(self.serial))  # a refused add may have taken some of its keys
            status = self.send("set adds", "POST", "/set/add", self.batch(self.in_set[-1]), LINES)[0]
            self.set_grows = status != 507 and time.monotonic() < self.last_growth
        elif self.send("set removes", "POST", "/set/remove", self.batch(self.in_set[-1]), LINES)[0] == 200:
            self.removed.append(self.in_set.pop())
            self.set_grows = not self.in_set
        self.weigh_set()

    def shrink_set(self):
        """Removes what the time or the other loads left in it."""
        while self.in_set:
            self.insist("POST", "/set/remove", self.batch(self.in_set[-1]), LINES)
            self.removed.append(self.in_set.pop())
        self.weigh_set()

    def weigh_set(self):
        status, reply = self.send("set descriptions", "GET", "/set")
        if status == 200:
            self.set_bytes.append(json.loads(reply)["bytes"])

    def many_filters(self):
        number = next(self.serial)
        body = {"keys": [f"k{key}" for key in range(200)], "create": {"capacity": (1e4, 1e5, 1e6)[number % 3]}}
        if self.send("many_filters", "POST", f"/f{number}/add", body, {"Idempotency-Key": str(number)})[0] == 200:
            self.acknowledged.append((f"f{number}", b"k7\n"))
        if number % 16 == 0:
            self.send("many_filters", "GET", "?limit=1000")
            self.send("many_filters", "GET", f"/idle{random.randrange(self.mib // 10)}/check?key=a")

    def big_bodies(self):
        path = f"/{random.choice(('wide', 'moved'))}/{random.choice(('add', 'check'))}"
        self.send("big_bodies", "POST", path, *random.choice(self.bodies))

    def connections(self):
        """Opens 250 more, up to 8,000. Each sends an add to all shards, and then stays."""
        keys = self.lines[:self.lines.index(b"\n", 2000) + 1]
        request = (b"POST /v1/filters/wide/add HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\n"
                   b"Content-Length: %d\r\n\r\n%s" % (len(keys), keys))
        for _ in range(min(250, 8000 - len(self.crowd))):
            with contextlib.suppress(OSError):
                self.crowd.append(socket.create_connection(("127.0.0.1", self.servers.port), timeout=5))
                self.crowd[-1].sendall(request)
                self.tally["connections"]["opened"] += 1
        time.sleep(0.2)

    def transfers(self):
        if random.random() < 0.7:
            self.send("exports", "GET", "/moved/export")
            return
        name = f"/copy{next(self.serial)}"
        self.send("imports", "PUT", f"{name}/import", self.file)
        self.send("merges", "POST", f"{name}/merge", {"from": "moved"})
        self.send("drops", "DELETE", name)

    def redis(self):
        reply = b""
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.servers.resp_port), 30) as link:
            link.sendall(random.choice(self.commands))
            reply = link.recv(1)
        self.tally["redis"]["answered" if reply == b"*" else "refused"] += 1
        time.sleep(0.2)

    def run(self, names, seconds):
        end = time.monotonic() + seconds
        self.last_growth = end - seconds / 3

        def repeat(name):
            # The crowd takes all the connections that there are, so the others have half of the time without it.
            if name == "connections":
                time.sleep(seconds / 2)
            while time.monotonic() < end:
                getattr(self, name)()

        clients = [threading.Thread(target=repeat, args=(name,)) for name in names for _ in range(self.CLIENTS[name])]
        for client in clients:
            client.start()
        for client in clients:
            client.join()
        for link in self.crowd:
            link.close()

    def lost_keys(self):
        sample = random.sample(self.acknowledged, min(100, len(self.acknowledged)))
        sample.append(("set", self.staying))
        return sum(self.insist("POST", f"/{name}/check", keys, LINES).count(b"false") for name, keys in sample)

    def removed_keys_present(self):
        sample = random.sample(self.removed, min(5, len(self.removed)))
        return sum(self.insist("POST", "/set/check", self.batch(number), LINES).count(b"true") for number in sample)


def main():
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("program", help="the path of bloomery")
    flags.add_argument("role", choices=("serve", "node"))
    flags.add_argument("--mib", type=int, default=128, help="--max-memory, in MiB")
    flags.add_argument("--threads", type=int, default=2)
    flags.add_argument("--seconds", type=float, default=30)
    flags.add_argument("--loads", nargs="+", choices=Loads.CLIENTS, default=list(Loads.CLIENTS))
    given = flags.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    with Servers(given) as servers:
        loads = Loads(servers, given.mib)
        loads.insist("GET", "")
        print("idle, MiB:", servers.mib("VmRSS"))
        loads.prepare()
        print("peak with filters alone, MiB:", servers.mib("VmHWM"), flush=True)
        loads.run(given.loads, given.seconds)
        loads.shrink_set()
        lost, kept = loads.lost_keys(), loads.removed_keys_present()
        peaks = servers.mib("VmHWM")
    for load, statuses in sorted(loads.tally.items()):
        print(f"{load}: {dict(statuses)}")
    if loads.removed and loads.set_bytes:
        most = max(loads.set_bytes)
        least = min(loads.set_bytes[loads.set_bytes.index(most):])
        print(f"the set grew to {most / MIB:.1f} MiB and shrank to {least / MIB:.1f}; removed keys present: {kept}")
    share = max(peaks.values()) / given.mib
    print(f"peak, MiB: {peaks}, which is {share:.0%} of --max-memory; keys lost: {lost}")
    return 1 if share > 1.1 or lost or kept else 0


if __name__ == "__main__":
    raise SystemExit(main())

#!/usr/bin/env python3
"""Times the work on all the filters under a prefix, as docs/many-filters.md reports it.

Each user has a rolling filter. A key that is lost, or a wrong count, ends the script.
"""

import argparse
import contextlib
import http.client
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

SETTINGS = {"type": "rolling", "window_seconds": 30 * 86400, "capacity": 500}
KEYS = 20
FILTERS_A_REQUEST = 1000
PIPELINED = 1000


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Deployment:
    """`serve`, or etcd with three nodes and a router, on the loopback."""

    def __init__(self, program: str, folder: str) -> None:
        self.program, self.folder = program, folder
        self.port, self.resp_port = free_port(), free_port()
        self.processes: list[subprocess.Popen[bytes]] = []

    def start(self, cluster: bool, max_memory: str) -> None:
        front = ["--listen", f"127.0.0.1:{self.port}", "--resp-listen", f"127.0.0.1:{self.resp_port}"]
        if cluster:
            etcd = f"http://127.0.0.1:{free_port()}"
            self.spawn("etcd", "--data-dir", f"{self.folder}/etcd", "--listen-client-urls", etcd,
                       "--advertise-client-urls", etcd, "--listen-peer-urls", f"http://127.0.0.1:{free_port()}")
            for name in ("n1", "n2", "n3"):
                self.spawn(self.program, "node", "--etcd", etcd, "--name", name, "--data", f"{self.folder}/{name}",
                           "--listen", f"127.0.0.1:{free_port()}", "--max-memory", max_memory)
            self.spawn(self.program, "router", "--etcd", etcd, *front)
        else:
            self.spawn(self.program, "serve", "--data", f"{self.folder}/data", "--max-memory", max_memory, *front)
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError, RuntimeError):
                self.ask("GET", "/v1/filters")
                return
            time.sleep(0.1)
        raise SystemExit("the servers did not start")

    def spawn(self, *command: str) -> None:
        self.processes.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))

    def stop(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()

    def ask(self, method: str, path: str, body: object = None) -> Any:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as link:
            link.request(method, path, None if body is None else json.dumps(body, separators=(",", ":")))
            reply = link.getresponse()
            text = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path} got {reply.status}: {text[:300]!r}")
        return json.loads(text)

    def run(self, *words: str) -> None:
        command = [self.program, *words, "--url", f"http://127.0.0.1:{self.port}"]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

    def pipeline(self, commands: list[str]) -> None:
        with socket.create_connection(("127.0.0.1", self.resp_port)) as link, link.makefile("rb") as replies:
            link.sendall("".join(f"{command}\r\n" for command in commands).encode())
            for command in commands:
                if (reply := replies.readline()) != b":1\r\n":
                    raise SystemExit(f"{command} got {reply!r}")


def for_every_user(servers: Deployment, verb: str, users: int) -> None:
    """Adds or checks each user's keys, and repeats what the servers had no time for."""
    for first in range(0, users, FILTERS_A_REQUEST):
        requests = [{"filter": f"seen:{user}", "keys": [f"{user}-{key}" for key in range(KEYS)]}
                    for user in range(first, min(first + FILTERS_A_REQUEST, users))]
        while requests:
            results = servers.ask("POST", f"/v1/{verb}", {"requests": requests})["results"]
            for result in results:
                code = result.get("error", {}).get("code")
                if code not in (None, "unavailable", "overloaded") or False in result.get("present", []):
                    raise SystemExit(f"a filter's {verb} got {result}")
            requests = [request for request, result in zip(requests, results) if "error" in result]


@contextlib.contextmanager
def timed(title: str) -> Iterator[None]:
    began = time.monotonic()
    yield
    print(f"{title}: {time.monotonic() - began:.3f} s", flush=True)


def expect_filters(servers: Deployment, count: int) -> Any:
    usage = servers.ask("GET", "/v1/usage?prefix=seen:")
    if usage["filters"] != count:
        raise SystemExit(f"there are {usage['filters']} filters, and should be {count}")
    return usage


def time_pipelines(servers: Deployment, title: str, name_of: Callable[[str, int], str]) -> None:
    with timed(f"{PIPELINED} pipelined BF.ADD, {title}"):
        servers.pipeline([f"BF.ADD {name_of('a', user)} a-{user}-{title[0]}" for user in range(PIPELINED)])
    with timed("  each with an EXPIRE"):
        servers.pipeline([command for user in range(PIPELINED) for command in (
            f"BF.ADD {name_of('b', user)} b-{user}-{title[0]}", f"EXPIRE {name_of('b', user)} 86400")])


def measure(servers: Deployment, users: int) -> None:
    backup = f"{servers.folder}/backup"
    servers.ask("PUT", "/v1/templates/seen:", SETTINGS)
    with timed(f"make {users} filters by their first adds"):
        for_every_user(servers, "add", users)
    with timed("their totals"):
        usage = expect_filters(servers, users)
    print(f"  {usage['bytes'] / 2**20:.0f} MiB")
    with timed("find the ten largest"):
        servers.ask("GET", "/v1/filters?prefix=seen:&sort=bytes&limit=10")
    with timed("back them up"):
        servers.run("backup", backup, "--prefix", "seen:")
    print(f"  {len(os.listdir(backup))} files")
    with timed("drop them"):
        servers.run("drop", "--prefix", "seen:", "--yes")
    expect_filters(servers, 0)
    with timed("restore them"):
        servers.run("restore", backup)
    expect_filters(servers, users)
    with timed("check every key"):
        for_every_user(servers, "check", users)
    time_pipelines(servers, "to filters that exist", lambda _, user: f"seen:{user}")
    time_pipelines(servers, "making the filters", lambda turn, user: f"seen:{turn}{user}")


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("program", help="a release build of bloomery")
    flags.add_argument("--filters", type=int, default=20_000)
    flags.add_argument("--cluster", action="store_true", help="three nodes and a router, in place of `serve`")
    flags.add_argument("--max-memory", default="1GiB", help="of each node; with less, some filters are cold")
    given = flags.parse_args()
    if given.filters < PIPELINED:
        flags.error(f"--filters must be at least {PIPELINED}")
    with tempfile.TemporaryDirectory() as folder:
        servers = Deployment(given.program, folder)
        try:
            servers.start(given.cluster, given.max_memory)
            measure(servers, given.filters)
        finally:
            servers.stop()


if __name__ == "__main__":
    main()

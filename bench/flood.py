#!/usr/bin/env python3
"""Floods `bloomery serve` in several ways while a quiet client asks for single keys, for docs/performance.md.

The server has a core for each thread. The flood has the last core, at the lowest priority,
so that it does not delay the quiet client itself. Exits with 1 if the quiet client gets an error.
"""

import argparse
import contextlib
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from many_filters import Server, request, temporary_server

PAUSE_SECONDS = 0.002


class Flood(NamedTuple):
    title: str
    resp: bool
    adds: bool
    batch: int
    connections: int
    pipeline: int = 1


FLOODS = [
    Flood("HTTP checks, 64 × 1,000 keys", False, False, 1000, 64),
    Flood("HTTP checks, 16 × 100,000 keys", False, False, 100_000, 16),
    Flood("HTTP checks, 1,000 × 1 key", False, False, 1, 1000),
    Flood("HTTP adds, 64 × 1,000 keys", False, True, 1000, 64),
    Flood("HTTP adds, 16 × 100,000 keys", False, True, 100_000, 16),
    Flood("RESP checks, 64 × 1,000 keys", True, False, 1000, 64),
    Flood("RESP checks, 1,000 × 1 key", True, False, 1, 1000),
    Flood("RESP checks, 16 pipelines of 10,000", True, False, 1, 16, 10_000),
    Flood("RESP adds, 16 pipelines of 10,000", True, True, 1, 16, 10_000),
]


class Quiet:
    """One connection, with one key a request."""

    def __init__(self, port: int, source: str, resp: bool) -> None:
        self.link = socket.create_connection(("127.0.0.1", port), source_address=(source, 0))
        self.resp = resp
        self.count = 0

    def ask(self, add: bool) -> float:
        self.count += 1
        key = f"key-{time.time_ns()}" if add else "present"
        if self.resp:
            text = f"BF.{'ADD' if add else 'EXISTS'} quiet {key}\r\n".encode()
        else:
            text = request("POST", f"/v1/filters/quiet/{'add' if add else 'check'}", {"key": key})
        began = time.perf_counter()
        self.link.sendall(text)
        reply = self.link.recv(4096)
        seconds = time.perf_counter() - began
        if not reply.startswith((b":", b"HTTP/1.1 200")):
            raise SystemExit(f"the quiet client got {reply!r}")
        return seconds

    def measure(self, seconds: float) -> list[float]:
        """Gives the median and the p99 of checks, and the median of adds, in milliseconds."""
        checks: list[float] = []
        adds: list[float] = []
        end = time.monotonic() + seconds
        while time.monotonic() < end or len(adds) < 2:
            add = self.count % 5 == 4
            (adds if add else checks).append(self.ask(add) * 1000)
            time.sleep(PAUSE_SECONDS)
        p99 = statistics.quantiles(checks, n=100, method="inclusive")[98]
        return [statistics.median(checks), p99, statistics.median(adds)]


def total(server: Server, family: str, label: str = "") -> float:
    with socket.create_connection(("127.0.0.1", server.port)) as link:
        link.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        lines = link.makefile().read().splitlines()
    return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(family) and label in line)


@contextlib.contextmanager
def keys_a_second(server: Server, rates: list[float]) -> Iterator[None]:
    keys, began = total(server, "bloomery_keys_total"), time.monotonic()
    yield
    rates.append((total(server, "bloomery_keys_total") - keys) / (time.monotonic() - began))


def flood_command(flood: Flood, bench: str, http_port: int, resp_port: int) -> list[str]:
    if flood.pipeline > 1:
        return ["redis-benchmark", "-q", "-p", str(resp_port), "-c", str(flood.connections), "-P", str(flood.pipeline),
                "-n", "2000000000", "-r", "1000000000", "BF.ADD" if flood.adds else "BF.EXISTS", "flood",
                "__rand_int__"]
    url = f"redis://127.0.0.1:{resp_port}" if flood.resp else f"http://127.0.0.1:{http_port}"
    return [bench, "--url", url, "--quiet", "--filter", "flood", "--reuse", "--preload", "1000", "--duration", "10min",
            "--adds", "100%" if flood.adds else "0%", "--batch", str(flood.batch), "--connections",
            str(flood.connections)]


def run(flood: Flood, given: argparse.Namespace, server_cores: str) -> None:
    with temporary_server(given.program, "4GiB", given.threads) as server:
        with socket.create_server(("127.0.0.1", 0)) as free:
            resp_port = free.getsockname()[1]
        server.command = ["taskset", "-c", server_cores, *server.command, "--resp-listen", f"127.0.0.1:{resp_port}"]
        server.start()
        server.send([request("POST", f"/v1/filters/{name}/add", {"key": "present", "create": {"capacity": capacity}})
                     for name, capacity in (("quiet", 100_000), ("flood", 100_000_000))], 1)
        quiet = Quiet(resp_port if flood.resp else server.port, given.source, flood.resp)
        usual = quiet.measure(given.seconds)

        rates: list[float] = []
        command = ["chrt", "--idle", "0", *flood_command(flood, given.bench, server.port, resp_port)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as flooder:
            try:
                time.sleep(1)
                with keys_a_second(server, rates):
                    time.sleep(given.seconds)
                quiet.measure(0.1)
                with keys_a_second(server, rates):
                    flooded = quiet.measure(given.seconds)
                if flooder.poll() is not None:
                    raise SystemExit("the flood ended early")
            finally:
                flooder.kill()
        cells = [f"{after:.2f} ms, {after / before:.1f}×" for before, after in zip(usual, flooded)]
        refused = total(server, "bloomery_http_requests_total", 'status="429"')
        print(f"| {flood.title} | {' | '.join(cells)} | {rates[0] / 1e6:.2f} | {rates[1] / rates[0]:.0%} | "
              f"{refused:.0f} |", flush=True)


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("program", help="a release build of bloomery")
    flags.add_argument("--bench", help="bloomery-bench; by default the one beside the program")
    flags.add_argument("--seconds", type=float, default=5, help="of each measurement")
    flags.add_argument("--threads", type=int, default=1)
    flags.add_argument("--source", default="127.0.0.2",
                       help="the quiet client's address; with 127.0.0.1 it is the same client as the flood")
    flags.add_argument("--only", default="", help="run the floods whose title has this")
    given = flags.parse_args()
    given.bench = given.bench or str(Path(given.program).with_name("bloomery-bench"))
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[-1]})
    print("| Flood | Check, median | Check, p99 | Add, median | The flood alone, million keys/s | Beside | 429s |")
    print("|---|---|---|---|---|---|---|")
    for flood in FLOODS:
        if given.only in flood.title:
            run(flood, given, ",".join(map(str, cores[:given.threads])))


if __name__ == "__main__":
    main()

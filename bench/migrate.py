#!/usr/bin/env python3
"""Times `bloomery migrate` from a RedisBloom, as docs/migrate.md reports it.

It moves one large filter and many small ones, adds keys to both servers, and merges. A key that is lost, or an
answer that differs from the source's, ends the script.
"""

import argparse
import contextlib
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator

from by_prefix import Deployment, free_port

SAMPLE = 10_000
KEYS_A_FILTER = 20
COMMANDS_TOGETHER = 500

Batches = list[tuple[str, list[str]]]  # a filter's name, and some keys


def answers(port: int, verb: str, batches: Batches) -> list[bool]:
    """Of BF.MADD or BF.MEXISTS, pipelined."""
    flags: list[bool] = []
    with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rb") as replies:
        for first in range(0, len(batches), COMMANDS_TOGETHER):
            some = batches[first:first + COMMANDS_TOGETHER]
            link.sendall("".join(f"{verb} {name} {' '.join(keys)}\r\n" for name, keys in some).encode())
            for name, keys in some:
                if not (head := replies.readline()).startswith(b"*"):
                    raise SystemExit(f"{verb} {name} got {head!r}")
                flags += [replies.readline() == b":1\r\n" for _ in keys]
    return flags


def of_large(tag: str) -> Batches:
    return [("large", [f"{tag}-{first + key}" for key in range(100)]) for first in range(0, SAMPLE, 100)]


def of_small(tag: str, users: Iterable[int]) -> Batches:
    return [(f"seen:{user}", [f"{tag}-{user}-{key}" for key in range(KEYS_A_FILTER)]) for user in users]


class Move:
    """A Redis with RedisBloom, and a `serve`."""

    def __init__(self, servers: Deployment, redis_server: str, module: str) -> None:
        self.servers, self.redis_port = servers, free_port()
        self.source = f"redis://127.0.0.1:{self.redis_port}"
        servers.spawn(redis_server, "--port", str(self.redis_port), "--bind", "127.0.0.1", "--save", "",
                      "--dir", servers.folder, "--loadmodule", os.path.abspath(module))
        for _ in range(100):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.redis_port)):
                return
            time.sleep(0.1)
        raise SystemExit("Redis did not start")

    def migrate(self, title: str, *flags: str) -> None:
        # A child's peak starts at its parent's size, which GNU time keeps small.
        peak = f"{self.servers.folder}/peak"
        command = ["time", "-f", "%M", "-o", peak, self.servers.program, "migrate", self.source, "--json", *flags,
                   "--url", f"http://127.0.0.1:{self.servers.port}"]
        began = time.monotonic()
        run = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        seconds = time.monotonic() - began
        if run.returncode != 0:
            raise SystemExit(f"migrate exited with {run.returncode}: {run.stdout[:1000]!r}")
        outcome = json.loads(run.stdout)
        counts = ", ".join(f"{outcome[field]} {field}" for field in ("copied", "merged", "unchanged"))
        with open(peak, encoding="ascii") as file:
            mib = int(file.read()) / 1024
        print(f"{title}: {seconds:.2f} s, {mib:.0f} MiB at its peak; {counts}, "
              f"{len(outcome['over_rate'])} over their rate", flush=True)

    def measure(self, title: str, match: str, held: Batches, absent: Batches, late: Batches, own: Batches) -> None:
        self.migrate(title, "--match", match)
        print(f"  {self.servers.ask('GET', '/v1/usage?prefix=' + match.rstrip('*'))['bytes'] / 2**20:.0f} MiB")
        theirs = answers(self.redis_port, "BF.MEXISTS", held + absent)
        if answers(self.servers.resp_port, "BF.MEXISTS", held + absent) != theirs:
            raise SystemExit("the copy's answers differ from the source's")
        print(f"  the same answers for {len(theirs)} keys, of which {sum(theirs)} are present")
        self.migrate("  --merge, with nothing new", "--match", match, "--merge")
        answers(self.redis_port, "BF.MADD", late)
        answers(self.servers.resp_port, "BF.MADD", own)
        self.migrate("  --merge, after adds to both", "--match", match, "--merge")
        if not all(answers(self.servers.resp_port, "BF.MEXISTS", held + late + own)):
            raise SystemExit("a key is absent after the merge")


def move_large(move: Move, bench: str, keys: int) -> None:
    # With room for the adds that follow.
    subprocess.run([bench, "--url", move.source, "--filter", "large", "--keep", "--capacity", str(keys + 4 * SAMPLE),
                    "--preload", str(keys), "--keys", "1000", "--adds", "0%", "--no-recheck", "--absent", "1000"],
                   stdout=subprocess.DEVNULL, check=True)
    answers(move.redis_port, "BF.MADD", of_large("held"))
    move.measure(f"one filter of {keys} keys", "large", of_large("held"), of_large("absent"), of_large("late"),
                 of_large("own"))


def move_small(move: Move, filters: int) -> None:
    for first in range(0, filters, SAMPLE):
        answers(move.redis_port, "BF.MADD", of_small("held", range(first, min(first + SAMPLE, filters))))
    sample = range(0, filters, max(1, filters * KEYS_A_FILTER // SAMPLE))
    changed = range(0, filters, 20)
    move.measure(f"{filters} filters of {KEYS_A_FILTER} keys", "seen:*", of_small("held", sample),
                 of_small("absent", sample), of_small("late", changed), of_small("own", changed))


@contextlib.contextmanager
def started(given: argparse.Namespace) -> Iterator[Move]:
    with tempfile.TemporaryDirectory() as folder:
        servers = Deployment(given.program, folder)
        try:
            servers.start(False, given.max_memory)
            yield Move(servers, given.redis_server, given.module)
        finally:
            servers.stop()


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("program", help="a release build of bloomery")
    flags.add_argument("redis_server", help="the path of redis-server")
    flags.add_argument("module", help="the path of redisbloom.so")
    flags.add_argument("--bench", help="bloomery-bench, which fills the large filter; by default beside bloomery")
    flags.add_argument("--keys", type=int, default=100_000_000, help="of the large filter; 0 leaves it out")
    flags.add_argument("--filters", type=int, default=100_000, help="how many small ones; 0 leaves them out")
    flags.add_argument("--max-memory", default="2GiB")
    given = flags.parse_args()
    if given.keys > 0:
        with started(given) as move:
            move_large(move, given.bench or f"{given.program}-bench", given.keys)
    if given.filters > 0:
        with started(given) as move:
            move_small(move, given.filters)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Measures what the scrub and the scheduled comparisons cost the clients of three nodes.

Each runs without a break, which by default it does for only a small part of the day. The load has a fixed rate.
"""

import argparse
import json
import os
import subprocess
import tempfile
from typing import Any

from by_prefix import Deployment

# By the servers' --scrub-every and --verify-every.
SETTINGS = {"neither": ("never", "never"), "scrub": ("1s", "never"), "comparisons": ("never", "1s")}


def measure(given: argparse.Namespace) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        servers = Deployment(given.program, folder)
        try:
            servers.start(cluster=True, max_memory="2GiB")
            command = [f"{given.program}-bench", "--url", f"http://127.0.0.1:{servers.port}", "--json",
                       "--capacity", given.keys, "--preload", given.keys, "--partitions", "4", "--batch", "100",
                       "--rate", "1000", "--duration", given.duration, "--no-recheck", "--absent", "1000"]
            return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        finally:
            servers.stop()


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("program", help="a release build of bloomery, with bloomery-bench beside it")
    flags.add_argument("--keys", default="1e8", help="that the filter holds")
    flags.add_argument("--duration", default="30s", help="of each load")
    given = flags.parse_args()
    print("ms:          checks p50   p99    max    adds p50   p99    max")
    for name, (scrub, verify) in SETTINGS.items():
        os.environ.update(BLOOMERY_SCRUB_EVERY=scrub, BLOOMERY_VERIFY_EVERY=verify)
        report = measure(given)
        columns = [report[verb]["latency_ms"][share] for verb in ("checks", "adds") for share in ("p50", "p99", "max")]
        print("{:15} {:7.2f} {:6.2f} {:6.1f} {:10.2f} {:6.2f} {:6.1f}".format(name, *columns), flush=True)


if __name__ == "__main__":
    main()

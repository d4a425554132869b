#!/usr/bin/env python3
"""overload.py BLOOMERY: overloads a `serve` of its own in four ways, and shows its memory and its recovery."""

import asyncio
import collections
import json
import pathlib
import resource
import socket
import subprocess
import sys
import tempfile
import time

MIB = 1 << 20


def request(method, target, body=b""):
    return f"{method} {target} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def keys(count, length):
    return json.dumps({"keys": [str(number).zfill(length) for number in range(count)]}, separators=",:").encode()


async def send(port, message):
    """The status of its reply."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        for start in range(0, len(message), MIB):
            writer.write(memoryview(message)[start:start + MIB])
            await writer.drain()
        return int((await reader.readuntil(b"\r\n\r\n")).split()[1])
    except (ConnectionError, asyncio.IncompleteReadError):
        return "cut"
    finally:
        writer.close()


async def crowd(port, clients, message):
    return dict(collections.Counter(await asyncio.gather(*(send(port, message) for _ in range(clients)))))


async def hold(port, clients, message):
    """Connections that send `message` and read nothing."""
    held = [socket.create_connection(("127.0.0.1", port)) for _ in range(clients)]
    for one in held:
        one.sendall(message)
    meanwhile = collections.Counter()
    for _ in range(8):
        await asyncio.sleep(0.5)
        meanwhile[await send(port, request("GET", "/v1/filters/f/check?key=a"))] += 1
    for one in held:
        one.close()
    return f"others got {dict(meanwhile)}"


async def measure(port, pid):
    def memory(field):
        return int(pathlib.Path(f"/proc/{pid}/status").read_text().split(field + ":")[1].split()[0]) // 1024

    await send(port, request("PUT", "/v1/filters/f", b'{"capacity":1e6}'))
    add = request("POST", "/v1/filters/f/add", keys(2000, 32))
    largest = request("POST", "/v1/filters/f/check", keys(1_000_000, 64))
    loads = {
        "10,000 idle connections": lambda: hold(port, 10_000, b""),
        "2,000 clients that never read": lambda: hold(port, 2000, request("GET", "/openapi.json") * 100),
        "2,000 clients adding 2,000 keys at once": lambda: crowd(port, 2000, add),
        "40 bodies of 64 MiB at once": lambda: crowd(port, 40, largest),
    }
    print(f"at rest: {memory('VmRSS')} MiB")
    for name, load in loads.items():
        pathlib.Path(f"/proc/{pid}/clear_refs").write_text("5")
        outcome = await load()
        ended = time.monotonic()
        while await send(port, request("GET", "/v1/filters/f/check?key=a")) != 200:
            if time.monotonic() > ended + 30:
                sys.exit(f"{name}: it did not recover")
        print(f"{name}: peak {memory('VmHWM')} MiB, then {memory('VmRSS')} MiB; "
              f"served again after {1000 * (time.monotonic() - ended):.0f} ms; {outcome}", flush=True)


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as data, socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        port = reservation.getsockname()[1]
        command = [sys.argv[1], "serve", "--listen", f"127.0.0.1:{port}", "--data", data, "--threads", "2"]
        with subprocess.Popen(command) as server:
            try:
                while server.poll() is None:
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            return asyncio.run(measure(port, server.pid))
                    time.sleep(0.05)
                sys.exit("the server did not start")
            finally:
                server.terminate()


main()

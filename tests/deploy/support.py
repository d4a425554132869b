"""Processes, requests and waits, for the tests that scripts/test-chart runs."""

import functools
import http.client
import pathlib
import ssl
import subprocess
import sys
import threading
import time
import urllib.parse

DEPLOY = pathlib.Path(__file__).resolve().parents[2] / "deploy"
CHART = DEPLOY / "helm/bloomery"
WORK = pathlib.Path("/run/work")
LOGS = WORK / "logs"
PATIENCE = 300  # seconds

# What the test's own threads have raised. It ends every wait.
thread_errors = []


def in_background(job):
    def guarded():
        try:
            job()
        except Exception as error:
            thread_errors.append(error)
            raise
    threading.Thread(target=guarded, daemon=True).start()


def wait_for(what, condition):
    """Returns the first true value of condition(). A connection that fails counts as false."""
    deadline, last = time.monotonic() + PATIENCE, None
    while time.monotonic() < deadline:
        if thread_errors:
            raise thread_errors[0]
        try:
            if last := condition():
                return last
        except (OSError, http.client.HTTPException) as error:
            last = error
        time.sleep(0.2)
    raise AssertionError(f"gave up waiting for {what}: {last!r}")


def attempt(*command, text=""):
    return subprocess.run([str(word) for word in command], input=text, capture_output=True, text=True,
                          timeout=2 * PATIENCE, check=False)


def run(*command, text=""):
    """Returns the output of a command that must succeed."""
    done = attempt(*command, text=text)
    assert done.returncode == 0, f"{done.args} ended with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr}"
    return done.stdout


def start(name, *command, **options):
    LOGS.mkdir(parents=True, exist_ok=True)
    with open(LOGS / name, "ab") as log:
        return subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                **options)


def serve(name, *command):
    """Starts a server that must run until the test ends."""
    def watch(process):
        raise AssertionError(f"{name} ended with {process.wait()}")
    in_background(functools.partial(watch, start(name, *command)))


def show_logs():
    for log in sorted(LOGS.iterdir()):
        lines = log.read_text(errors="replace").splitlines()[-20:]
        print(f"--- {log.name}", *(line[:300] for line in lines), sep="\n", file=sys.stderr)


def trust_all():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def request(method, url, body=None, token=None, headers=(), timeout=60, tls=None):
    """Returns the status and the body."""
    target = urllib.parse.urlsplit(url)
    if target.scheme == "https":
        connection = http.client.HTTPSConnection(target.netloc, timeout=timeout, context=tls or trust_all())
    else:
        connection = http.client.HTTPConnection(target.netloc, timeout=timeout)
    try:
        connection.request(method, url.split(target.netloc, 1)[1], body,
                           dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {}))
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    finally:
        connection.close()


def new_certificate(name, address):
    """Returns the files of a self-signed certificate and of its key. It has no common name."""
    certificate, key = WORK / f"{name}.crt", WORK / f"{name}.key"
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
        f"/O={name}", "-addext", f"subjectAltName=IP:{address},IP:127.0.0.1", "-out", certificate, "-keyout", key)
    return certificate, key

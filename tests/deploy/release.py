"""A release of the chart, as its operator and its clients see it."""

import base64
import http.client
import itertools
import json
import threading

from support import CHART, PATIENCE, attempt, in_background, request, run, wait_for

NAMESPACE = "shop"
CORE = f"/api/v1/namespaces/{NAMESPACE}"


def kubectl(*words):
    return run("kubectl", f"--namespace={NAMESPACE}", *words)


def read_secret(api, name):
    return {key: base64.b64decode(text).decode()
            for key, text in api.call("GET", f"{CORE}/secrets/{name}")["data"].items()}


class Release:
    def __init__(self, kubelet, release, values):
        self.kubelet, self.api, self.release = kubelet, kubelet.api, release
        self.name = f"{release}-bloomery"
        self.values = {"image": {"repository": "registry.example/bloomery"}} | values
        self.jobs = itertools.count()

    def attempt_helm(self, *flags):
        return attempt("helm", "upgrade", "--install", self.release, CHART, f"--namespace={NAMESPACE}", "--values=-",
                       f"--timeout={PATIENCE}s", *flags, text=json.dumps(self.values))

    def helm(self):
        """Installs or upgrades it."""
        done = self.attempt_helm("--wait")
        assert done.returncode == 0 and "PodSecurity" not in done.stderr, done.stderr
        self.wait_until_healthy()

    def pods(self, component=""):
        return self.kubelet.started(f"{self.name}-{component}")

    def secrets(self):
        found = self.api.items(f"{CORE}/secrets?labelSelector=app.kubernetes.io/instance={self.release}")
        return {secret["metadata"]["name"]: secret["data"] for secret in found}

    def credential(self, key):
        return read_secret(self.api, self.values.get("existingSecret", f"{self.name}-credentials"))[key]

    def address(self):
        return self.api.call("GET", f"{CORE}/services/{self.name}-router")["spec"]["clusterIP"]

    def client(self):
        scheme = "https" if self.values.get("tls") else "http"
        return Client(f"{scheme}://{self.address()}:7600", self.credential("token"))

    def cli(self, *words):
        """As `kubectl exec deploy/…-router -- bloomery WORD…`."""
        return wait_for("a router", lambda: self.pods("router"))[0].container.execute("bloomery", *words)

    def wait_until_healthy(self):
        wait_for("a healthy cluster", lambda: self.cli("cluster", "status").stdout.startswith("Healthy"))
        wait_for("ready pods", lambda: all(pod.ready for pod in self.pods("node") + self.pods("router")))
        client = self.client()
        wait_for("the Service", lambda: client.attempt("GET", "/readyz")[0] == 200)

    def start_job(self, kind):
        job = f"{self.release}-job-{next(self.jobs)}"
        kubectl("create", "job", job, f"--from=cronjob/{self.name}-{kind}")
        return job

    def run_job(self, kind):
        """Returns whether it succeeded."""
        job = self.start_job(kind)
        path = f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs/{job}"
        return "Complete" in wait_for(job, lambda: {"Complete", "Failed"} & {
            condition["type"] for condition in self.api.call("GET", path)["status"].get("conditions", [])})


class Client:
    """Comes through the routers' Service."""

    def __init__(self, url, token):
        self.url, self.token = url, token

    def attempt(self, method, path, body=None):
        return request(method, self.url + path, None if body is None else json.dumps(body), self.token)

    def call(self, method, path, body=None):
        """Repeats the request while the cluster is unavailable."""
        def answer():
            status, reply = self.attempt(method, path, body)
            assert status < 300 or status in (429, 503), f"{method} {path}: {reply}"
            return status < 300 and [json.loads(reply or "null")]
        return wait_for(f"{method} {path}", answer)[0]

    def absent(self, name, keys):
        answers = self.call("POST", f"/v1/filters/{name}/check", {"keys": keys})["present"]
        return [key for key, present in zip(keys, answers, strict=True) if not present]


class Writer:
    """Adds new keys in the background, for the time of a `with`, and notes which were acknowledged."""

    def __init__(self, client, name, prefix):
        self.client, self.name, self.prefix = client, name, prefix
        self.acknowledged, self.failures = [], []
        self.stopping, self.stopped = threading.Event(), threading.Event()

    def __enter__(self):
        in_background(self.write)
        wait_for("a first add", lambda: self.acknowledged)
        return self

    def __exit__(self, *_):
        self.stopping.set()
        wait_for("the writer to stop", self.stopped.is_set)

    def write(self):
        for batch in itertools.count():
            keys = [f"{self.prefix}-{batch}-{number}" for number in range(20)]
            try:
                status, reply = self.client.attempt("POST", f"/v1/filters/{self.name}/add", {"keys": keys})
            except (OSError, http.client.HTTPException) as error:
                status, reply = None, repr(error)
            if status == 200:
                self.acknowledged += keys
            else:
                self.failures.append((status, reply))
            if self.stopping.wait(0.1):
                return self.stopped.set()

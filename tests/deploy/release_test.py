"""The life of three releases on one Kubernetes. Each step builds on those before it."""

import json
import secrets
import socket
import ssl
import sys
import time
import unittest
import warnings

import prometheus
from kubernetes.control_plane import ControlPlane
from kubernetes.kubelet import Kubelet
from kubernetes.network import GATEWAY, Network
from kubernetes.volumes import folder_of_claim
from release import CORE, NAMESPACE, Release, Writer, kubectl
from support import LOGS, PATIENCE, WORK, new_certificate, request, run, serve, show_logs, trust_all, wait_for

ZONES = {f"machine-{zone}{number}": f"zone-{zone}" for zone in "abc" for number in (1, 2)}


def make_secret(api, name, data):
    api.call("POST", f"{CORE}/secrets", {"metadata": {"name": name}, "stringData": data})


def start_outside_etcd(api):
    """With TLS, client certificates and a user. Returns the values for it."""
    url, (certificate, key) = f"https://{GATEWAY}:2379", new_certificate("outside", GATEWAY)
    serve("outside-etcd", "etcd", f"--data-dir={WORK}/outside-etcd", f"--listen-client-urls={url}",
          f"--advertise-client-urls={url}", "--listen-peer-urls=http://127.0.0.1:22380", "--client-cert-auth",
          f"--trusted-ca-file={certificate}", f"--cert-file={certificate}", f"--key-file={key}", "--bcrypt-cost=4")
    tls, password = trust_all(), secrets.token_hex(16)
    tls.load_cert_chain(certificate, key)
    wait_for("the outside etcd", lambda: request("POST", f"{url}/v3/auth/user/list", "{}", tls=tls)[0] == 200)
    for path, body in [("user/add", {"name": "root", "password": password}),
                       ("user/grant", {"user": "root", "role": "root"}), ("enable", {})]:
        status, reply = request("POST", f"{url}/v3/auth/{path}", json.dumps(body), tls=tls)
        assert status == 200, reply
    make_secret(api, "etcd-ca", {"ca.crt": certificate.read_text()})
    make_secret(api, "etcd-client", {"tls.crt": certificate.read_text(), "tls.key": key.read_text()})
    make_secret(api, "etcd-user", {"password": password + "\n"})
    return {"urls": [url], "caSecret": "etcd-ca", "clientSecret": "etcd-client", "user": "root",
            "passwordSecret": "etcd-user"}


class Releases(unittest.TestCase):
    keys = [f"key-{number}" for number in range(1000)]  # all that the filter `orders` has acknowledged

    @classmethod
    def setUpClass(cls):
        warnings.simplefilter("ignore", ResourceWarning)  # for the servers, which end with the namespace
        cls.network = Network()
        try:
            cls.api = ControlPlane()
        except AssertionError:
            show_logs()
            raise
        for machine, zone in ZONES.items():
            cls.api.add_machine(machine, zone)
        for number in range(16):
            cls.api.add_volume(f"volume-{number}")
        restricted = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        cls.api.apply(
            prometheus.POD_MONITOR_KIND,
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": restricted}},
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim",
             "metadata": {"name": "backups", "namespace": NAMESPACE},
             "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}})
        wait_for("the controllers", lambda: cls.api.attempt("GET", f"{CORE}/configmaps/kube-root-ca.crt")[0] == 200)
        cls.kubelet = Kubelet(cls.api, cls.network, NAMESPACE)

        # Suspended, since the test would otherwise meet a scheduled backup once a day.
        cls.plain = Release(cls.kubelet, "plain", {"backup": {"claim": "backups", "keep": 2, "suspend": True}})
        cls.full = Release(cls.kubelet, "full", {
            "cluster": {"shards": 8}, "zoneFrom": "pod", "existingSecret": "mine", "tls": {"enabled": True},
            "node": {"extraArgs": ["--scrub-every=5s"]}, "podMonitor": {"enabled": True},
            "router": {"count": 1, "resp": True, "extraArgs": ["--verify-every=30s"]},
            "networkPolicy": {"clients": [{"podSelector": {"matchLabels": {"app": "shop"}}}]}})

    def run(self, result=None):
        began = time.monotonic()
        super().run(result)
        print(f"  {time.monotonic() - began:.0f} s", file=sys.stderr)
        if not result.wasSuccessful():
            show_logs()
            print(kubectl("get", "pods,events"), file=sys.stderr)

    def expect_zones_of_machines(self, release):
        zones = {pod.name: ZONES[pod.spec["spec"]["nodeName"]] for pod in release.pods("node")}
        self.assertEqual(sorted(zones.values()), ["zone-a", "zone-b", "zone-c"])
        nodes = release.client().call("GET", "/v1/cluster")["nodes"]
        self.assertEqual({node["name"]: node["zone"] for node in nodes}, zones)

    def expect_live(self, release):
        for pod in release.pods("node") + release.pods("router"):
            wait_for(f"the liveness of {pod.name}", lambda: pod.passes("livenessProbe"))

    def test_01_install(self):
        self.plain.helm()
        self.expect_zones_of_machines(self.plain)
        self.expect_live(self.plain)
        client = self.plain.client()
        client.call("PUT", "/v1/filters/orders", {"type": "set", "partitions": 64})
        client.call("POST", "/v1/filters/orders/add", {"keys": self.keys})
        self.assertEqual(client.absent("orders", self.keys + ["other"]), ["other"])

    def test_02_every_port_wants_credentials(self):
        orders = f"http://{self.plain.pods('router')[0].address}:7600/v1/filters/orders"
        self.assertEqual(request("GET", orders)[0], 401)
        self.assertEqual(request("GET", orders, token=self.plain.credential("metrics-token"))[0], 401)
        self.assertEqual(request("DELETE", orders, token=self.plain.credential("read-token"))[0], 403)
        self.assertEqual(request("GET", f"http://{self.plain.pods('node')[0].address}:7701/metrics")[0], 401)
        for port in 2379, 2380:
            with self.assertRaises((ssl.SSLError, ConnectionError)):
                request("GET", f"https://{self.plain.pods('etcd')[0].address}:{port}/version")

    def test_03_credentials_change_with_no_restart(self):
        servers = self.plain.pods("node") + self.plain.pods("router")
        processes = [pod.container.process for pod in servers]

        def reloads(pod):
            return (LOGS / pod.name).read_text().count("reloaded --cluster-secret-file")

        def change(values):
            before = [reloads(pod) for pod in servers]
            kubectl("patch", "secret/plain-bloomery-credentials", "--patch", json.dumps({"stringData": values}))
            for pod in servers:
                pod.volumes.refresh()
            wait_for("all to reload", lambda: all(reloads(pod) > count for pod, count in zip(servers, before)))

        def statuses(token):
            return {request("GET", f"http://{pod.address}:7600/metrics", token=token)[0]
                    for pod in self.plain.pods("router")}

        old = {key: self.plain.credential(key) for key in ("token", "metrics-token", "cluster-secret")}
        new = {key: secrets.token_hex(16) for key in old}
        change({key: f"{old[key]}\r\n{new[key]}\r\n" for key in old})
        wait_for("both tokens to work", lambda: statuses(old["token"]) == statuses(new["token"]) == {200})
        for pod in self.plain.pods("node"):
            wait_for("a probe with both tokens", lambda: pod.passes("readinessProbe"))
        change(new)
        wait_for("the old token to be refused", lambda: statuses(old["token"]) == {401})
        self.plain.wait_until_healthy()
        self.assertEqual(self.plain.client().absent("orders", self.keys), [])
        self.assertEqual([process.poll() for process in processes], [None] * 5)

    def test_04_an_upgrade_restarts_every_pod_and_keeps_secrets_and_keys(self):
        before, old = self.plain.secrets(), self.plain.pods()
        self.assertEqual(len(before), 2)
        self.assertEqual(len(old), 8)
        with Writer(self.plain.client(), "orders", "upgrade") as writer:
            self.plain.values["image"]["tag"] = "next"
            self.plain.helm()
            wait_for("the old pods to end", lambda: all(pod.exit_code is not None for pod in old))
        print(f"{len(writer.acknowledged)} keys were added, and {len(writer.failures)} adds failed",
              *writer.failures[:3], file=sys.stderr)
        self.assertEqual({pod.exit_code for pod in old if "etcd" not in pod.name}, {0})
        self.assertEqual(self.plain.secrets(), before)
        self.keys += writer.acknowledged
        self.assertEqual(self.plain.client().absent("orders", self.keys), [])

    def test_05_an_upgrade_cannot_change_what_is_fixed(self):
        for value in "cluster.shards=128", "etcd.count=5":
            self.assertIn("is fixed at", self.plain.attempt_helm(f"--set={value}").stderr)

    def test_06_a_node_with_a_new_volume_holds_up_evictions_until_it_is_in_sync(self):
        def may_evict(pod):
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name},
                        "deleteOptions": {"dryRun": ["All"]}}
            return self.api.attempt("POST", f"{pod.path}/eviction", eviction)[0] < 300

        lost, other, _ = self.plain.pods("node")
        wait_for("leave to evict", lambda: may_evict(other))
        self.network.unpublished.add(lost.name)  # so its peers cannot fill it
        kubectl("delete", f"pvc/data-{lost.name}", f"pod/{lost.name}")
        (new,) = wait_for("its successor", lambda: [pod for pod in self.kubelet.started(lost.name) if pod is not lost])
        probe = new.container.spec["readinessProbe"]["exec"]["command"]
        wait_for("the probe's complaint", lambda: "not in sync here: 64" in new.container.execute(*probe).stdout)
        self.assertEqual(request("GET", f"http://{new.address}:7701/readyz")[0], 200)
        self.assertFalse(new.passes("readinessProbe"))
        wait_for("the budget to be spent", lambda: not new.ready and not may_evict(other))

        self.network.unpublished.clear()
        self.plain.wait_until_healthy()
        wait_for("leave to evict", lambda: may_evict(other))
        self.assertEqual(self.plain.client().absent("orders", self.keys), [])

    def test_07_backups_are_kept_by_number(self):
        folder = folder_of_claim(self.api, f"{CORE}/persistentvolumeclaims/backups") / f"{NAMESPACE}.plain"
        oldest, newer = folder / "2020-01-01T00-00-00.000Z", folder / "2020-01-02T00-00-00.000Z"
        for each in oldest, newer, folder / "unfinished", folder / "mine":
            each.mkdir(parents=True)
            (each / "file").touch()
        self.assertTrue(self.plain.run_job("backup"))
        kept, made, mine = sorted(folder.glob("[!.]*"))
        self.assertEqual([kept, mine.name], [newer, "mine"])
        self.assertTrue((made / "manifest.jsonl").exists())

        # One that fails deletes nothing.
        self.plain.values["backup"] |= {"keep": 1, "extraArgs": ["--only=missing"]}
        self.plain.helm()
        job = self.plain.start_job("backup")
        wait_for("its failure", lambda: any(pod.exit_code == 4 for pod in self.kubelet.started(job)))
        kubectl("delete", f"job/{job}", "--cascade=foreground")
        self.assertEqual(sorted(folder.glob("2*")), [kept, made])

    def test_08_a_release_with_tls_and_an_outside_etcd_restores_the_backup(self):
        run("helm", "uninstall", "plain", f"--namespace={NAMESPACE}")
        make_secret(self.api, "mine", {key: secrets.token_hex(16)
                                       for key in ("token", "read-token", "metrics-token", "cluster-secret")})
        self.full.values["externalEtcd"] = start_outside_etcd(self.api)
        self.full.values["backup"] = {"claim": "backups", "suspend": True, "restoreFrom": f"{NAMESPACE}.plain"}
        self.full.helm()
        self.assertEqual(self.full.pods("etcd"), [])
        self.expect_zones_of_machines(self.full)
        self.expect_live(self.full)
        self.assertTrue(self.full.run_job("restore"))
        self.assertEqual(self.full.client().absent("orders", self.keys + ["other"]), ["other"])
        self.assertTrue(self.full.run_job("backup"))

    def test_09_each_query_of_the_dashboard_gives_data(self):
        client = self.full.client()
        client.call("PUT", "/v1/templates/seen:", {})
        client.call("PUT", "/v1/filters/tight", {"capacity": 1000, "grow": False, "partitions": 1})
        wait_for("a full filter", lambda: "filter_full" in client.attempt(
            "POST", "/v1/filters/tight/add", {"keys": [secrets.token_hex(8) for _ in range(500)]})[1])

        def use():
            client.call("POST", "/v1/filters/seen:1/add", {"keys": ["a"]})
            client.call("POST", "/v1/filters/seen:1/check", {"keys": ["a", "b"]})
            with trust_all().wrap_socket(socket.create_connection((self.full.address(), 6379), PATIENCE)) as redis:
                redis.sendall(f"AUTH {client.token}\r\nBF.EXISTS seen:1 a\r\n".encode())
                with redis.makefile() as replies:
                    return replies.readline() == "+OK\n" and replies.readline() == ":1\n"

        prometheus.start_prometheus(self.api)
        wait_for("all four to be scraped", lambda: len(prometheus.query("bloomery_build_info")) == 4)
        self.assertEqual(prometheus.jobs(), {"bloomery-node/shop.full", "bloomery-router/shop.full"})
        try:
            wait_for("data", lambda: use() and not prometheus.queries_without_data())
        except AssertionError:
            self.fail(f"no data from {prometheus.queries_without_data()}")

    def test_10_a_small_release_keeps_its_keys_and_secrets_over_an_uninstall(self):
        run("helm", "uninstall", "full", f"--namespace={NAMESPACE}")
        small = Release(self.kubelet, "small", {"spread": "none", "cluster": {"replicas": 1, "shards": 4},
                                                "node": {"count": 1}, "router": {"count": 1}, "etcd": {"count": 1}})
        small.helm()
        small.client().call("POST", "/v1/filters/few/add", {"keys": ["a"], "create": {"type": "set"}})
        before = small.secrets()
        run("helm", "uninstall", "small", f"--namespace={NAMESPACE}")
        wait_for("its pods to go", lambda: "small-" not in kubectl("get", "pods", "--output=name"))
        small.helm()
        self.assertEqual(small.secrets(), before)
        self.assertEqual(small.client().absent("few", ["a", "b"]), ["b"])

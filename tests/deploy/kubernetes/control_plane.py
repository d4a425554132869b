"""The real kube-apiserver, kube-controller-manager and kube-scheduler, on loopback."""

import json
import os
import pathlib
import secrets

from kubernetes.network import GATEWAY, SERVICES
from support import WORK, new_certificate, request, run, serve, wait_for

PORT = 6443
URL = f"https://127.0.0.1:{PORT}"

# Without the one for the life cycle of machines, which would miss their heartbeats.
CONTROLLERS = ("cronjob,deployment,disruption,endpointslice,garbagecollector,job,persistentvolume-binder,"
               "pvc-protection,replicaset,root-ca-cert-publisher,serviceaccount,statefulset")


class ControlPlane:
    def __init__(self):
        self.token = secrets.token_hex(16)
        self.certificate, key = new_certificate("api", GATEWAY)
        (WORK / "tokens.csv").write_text(f"{self.token},test,test,system:masters\n")
        kubeconfig = pathlib.Path(os.environ["KUBECONFIG"])
        kubeconfig.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": URL, "certificate-authority": str(self.certificate)}}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))
        kubeconfig.chmod(0o600)

        store = "http://127.0.0.1:12379"
        serve("kube-etcd", "etcd", f"--data-dir={WORK}/kube-etcd", f"--listen-client-urls={store}",
              f"--advertise-client-urls={store}", "--listen-peer-urls=http://127.0.0.1:12380")
        wait_for("the API server's etcd", lambda: request("GET", store + "/health")[0] == 200)
        serve("kube-apiserver", "kube-apiserver", f"--etcd-servers={store}", "--bind-address=127.0.0.1",
              f"--secure-port={PORT}", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
              f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={key}",
              f"--token-auth-file={WORK}/tokens.csv", "--authorization-mode=RBAC",
              f"--service-account-issuer={URL}", f"--service-account-key-file={self.certificate}",
              f"--service-account-signing-key-file={key}", f"--service-cluster-ip-range={SERVICES}",
              "--disable-admission-plugins=TaintNodesByCondition", "--feature-gates=PodTopologyLabelsAdmission=true")
        wait_for("the API server", lambda: self.attempt("GET", "/readyz")[0] == 200)
        common = [f"--kubeconfig={kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        serve("kube-controller-manager", "kube-controller-manager", *common, f"--controllers={CONTROLLERS}",
              f"--root-ca-file={self.certificate}", "--pvclaimbinder-sync-period=1s")
        serve("kube-scheduler", "kube-scheduler", *common, "--pod-max-in-unschedulable-pods-duration=5s")

    def attempt(self, method, path, body=None):
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        return request(method, URL + path, body and json.dumps(body), self.token, {"Content-Type": kind})

    def call(self, method, path, body=None):
        status, reply = self.attempt(method, path, body)
        assert status < 300, f"{method} {path}: {reply}"
        return json.loads(reply)

    def items(self, path):
        return self.call("GET", path)["items"]

    @staticmethod
    def apply(*objects):
        run("kubectl", "apply", "-f", "-", text=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def add_machine(self, name, zone):
        room = {"cpu": "64", "memory": "256Gi", "pods": "100"}
        labels = {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": zone}
        self.call("POST", "/api/v1/nodes", {
            "metadata": {"name": name, "labels": labels},
            "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}})

    def add_volume(self, name):
        """An empty one, which any claim can take."""
        self.call("POST", "/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": {
            "capacity": {"storage": "100Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": f"/{name}"}}})

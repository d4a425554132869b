"""In place of the kubelets: runs each pod that is given a machine, and reports on it to the API."""

import http.client
import re
import threading
import time

from kubernetes import control_plane
from kubernetes.container import Container, make_image
from kubernetes.network import GATEWAY
from kubernetes.volumes import Volumes
from support import in_background, request


class Kubelet:
    def __init__(self, api, network, namespace):
        self.api, self.network, self.namespace = api, network, namespace
        self.pods = {}  # by uid, the ended ones too
        make_image()
        network.route(GATEWAY, 443, [("127.0.0.1", control_plane.PORT)])
        in_background(self.follow)

    def follow(self):
        while True:
            for spec in self.api.items(f"/api/v1/namespaces/{self.namespace}/pods?fieldSelector=spec.nodeName!="):
                uid = spec["metadata"]["uid"]
                if uid not in self.pods:
                    self.pods[uid] = Pod(self.api, self.network, spec)
                    in_background(self.pods[uid].live)
                if "deletionTimestamp" in spec["metadata"]:
                    self.pods[uid].deleted.set()
            self.network.publish(
                self.api.items(f"/api/v1/namespaces/{self.namespace}/services"),
                self.api.items(f"/apis/discovery.k8s.io/v1/namespaces/{self.namespace}/endpointslices"))
            time.sleep(0.3)

    def started(self, prefix):
        """The pods of such a name that have been started and not deleted, by name."""
        return sorted((pod for pod in list(self.pods.values())
                       if pod.name.startswith(prefix) and pod.container and not pod.deleted.is_set()),
                      key=lambda pod: pod.name)


class Pod:
    def __init__(self, api, network, spec):
        self.api, self.network, self.spec = api, network, spec
        self.name = spec["metadata"]["name"]
        self.path = f"/api/v1/namespaces/{spec['metadata']['namespace']}/pods/{self.name}"
        self.deleted = threading.Event()
        self.address = self.volumes = self.container = self.exit_code = None
        self.ready = False

    def live(self):
        self.address = self.network.attach()
        self.volumes = Volumes(self.api, self.spec)
        self.report("Pending")
        for spec in self.spec["spec"].get("initContainers", []):
            while self.start(spec).process.wait() != 0 and not self.deleted.wait(1):
                pass
        (main,) = self.spec["spec"]["containers"]
        self.container = self.start(main)
        self.report("Running")
        if self.spec["spec"]["restartPolicy"] == "Never":
            self.exit_code = self.container.process.wait()
        else:
            self.supervise()
            if hook := main.get("lifecycle"):
                assert self.container.execute(*hook["preStop"]["exec"]["command"]).returncode == 0
            self.exit_code = self.container.stop(self.spec["spec"]["terminationGracePeriodSeconds"])
        self.network.detach(self.address)
        self.ready = False
        self.report("Succeeded" if self.exit_code == 0 else "Failed")
        self.deleted.wait()
        self.api.attempt("DELETE", self.path,
                         {"gracePeriodSeconds": 0, "preconditions": {"uid": self.spec["metadata"]["uid"]}})

    def start(self, spec):
        variables = {"KUBERNETES_SERVICE_HOST": GATEWAY, "KUBERNETES_SERVICE_PORT": "443"}
        for variable in spec.get("env", []):
            variables[variable["name"]] = variable.get("value") or self.field(variable["valueFrom"]["fieldRef"])
        container = Container(spec, self.network.enter(self.address), self.spec["spec"]["securityContext"], variables,
                              [*self.volumes.mounts(spec), (self.network.dns, "/dns", True)])
        container.start(self.name)
        return container

    def field(self, reference):
        if label := re.fullmatch(r"metadata\.labels\['(.*)'\]", reference["fieldPath"]):
            return self.spec["metadata"]["labels"].get(label[1], "")
        part, name = reference["fieldPath"].split(".")
        return self.spec[part][name]

    def supervise(self):
        """Until the pod is deleted. To save time, one that is not ready is probed more often than it asks."""
        probe, streak = self.container.spec["readinessProbe"], 0
        while not self.deleted.wait(probe["periodSeconds"] if self.ready else 0.5):
            if self.container.process.poll() is not None:
                self.container.start(self.name)
            streak = streak + 1 if self.passes("readinessProbe") != self.ready else 0
            if streak == probe["failureThreshold" if self.ready else "successThreshold"]:
                self.ready, streak = not self.ready, 0
                self.report("Running")

    def passes(self, kind):
        probe = self.container.spec[kind]
        if "exec" in probe:
            return self.container.execute(*probe["exec"]["command"]).returncode == 0
        get = probe["httpGet"]
        url = f"{get['scheme'].lower()}://{self.address}:{self.container.port(get['port'])}{get['path']}"
        try:
            return 200 <= request("GET", url, timeout=probe["timeoutSeconds"])[0] < 400
        except (OSError, http.client.HTTPException):
            return False

    def report(self, phase):
        ready = {"type": "Ready", "status": str(self.ready),
                 "lastTransitionTime": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
        self.api.call("PATCH", self.path + "/status", {"status": {
            "phase": phase, "podIP": self.address, "podIPs": [{"ip": self.address}], "conditions": [ready]}})

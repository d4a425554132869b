"""A real Prometheus, set up from PodMonitors as the Prometheus Operator would, and the dashboard's queries."""

import json
import math
import re
import urllib.parse

from release import CORE, NAMESPACE, read_secret
from support import DEPLOY, WORK, request, serve, wait_for

URL = "http://127.0.0.1:9090"
DASHBOARD = json.loads((DEPLOY / "grafana/bloomery.json").read_text())

# Takes any PodMonitor, so its fields are checked only by scrape_config().
POD_MONITOR_KIND = {
    "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
    "metadata": {"name": "podmonitors.monitoring.coreos.com"},
    "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced",
             "names": {"kind": "PodMonitor", "plural": "podmonitors"},
             "versions": [{"name": "v1", "served": True, "storage": True, "schema": {
                 "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]}}


def scrape_config(api, monitor):
    def secret(reference):
        return read_secret(api, reference["name"])[reference["key"]]

    name, (endpoint,) = monitor["metadata"]["name"], monitor["spec"]["podMetricsEndpoints"]
    labels = ",".join(f"{key}={value}" for key, value in monitor["spec"]["selector"]["matchLabels"].items())
    (WORK / f"{name}.ca").write_text(secret(endpoint["tlsConfig"]["ca"]["secret"]))
    return {
        "job_name": f"podMonitor/{name}", "scheme": endpoint["scheme"],
        "authorization": {"credentials": secret(endpoint["authorization"]["credentials"])},
        "tls_config": {"ca_file": f"{WORK}/{name}.ca", "server_name": endpoint["tlsConfig"]["serverName"]},
        # Debian's Prometheus has no discovery of Kubernetes pods.
        "static_configs": [
            {"targets": [f"{pod['status']['podIP']}:{port['containerPort']}"],
             "labels": {"__meta_kubernetes_pod_name": pod["metadata"]["name"]}}
            for pod in api.items(f"{CORE}/pods?labelSelector={labels}")
            for port in pod["spec"]["containers"][0]["ports"] if port["name"] == endpoint["port"]],
        "relabel_configs": [
            {re.sub("[A-Z]", lambda upper: "_" + upper[0].lower(), key): value for key, value in rule.items()}
            for rule in endpoint["relabelings"]]}


def start_prometheus(api):
    monitors = api.items(f"/apis/monitoring.coreos.com/v1/namespaces/{NAMESPACE}/podmonitors")
    (WORK / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "2s"}, "scrape_configs": [scrape_config(api, each) for each in monitors]}))
    serve("prometheus", "prometheus", f"--config.file={WORK}/prometheus.yml", "--log.level=debug",
          f"--storage.tsdb.path={WORK}/prometheus", f"--web.listen-address={URL.removeprefix('http://')}")
    wait_for("Prometheus", lambda: request("GET", URL + "/-/ready")[0] == 200)


def query(expression):
    """The labels of each series that has a number now."""
    status, reply = request("GET", f"{URL}/api/v1/query?query={urllib.parse.quote(expression)}")
    assert status == 200, f"{expression}: {reply}"
    return [series["metric"] for series in json.loads(reply)["data"]["result"]
            if math.isfinite(float(series["value"][1]))]


def jobs():
    """The choices of the dashboard's variable."""
    (variable,) = [each for each in DASHBOARD["templating"]["list"] if each["name"] == "job"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    return {series[label] for series in query(metric)}


def queries_without_data():
    """Also those whose series lack a label that their legend shows."""
    chosen = "(" + "|".join(jobs()) + ")"
    targets = [target for panel in DASHBOARD["panels"] if panel["type"] != "row" for target in panel["targets"]]
    assert targets

    def has_data(target):
        found = query(target["expr"].replace("$job", chosen).replace("$__rate_interval", "5m"))
        return found and all(label in series for series in found
                             for label in re.findall(r"{{(\w+)}}", target["legendFormat"]))
    return [target["expr"] for target in targets if not has_data(target)]

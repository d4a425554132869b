"""What the chart makes of its values, with no cluster."""

import json
import re
import unittest

from support import CHART, attempt, run

IMAGE = "--set=image.repository=registry.example/bloomery"


def render(values):
    return attempt("helm", "template", "a", CHART, IMAGE, "--values=-", text=json.dumps(values))


class Values(unittest.TestCase):
    def rendered(self, values):
        done = render(values)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_the_chart_passes_lint(self):
        run("helm", "lint", "--strict", CHART, IMAGE)
        run("helm", "lint", "--strict", CHART, IMAGE, "--set=tls.enabled=true,backup.claim=b,podMonitor.enabled=true")

    def test_resources_set_max_memory_and_threads(self):
        for limits, requests, flags in [
                ({"memory": "4Gi"}, {"cpu": 2}, ["3072MiB", "2"]),
                ({"memory": "1.5Gi", "cpu": "2500m"}, {"cpu": 1}, ["1152MiB", "3"]),
                ({"memory": "2G"}, {"cpu": 0.1}, ["1430MiB", "1"]),
                ({"memory": 8 * 2**30}, {"cpu": "16"}, ["6144MiB", "16"]),
                ({"memory": "256Mi"}, {"cpu": 16}, ["192MiB", "6"])]:
            with self.subTest(limits):
                text = self.rendered({"node": {"resources": {"limits": limits, "requests": requests}}})
                self.assertEqual(list(re.search(r"--max-memory=(\w+)\s+- --threads=(\d+)\n", text).groups()), flags)

    def test_mistakes_are_refused_by_name(self):
        for values, words in [
                ({"nodes": {"count": 5}}, "nodes"),
                ({"node": {"replicas": 5}}, "replicas"),
                ({"node": {"storage": {"sise": "1Gi"}}}, "sise"),
                ({"router": {"resources": {"limit": {"cpu": 1}}}}, "limit"),
                ({"node": {"resources": {"limits": {"memory": "4GB"}}}}, "memory"),
                ({"node": {"resources": {"limits": {"memory": "4000m"}}}}, "memory"),
                ({"node": {"resources": {"limits": {"memory": "128Mi"}}}}, "needs 128"),
                ({"node": {"resources": {"limits": {"memory": None}}}}, "limits.memory is required"),
                ({"node": {"count": 2}}, "node.count is 2"),
                ({"spread": "zone"}, "spread"),
                ({"etcd": {"count": 2}}, "count"),
                ({"backup": {"keep": 0}}, "keep"),
                ({"tls": {"enabled": "false"}}, "enabled"),
                ({"tls": {"existingSecret": "mine"}}, "tls.enabled is false"),
                ({"zoneFrom": "pod", "zoneLabel": "rack"}, "zoneFrom=machine"),
                ({"externalEtcd": {"urls": ["etcd:2379"]}}, "urls"),
                ({"externalEtcd": {"caSecret": "ca"}}, "no urls"),
                ({"externalEtcd": {"urls": ["http://etcd:2379"], "user": "me"}}, "passwordSecret")]:
            with self.subTest(values):
                done = render(values)
                self.assertNotEqual(done.returncode, 0)
                self.assertIn(words, done.stderr)
        self.assertIn("set image.repository", attempt("helm", "template", "a", CHART).stderr)

    def test_with_existing_secrets_it_renders_the_same_each_time(self):
        values = {"existingSecret": "my-tokens", "tls": {"enabled": True, "existingSecret": "my-tls"},
                  "etcd": {"existingSecret": "my-etcd"}, "backup": {"claim": "b"}, "podMonitor": {"enabled": True}}
        text = self.rendered(values)
        self.assertEqual(text, self.rendered(values))
        self.assertNotIn("kind: Secret", text)
        self.assertEqual(set(re.findall(r'secret:\s+\{?name: "(.*?)"', text)), {"my-tokens", "my-tls", "my-etcd"})

    def test_only_the_zone_of_a_machine_takes_a_cluster_role(self):
        self.assertIn("ClusterRole", self.rendered({}))
        for values in {"zoneFrom": "pod"}, {"spread": "machines"}, {"spread": "none"}:
            self.assertNotRegex(self.rendered(values), "ClusterRole|serviceAccountToken")

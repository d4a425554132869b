"""In place of a network plugin, kube-proxy and the cluster's DNS. All addresses are in the test's own namespaces."""

import contextlib
import itertools
import random
import socket
import threading

from support import WORK, run

SERVICES = "10.76.0.0/24"
GATEWAY = "10.76.0.1"  # the test itself, and the Service of the API


class Network:
    def __init__(self):
        self.dns = WORK / "dns"
        self.dns.mkdir(parents=True)
        self.unpublished = set()  # pods whose names are left out of DNS
        self.numbers = itertools.count(1)
        self.backends = {}  # for each address and port of a Service
        self.publish([], [])
        run("ip", "-batch", "-", text=f"""link set lo up
            link add pods address 02:00:00:00:00:01 up type bridge
            address add {GATEWAY}/16 dev pods\n""")

    def attach(self):
        """Makes a pod's network. Returns its address, which is new each time as it is in Kubernetes."""
        number = next(self.numbers)
        address = f"10.76.1.{number}"
        run("ip", "netns", "add", address)
        run("ip", "link", "add", f"pod{number}", "up", "master", "pods", "type", "veth", "peer", "eth0", "netns",
            address)
        run(*self.enter(address), "ip", "-batch", "-",
            text=f"link set lo up\nlink set eth0 up\naddress add {address}/16 dev eth0\n")
        return address

    @staticmethod
    def detach(address):
        run("ip", "netns", "delete", address)

    @staticmethod
    def enter(address):
        return ["nsenter", f"--net=/run/netns/{address}"]

    def publish(self, services, slices):
        hosts = ["127.0.0.1 localhost"]
        for service in services:
            name, namespace = service["metadata"]["name"], service["metadata"]["namespace"]
            host, address = f"{name}.{namespace}.svc.cluster.local", service["spec"]["clusterIP"]
            ready = [(endpoint, part["ports"]) for part in slices for endpoint in part["endpoints"] or []
                     if part["metadata"]["labels"]["kubernetes.io/service-name"] == name
                     and endpoint["conditions"]["ready"]]
            if address == "None":
                hosts += [f"{endpoint['addresses'][0]} {endpoint['hostname']}.{host}" for endpoint, _ in ready
                          if endpoint["hostname"] not in self.unpublished]
                continue
            hosts.append(f"{address} {host}")
            for port in service["spec"]["ports"]:
                self.route(address, port["port"], [(endpoint["addresses"][0], target["port"])
                                                   for endpoint, targets in ready for target in targets
                                                   if target["name"] == port["name"]])
        (self.dns / "next").write_text("\n".join(hosts) + "\n")
        (self.dns / "next").rename(self.dns / "hosts")

    def route(self, address, port, backends):
        """From now on, each connection to that port goes on to one of these."""
        is_new = (address, port) not in self.backends
        self.backends[address, port] = backends
        if is_new:
            run("ip", "address", "replace", f"{address}/16", "dev", "pods")
            threading.Thread(target=self.accept, args=[socket.create_server((address, port))], daemon=True).start()

    def accept(self, listener):
        while True:
            client, _ = listener.accept()
            threading.Thread(target=relay, args=[client, self.backends[listener.getsockname()]], daemon=True).start()


def relay(client, backends):
    with client, contextlib.suppress(OSError, IndexError), socket.create_connection(random.choice(backends)) as server:
        back = threading.Thread(target=copy, args=[server, client], daemon=True)
        back.start()
        copy(client, server)
        back.join()


def copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)

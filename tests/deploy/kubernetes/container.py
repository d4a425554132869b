"""In place of a container runtime and the image: this machine's programs, in a read-only sandbox."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess

from support import WORK, attempt, start

IMAGE = WORK / "image"

# All that a pod finds on its PATH. deploy/compose/Dockerfile gives the image each of them.
PROGRAMS = "bash curl date etcd flock mkdir mv rm sleep sync tr".split()


def make_image():
    (IMAGE / "bin").mkdir(parents=True)
    shutil.copy(os.environ["BINARY"], IMAGE / "bin/bloomery")
    for name, program in [*zip(PROGRAMS, PROGRAMS), ("awk", "mawk")]:
        (IMAGE / "bin" / name).symlink_to(os.path.realpath(shutil.which(program)))
    (IMAGE / "etc").mkdir()
    (IMAGE / "etc/nsswitch.conf").write_text("hosts: files\n")
    (IMAGE / "etc/hosts").symlink_to("/dns/hosts")


class Container:
    def __init__(self, spec, enter_network, user, variables, mounts):
        """Each of `mounts` is a folder, its place in the container, and whether it is read-only."""
        self.spec, self.variables = spec, variables
        self.process = self.pid = None
        self.sandbox = [*enter_network, "bwrap", "--unshare-user", "--uid", user["runAsUser"], "--gid",
                        user["runAsGroup"], "--cap-drop", "ALL", "--unshare-pid", "--as-pid-1", "--proc", "/proc",
                        "--dev", "/dev", "--clearenv", "--setenv", "PATH", "/image", "--ro-bind", IMAGE / "bin",
                        "/image", "--ro-bind", IMAGE / "etc", "/etc"]
        for folder in "/usr", "/bin", "/lib", "/lib64":
            self.sandbox += ["--ro-bind-try", folder, folder]
        for folder, place, read_only in mounts:
            self.sandbox += ["--ro-bind" if read_only else "--bind", folder, place]
        for name, value in variables.items():
            self.sandbox += ["--setenv", name, value]
        self.sandbox += ["--remount-ro", "/"]

    def start(self, log):
        command = [re.sub(r"\$\((\w+)\)", lambda found: self.variables.get(found[1], found[0]), word)
                   for word in self.spec["command"] + self.spec.get("args", [])]
        reader, writer = os.pipe()
        self.process = start(log, *self.sandbox, "--info-fd", writer, *command, pass_fds=[writer])
        os.close(writer)
        with open(reader, encoding="ascii") as info:
            self.pid = json.load(info)["child-pid"]

    def execute(self, *command):
        """As `kubectl exec` does."""
        return attempt(*self.sandbox, *command)

    def stop(self, grace_seconds):
        """Returns the exit code."""
        for number in signal.SIGTERM, signal.SIGKILL:
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.kill(self.pid, number)
                return self.process.wait(grace_seconds)
        return self.process.wait()

    def port(self, name):
        return next(port["containerPort"] for port in self.spec["ports"] if port["name"] == name)

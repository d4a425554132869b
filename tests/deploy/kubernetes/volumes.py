"""A pod's volumes, as folders."""

import base64
import os
import pathlib
import shutil
import tempfile

from support import WORK


class Volumes:
    def __init__(self, api, pod):
        self.api, self.pod = api, pod
        self.namespace = f"/api/v1/namespaces/{pod['metadata']['namespace']}"
        self.folders, self.sources, self.shown, self.token = {}, {}, {}, None
        for volume in pod["spec"]["volumes"]:
            name = volume["name"]
            folder = WORK / "pods" / pod["metadata"]["uid"] / name
            if claim := volume.get("persistentVolumeClaim"):
                folder = folder_of_claim(api, f"{self.namespace}/persistentvolumeclaims/{claim['claimName']}")
            elif "emptyDir" not in volume:
                self.sources[name] = volume["projected"]["sources"] if "projected" in volume else [volume]
            folder.mkdir(parents=True, exist_ok=True)
            self.folders[name] = folder
        self.refresh()

    def mounts(self, container):
        assert not any("subPath" in mount for mount in container["volumeMounts"]), "a subPath is never refreshed"
        return [(self.folders[mount["name"]], mount["mountPath"], mount.get("readOnly", False))
                for mount in container["volumeMounts"]]

    def refresh(self):
        for name, sources in self.sources.items():
            files = {path: data for source in sources for path, data in self.files_of(source).items()}
            if files != self.shown.get(name):
                swap_in(self.folders[name], files)
                self.shown[name] = files

    def files_of(self, source):
        if secret := source.get("secret"):
            data = self.api.call("GET", f"{self.namespace}/secrets/{secret['name']}")["data"]
            return {item["path"]: base64.b64decode(data[item["key"]]) for item in secret["items"]}
        if config := source.get("configMap"):
            data = self.api.call("GET", f"{self.namespace}/configmaps/{config['name']}")["data"]
            return {path: text.encode() for path, text in data.items()}
        wanted = source["serviceAccountToken"]
        self.token = self.token or self.api.call(
            "POST", f"{self.namespace}/serviceaccounts/{self.pod['spec']['serviceAccountName']}/token",
            {"spec": {"expirationSeconds": wanted["expirationSeconds"]}})["status"]["token"]
        return {wanted["path"]: self.token.encode()}


def folder_of_claim(api, path):
    return WORK / "volumes" / api.call("GET", path)["spec"]["volumeName"]


def swap_in(folder, files):
    """As the kubelet does it: each file is a link through `..data`, which one rename points to new contents."""
    current, new = folder / "..data", pathlib.Path(tempfile.mkdtemp(prefix="..", dir=folder))
    old = current.resolve() if current.exists() else None
    for path, data in files.items():
        (new / path).write_bytes(data)
    os.symlink(new.name, folder / "..next")
    os.rename(folder / "..next", current)
    for path in files:
        if not (folder / path).is_symlink():
            os.symlink(f"..data/{path}", folder / path)
    if old:
        shutil.rmtree(old)

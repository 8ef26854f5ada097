"""A real kubelet and containerd. They change the kernel's settings, so they need a lab."""

import contextlib
import ipaddress
import json
import os
import subprocess
from pathlib import Path

import pytest
from archives import Image, file
from clients.monitor import BUILD

from harness.common import eventually
from harness.kubernetes import PATIENCE
from harness.programs import from_conda

BORROWED = BUILD / "tests/containerd/usr"
PAUSE = "localhost/pause:1"
RUN = Path("/run/containerd")  # its shims take no other place
CONTAINERD_CONFIG = """version = 2
root = "{folder}/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
disable_apparmor = true
restrict_oom_score_adj = true
cni = {{ bin_dir = "{borrowed}/lib/cni", conf_dir = "{folder}/cni" }}
"""


class Kubelet(contextlib.ExitStack):
    def __init__(self, k8s, name, bridge, gateway):
        """Its pods are on that bridge, at the addresses just below the gateway's."""
        super().__init__()
        self.k8s, self.name, self.bridge = k8s, name, bridge
        self.folder, self.gateway = k8s.folder, ipaddress.ip_address(gateway)

    def __enter__(self):
        if os.environ["SANDBOXER_LAB"] != "emulated":
            pytest.skip("a kubelet would change this machine; use tools/lab --emulate")
        subprocess.run(["mount", "--make-rshared", "/"], check=True)
        self.start_containerd()
        self.start_kubelet()
        return self

    def __exit__(self, failure, *rest):
        for log in self.folder.glob("**/*.log") if failure else ():
            print(f"{log}:\n{log.read_text(errors='replace')[-3000:]}")
        return super().__exit__(failure, *rest)

    def write_network(self):
        places = {"subnet": str(ipaddress.ip_network(f"{self.gateway}/24", strict=False))}
        places |= {"gateway": str(self.gateway), "rangeStart": str(self.gateway - 20)}
        addresses = {"type": "host-local", "ranges": [[places]], "routes": [{"dst": "0.0.0.0/0"}]}
        network = {"cniVersion": "1.0.0", "name": "pods", "type": "bridge", "bridge": self.bridge}
        (self.folder / "cni").mkdir()
        (self.folder / "cni/pods.conf").write_text(json.dumps(network | {"ipam": addresses}))

    def start_containerd(self):
        self.write_network()
        config = self.folder / "containerd.toml"
        config.write_text(
            CONTAINERD_CONFIG.format(folder=self.folder, pause=PAUSE, borrowed=BORROWED)
        )
        path = {"PATH": f"{BORROWED}/bin:/usr/sbin:/usr/bin"}
        self.callback(self.remove_pods)
        self.k8s.serve(BORROWED / "bin/containerd", "--config", config, env=path, within=self)
        eventually((RUN / "containerd.sock").exists, "containerd serves")
        sleeper = [file("sleep", Path("/bin/busybox").read_bytes(), mode=0o755)]
        pause = Image([sleeper], compress=bytes, config={"Entrypoint": ["/sleep", "999999"]})
        (self.folder / "pause.tar").write_bytes(pause.oci())
        self.import_image(self.folder / "pause.tar", PAUSE)

    def start_kubelet(self):
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "evictionHard": {"nodefs.available": "0%"},
            "makeIPTablesUtilChains": False,
            "podLogsDir": str(self.folder / "pods"),
            "resolvConf": "",
        }
        (self.folder / "kubelet.json").write_text(json.dumps(config))
        self.k8s.serve(
            from_conda("kubelet"),
            *(f"--config={self.folder}/kubelet.json", f"--kubeconfig={self.k8s.config}"),
            *(f"--root-dir={self.folder}/kubelet", f"--cert-dir={self.folder}"),
            *(f"--hostname-override={self.name}", f"--node-ip={self.gateway}"),
            "--housekeeping-interval=10m",
            within=self,
        )
        eventually(lambda: self.k8s.items("nodes"), "it has registered", PATIENCE, pause=5)

    def import_image(self, archive, name):
        images = [BORROWED / "bin/ctr", "--namespace=k8s.io", "images"]
        names = f"--index-name={name}", f"--base-name={name.partition(':')[0]}"
        subprocess.run([*images, "import", *names, archive], check=True)

    def remove_pods(self):
        """They outlive containerd, and so do their mounts."""
        for each in (RUN / "runc/k8s.io").glob("*"):
            subprocess.run(["runc", "--root", each.parent, "delete", "--force", each.name])
        mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
        for place in reversed(mounts):
            if place.startswith((f"{self.folder}/", f"{RUN}/")):
                subprocess.run(["umount", "--lazy", place])

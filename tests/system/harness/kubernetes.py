"""Kubernetes' real control plane, on loopback. It has no kubelet, so no pod is ever started."""

import contextlib
import json
import subprocess

import yaml
from clients.monitor import BUILD

from harness.common import eventually
from harness.programs import from_conda

CHART = BUILD.parent / "tools/packaging/chart"
SERVER, TOKEN = "https://127.0.0.1:6443", "token-of-the-test"


def render(settings):
    """The ConfigMap, the Service and the DaemonSet."""
    command = [from_conda("helm"), "template", "sandboxer", CHART, f"--set={settings}"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return list(yaml.safe_load_all(result.stdout))


class Kubernetes(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.config = folder, folder / "config"
        self.environment = {"KUBECONFIG": self.config, "HOME": folder}

    def __enter__(self):
        folder, key = self.folder, self.folder / "key.pem"
        subprocess.run(["openssl", "genrsa", "-out", key], check=True, capture_output=True)
        (folder / "tokens").write_text(f"{TOKEN},admin,admin,system:masters\n")
        cluster = {"server": SERVER, "insecure-skip-tls-verify": True}
        config = {"current-context": "a", "clusters": [{"name": "a", "cluster": cluster}]}
        config |= {"users": [{"name": "a", "user": {"token": TOKEN}}]}
        config |= {"contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}]}
        self.config.write_text(json.dumps(config))
        self.config.chmod(0o600)
        self.serve("etcd", f"--data-dir={folder}/etcd")
        self.serve(
            "kube-apiserver",
            *("--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1"),
            *("--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none"),
            *(f"--cert-dir={folder}", f"--token-auth-file={folder}/tokens", "--allow-privileged"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            *(f"--service-account-issuer={SERVER}", "--service-cluster-ip-range=10.96.0.0/16"),
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        )
        eventually(lambda: not self.try_to("kubectl", "get", "ns/default").returncode, "it serves")
        common = (f"--kubeconfig={self.config}", "--leader-elect=false", "--secure-port=0")
        self.serve("kube-controller-manager", *common, "--controllers=daemonset,endpointslice")
        self.serve("kube-scheduler", *common)
        return self

    def serve(self, name, *flags):
        with open(self.folder / f"{name}.log", "w") as log:
            process = subprocess.Popen([from_conda(name), *flags], stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)

    def try_to(self, name, *arguments, input=None):
        options = {"env": self.environment, "capture_output": True, "text": True}
        return subprocess.run([from_conda(name), *arguments], input=input, **options)

    def run(self, *command, input=None):
        result = self.try_to(*command, input=input)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def items(self, kind):
        return json.loads(self.run("kubectl", "get", kind, "-o", "json"))["items"]

    def set_status(self, name, **status):
        patch = json.dumps({"status": status})
        self.run("kubectl", "patch", name, "--subresource=status", "--type=merge", "-p", patch)

    def add_machine(self, name, labels):
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}
        self.run("kubectl", "create", "-f", "-", input=json.dumps(node))
        self.set_status(f"node/{name}", allocatable={"cpu": "8", "memory": "32Gi", "pods": "99"})

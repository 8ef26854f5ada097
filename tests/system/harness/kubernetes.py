"""Kubernetes' real control plane, on loopback."""

import contextlib
import json
import subprocess

import yaml
from clients.monitor import BUILD

from harness.common import eventually
from harness.programs import from_conda

CHART = BUILD.parent / "tools/packaging/chart"
SERVER, TOKEN = "https://127.0.0.1:6443", "token-of-the-test"
PATIENCE = 900  # in an emulated lab, these programs take minutes to start


def render(settings):
    """The ConfigMap, the Service and the DaemonSet."""
    command = [from_conda("helm"), "template", "sandboxer", CHART, f"--set={settings}"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return list(yaml.safe_load_all(result.stdout))


class Kubernetes(contextlib.ExitStack):
    def __init__(self, folder, enter=()):
        super().__init__()
        self.folder, self.config, self.enter = folder, folder / "config", enter
        self.environment = {"KUBECONFIG": self.config, "HOME": folder, "PATH": "/usr/bin"}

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
        self.serve(from_conda("etcd"), "--unsafe-no-fsync", f"--data-dir={folder}/etcd")
        self.serve(
            from_conda("kube-apiserver"),
            *("--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1"),
            *("--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none"),
            *(f"--cert-dir={folder}", f"--token-auth-file={folder}/tokens", "--allow-privileged"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            *(f"--service-account-issuer={SERVER}", "--service-cluster-ip-range=10.96.0.0/16"),
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--kubelet-preferred-address-types=InternalIP",
        )
        eventually(self.has_started, "it serves", PATIENCE, pause=1)
        common = (f"--kubeconfig={self.config}", "--leader-elect=false", "--secure-port=0")
        controllers = "--controllers=daemonset,endpointslice"
        self.serve(from_conda("kube-controller-manager"), *common, controllers)
        self.serve(from_conda("kube-scheduler"), *common)
        return self

    def has_started(self):
        probe = ["curl", "-fsk", "--noproxy", "*", "-H", f"Authorization: Bearer {TOKEN}"]
        command = [*self.enter, *probe, f"{SERVER}/api/v1/namespaces/default"]
        return subprocess.run(command, stdout=subprocess.DEVNULL).returncode == 0

    def serve(self, program, *flags, env=None, within=None):
        with open(self.folder / f"{program.name}.log", "w") as log:
            command = [*self.enter, program, *flags]
            process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        (within or self).callback(process.wait)
        (within or self).callback(process.kill)

    def try_to(self, name, *arguments, input=None):
        options = {"env": self.environment, "capture_output": True, "text": True}
        return subprocess.run([*self.enter, from_conda(name), *arguments], input=input, **options)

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

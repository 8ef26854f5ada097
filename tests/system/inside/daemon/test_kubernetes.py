"""The manual's steps for Kubernetes, with a real kubelet, the container image and a real guest."""

import contextlib

import pytest
from clients.monitor import BUILD
from harness.cluster import nodes_of
from harness.common import eventually
from harness.kubelet import Kubelet
from harness.kubernetes import CHART, PATIENCE, Kubernetes
from harness.lab_cluster import HUB, ROUTER, entering, lab_cluster
from harness.sandbox import assert_marks, leave_marks

pytestmark = pytest.mark.long
IMAGE = "localhost/sandboxer:1"


def ready_pod(k8s, besides=None):
    def find():
        for pod in k8s.items("pods"):
            if any(each["ready"] for each in pod["status"].get("containerStatuses", [])):
                return pod["metadata"]["name"] != besides and pod["metadata"]["name"]

    return eventually(find, "a pod is ready", PATIENCE, pause=5)


def test_a_pod_runs_guests_and_hands_them_on_for_an_upgrade(folder):
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(lab_cluster(folder))
        (folder / "kubernetes").mkdir()
        k8s = stack.enter_context(Kubernetes(folder / "kubernetes", entering(HUB)))
        kubelet = stack.enter_context(Kubelet(k8s, "worker", bridge="hub", gateway=ROUTER))
        kubelet.import_image(BUILD / "sandboxer-image.tar", IMAGE)

        k8s.run("kubectl", "label", "node", "worker", "sandboxer/kvm=true")
        urls = (f"--from-literal={name}={url}" for name, url in cluster.urls.items())
        k8s.run("kubectl", "create", "secret", "generic", "sandboxer", *urls)
        values = f"image={IMAGE},hostPath={folder}/state,settings.template-cache=0"
        k8s.run("helm", "install", "sandboxer", CHART, f"--set={values}")
        first = ready_pod(k8s)

        def in_pod(*command):
            return k8s.run("kubectl", "exec", "daemonset/sandboxer", "--", *command).strip()

        box = in_pod("sbx", "new", "--memory", "128M")
        other = cluster.join(cluster.new_machine("other"))
        leave_marks(other, box)
        assert other.get(box)["node"] == "worker"

        k8s.run("helm", "upgrade", "sandboxer", CHART, f"--set={values},settings.overcommit=2")
        ready_pod(k8s, besides=first)
        assert other.get(box)["node"] == "other"
        assert_marks(other, box)
        nodes = [(each["name"], each["state"]) for each in nodes_of(other)]
        assert nodes == [("other", "ready"), ("worker", "ready")]

        other.sbx("node", "drain", "other")
        assert in_pod("sbx", "exec", box, "cat", "/run/mark") == "memory"
        assert other.get(box)["node"] == "worker"

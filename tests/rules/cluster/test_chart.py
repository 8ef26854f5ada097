"""The Helm chart, as Kubernetes' API server, DaemonSet controller and scheduler take it."""

import subprocess

import pytest
from clients.monitor import BUILD
from harness.common import eventually
from harness.kubernetes import CHART, Kubernetes, render

pytestmark = [pytest.mark.full, pytest.mark.alone]
READY = {"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}


def test_each_marked_machine_gets_a_pod_and_an_upgrade_takes_one_at_a_time(folder):
    with Kubernetes(folder) as k8s:
        for name in "abc":
            k8s.add_machine(name, {"sandboxer/kvm": "true"})
        k8s.add_machine("other", {})
        k8s.run("helm", "install", "sandboxer", CHART, "--set=image=sandboxer:1,service.sshPorts=2")

        def play_kubelet(wanted):
            """Gives whether each machine runs that image."""
            pods = [pod for pod in k8s.items("pods") if pod["spec"].get("nodeName")]
            leaving = [pod for pod in pods if "deletionTimestamp" in pod["metadata"]]
            serving = [pod for pod in pods if pod["status"]["phase"] == "Running"]
            assert wanted.endswith("1") or len(serving) - len(leaving) >= 2
            for pod in pods:
                name, address = pod["metadata"]["name"], f"10.1.0.{ord(pod['spec']['nodeName'])}"
                if pod in leaving:
                    k8s.run("kubectl", "delete", f"pod/{name}", "--force", "--ignore-not-found")
                elif pod not in serving:
                    status = {"podIP": address, "podIPs": [{"ip": address}], "conditions": [READY]}
                    k8s.set_status(f"pod/{name}", phase="Running", **status)
            images = {p["spec"]["nodeName"]: p["spec"]["containers"][0]["image"] for p in serving}
            return images == dict.fromkeys("abc", wanted)

        def served():
            slices = [each for each in k8s.items("endpointslices") if each["endpoints"]]
            return [
                (len(each["endpoints"]), sorted(port["port"] for port in each["ports"]))
                for each in slices
            ]

        eventually(lambda: play_kubelet("sandboxer:1"), "all run")
        eventually(lambda: served() == [(3, [443, 8443, 22000, 22001])], "the service has all")
        k8s.run("helm", "upgrade", "sandboxer", CHART, "--reuse-values", "--set=image=sandboxer:2")
        eventually(lambda: play_kubelet("sandboxer:2"), "all are upgraded")


def test_its_settings_are_the_daemons_and_mistakes_are_named(folder):
    config, *_ = render("image=i,service.sshPorts=9,settings.overcommit=1.5,settings.offline=true")
    (folder / "sandboxer.conf").write_text(config["data"]["sandboxer.conf"])
    subprocess.run([BUILD / "bin/sbxd", "--check", "--home", folder], check=True)
    for settings, message in [
        ("domain=a.test", "--set image="),
        ("image=i,domian=a.test", "domian"),
        ("image=i,settings.block=a\nwaive = seccomp", "block"),
    ]:
        with pytest.raises(AssertionError, match=message):
            render(settings)

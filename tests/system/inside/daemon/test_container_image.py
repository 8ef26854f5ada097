"""The container image under runc, set up as a kubelet would from the chart's pod."""

import contextlib
import http.client
import json
import ssl
import subprocess

import pytest
from clients.monitor import BUILD
from harness.cluster import states_of
from harness.common import eventually
from harness.kubernetes import render
from harness.lab_cluster import lab_cluster
from harness.sandbox import assert_marks, leave_marks

pytestmark = pytest.mark.long
IMAGE = BUILD / "tests/node-bundle"
CAPABILITY_SETS = ("bounding", "effective", "permitted")


def make_bundle(bundle, pod, machine, sources):
    for name in ("rootfs", "upper", "work"):
        (bundle / name).mkdir(parents=True)
    layers = f"lowerdir={IMAGE}/rootfs,upperdir={bundle}/upper,workdir={bundle}/work"
    subprocess.run(["mount", "-t", "overlay", "-o", layers, "image", bundle / "rootfs"], check=True)
    spec, (container,) = json.loads((IMAGE / "config.json").read_text()), pod["containers"]
    names = subprocess.check_output(["setpriv", "--list-caps"], text=True).upper().split()
    spec["process"] |= {"terminal": False, "noNewPrivileges": False, "rlimits": []}
    spec["process"]["args"] += [a.replace("$(NODE_NAME)", machine.name) for a in container["args"]]
    spec["process"]["capabilities"] = {
        kind: [f"CAP_{n}" for n in names] for kind in CAPABILITY_SETS
    }
    spaces = [{"type": kind} for kind in ("pid", "mount", "ipc", "uts")]
    spaces.append({"type": "network", "path": f"/run/netns/{machine.namespace}"})
    devices = [{"allow": True, "access": "rwm"}]
    spec["linux"] = {"namespaces": spaces, "resources": {"devices": devices}}
    spec["mounts"] = [
        {"destination": f"/{k}", "type": t} for k, t in [("proc", "proc"), ("sys", "sysfs")]
    ]
    places = {each["mountPath"]: sources[each["name"]] for each in container["volumeMounts"]}
    for place, source in ({"/dev": "/dev"} | places).items():
        spec["mounts"].append({"destination": place, "source": str(source), "options": ["rbind"]})
    (bundle / "config.json").write_text(json.dumps(spec))


def passes(probe, address):
    link = http.client.HTTPSConnection(address, 8443, context=ssl._create_unverified_context())
    with contextlib.suppress(OSError), contextlib.closing(link):
        link.request("GET", probe["httpGet"]["path"])
        return link.getresponse().status == 200


def test_a_pod_joins_runs_guests_and_hands_them_on_before_it_stops(folder):
    config, _, daemons = render("image=i,settings.template-cache=0")
    pod = daemons["spec"]["template"]["spec"]
    with lab_cluster(folder) as cluster:
        machine = cluster.new_machine("pod")
        sources = {name: folder / name for name in ("state", "config", "urls")}
        for each in sources.values():
            each.mkdir()
        (sources["config"] / "sandboxer.conf").write_text(config["data"]["sandboxer.conf"])
        for name, url in cluster.urls.items():
            (sources["urls"] / name).write_text(url)
        make_bundle(folder / "bundle", pod, machine, sources | {"cgroups": "/sys/fs/cgroup"})
        cluster.stack.callback(subprocess.run, ["umount", "-l", folder / "bundle/rootfs"])
        runc = ["runc", "--root", folder / "runc"]
        running = subprocess.Popen([*runc, "run", "--bundle", folder / "bundle", "pod"])
        cluster.stack.callback(subprocess.run, [*runc, "delete", "--force", "pod"])

        def inside(*command):
            return subprocess.check_output([*runc, "exec", "pod", *command], text=True).strip()

        (container,) = pod["containers"]
        probe = container["readinessProbe"]
        eventually(
            lambda: running.poll() is not None or passes(probe, machine.address), "it serves"
        )
        box = inside("sbx", "new", "--memory", "128M")
        other = cluster.join(cluster.new_machine("other"))
        leave_marks(other, box)
        assert other.get(box)["node"] == "pod"
        inside(*container["lifecycle"]["preStop"]["exec"]["command"])
        assert states_of(other)["pod"] == "drained"
        subprocess.run([*runc, "kill", "pod", "TERM"], check=True)
        assert running.wait() == 0
        assert_marks(other, box)

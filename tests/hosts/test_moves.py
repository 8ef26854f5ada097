"""Stopped sandboxes whose state folder is taken to another machine, or whose host is upgraded."""

import functools
import subprocess

import pytest
from emulators import Amd, Intel

START = """
PATH=$PWD/build/bin:$PATH
trap 'sbx down' EXIT
"""
SAVE = """
for name in x86-64-v3 host; do
    sbx up --offline --cpu-baseline $name --template-cache 0
    sbx new --name $name --memory 256M
    sbx cp build/guests/hold-vectors $name:/bin/hold-vectors
    sbx exec $name -- sh -ec 'echo disk >/mark; mkfifo /run/end
        setsid hold-vectors <>/run/end >/run/lanes 2>&1 &
        until [ -s /run/lanes ]; do sleep 0.1; done'
    sbx stop $name
    sbx down
done
"""
RESUME = """
sbx up --offline
[ -z "$(ls "$SANDBOXER_HOME"/data/pool/templates)" ]
for name in x86-64-v3 host; do
    sbx resume $name 2>&1 | sed "s/^/$name: /"
    sbx exec $name -- sh -ec 'cat /mark; [ -e /run/end ] || exit 0; echo >/run/end
        while pidof hold-vectors >/dev/null; do sleep 0.1; done; echo lanes $(cat /run/lanes)' |
        sed "s/^/$name: /"
done
"""
SOURCES = {Amd: Amd("EPYC-Milan", "6.1"), Intel: Intel("corei7_skylake_x", "usual")}


@pytest.fixture(scope="module")
def saved_on(tmp_path_factory):
    @functools.cache
    def save(maker):
        state = tmp_path_factory.mktemp("saved") / "state"
        SOURCES[maker].sh(START + SAVE, state)
        return state

    return save


@pytest.fixture
def resume_on(saved_on, tmp_path):
    def resume(host, maker=None):
        copy = ["cp", "--sparse=always", saved_on(maker or type(host)), tmp_path / "state"]
        subprocess.run(copy, check=True)
        said = host.sh(START + RESUME, tmp_path / "state")
        assert "x86-64-v3: disk" in said and "host: disk" in said
        return said

    return resume


@pytest.mark.parametrize(
    "host", [Amd("EPYC-Milan", "newest"), Intel("corei7_skylake_x", "newest")], ids=str
)
def test_under_a_newer_host_kernel_every_sandbox_resumes(resume_on, host):
    said = resume_on(host)
    assert "x86-64-v3: lanes 4" in said and "host: lanes 4" in said


@pytest.mark.parametrize("host", [Amd("EPYC-Rome", "usual"), Intel("arrow_lake", "usual")], ids=str)
def test_on_another_model_one_with_a_baseline_resumes_and_the_other_boots(resume_on, host):
    said = resume_on(host)
    assert "x86-64-v3: lanes 4" in said and "host: lanes" not in said
    assert "booted from its disk" in said and "another CPU model" in said


def test_on_another_makers_cpu_both_boot_and_say_why(resume_on):
    said = resume_on(Amd("EPYC-Rome", "usual"), maker=Intel)
    assert "lanes" not in said and said.count("another CPU model") == 2

"""The command line, the descriptors and the confinement."""

import errno
import fcntl
import json
import os
import re
import resource
import subprocess
import time
from pathlib import Path

import pytest
from archives import COMPRESSORS, file, tar
from image_tool import ENVIRONMENT, PROGRAM, command, probe

SOURCE = tar([file("f", b"data")])


def test_help_states_the_limits():
    text = subprocess.check_output([PROGRAM, "--help"], text=True)
    assert all(limit in text for limit in ("64 GiB", "2000000", "512 layers", "4095 bytes"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "unpack, pull or blank"),
        (["unpack", "file.tar"], '"file.tar" is not an option'),
        (["unpack", "--plain-http"], "not an option of unpack"),
        (["pull", "--max-bytes"], "lacks a valid value"),
        (["unpack", "--max-bytes", "2G"], "give a number"),
        (["unpack", "--max-entries", "0"], "give a number"),
        (["unpack"], "descriptor 3"),
    ],
)
def test_bad_command_lines(tool, arguments, cause):
    assert cause in tool.run(arguments).error


@pytest.mark.parametrize("result", ["4>&-", "4<>full", "4>empty", "4<>/dev/null"])
def test_unfit_result_is_refused_and_left_alone(tool, tmp_path, result):
    (tmp_path / "full").write_bytes(SOURCE)
    assert "descriptor 4" in tool.run(["unpack"], f"3<full {result}").error
    assert (tmp_path / "full").read_bytes() == SOURCE


def test_scratch_is_needed_only_for_a_compressed_source(tool, tmp_path):
    (tmp_path / "plain").write_bytes(SOURCE)
    (tmp_path / "packed").write_bytes(COMPRESSORS["gzip"](SOURCE))
    assert tool.run(["unpack"], "3<plain").contents == {"f": b"data"}
    assert "descriptor 5" in tool.run(["unpack"], "3<packed").error


def test_a_result_that_cannot_be_written_is_an_error(tool):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    outcome = tool.unpack(SOURCE, preexec_fn=limit_files)
    assert "write the result" in outcome.error and "errno" not in outcome.lines[-1]


@pytest.mark.parametrize("room", ["4k", "64k", "1m", "3m"])
def test_a_full_disk_is_told_by_its_number(tmp_path, room):
    """libext2fs meets the smaller ones, and our own writes the larger."""
    (tmp_path / "source").write_bytes(tar([file("f", b"data" * (1 << 20))]))
    (tmp_path / "small").mkdir()
    mount = f'mount -t tmpfs -o size={room} tmpfs small && exec "$@"'
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    unpack = command(["unpack"], "3<source 4<>small/result")
    run = subprocess.run(
        [*private, *unpack], cwd=tmp_path, env=os.environ | ENVIRONMENT, stdout=subprocess.PIPE
    )
    assert json.loads(run.stdout.splitlines()[-1])["errno"] == errno.ENOSPC, run.stdout


def test_confined_by_the_time_it_reads(tmp_path):
    """A full pipe holds it at its first line of progress, which comes before its first read."""
    (tmp_path / "source").write_bytes(SOURCE)
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    arguments = command(["unpack"], "3<source 4<>result 7<source")
    child = subprocess.Popen(arguments, cwd=tmp_path, stdout=writer, env=ENVIRONMENT)
    proc = Path(f"/proc/{child.pid}")
    try:
        for _ in range(3000):
            if re.search(r"NoNewPrivs:\s1\nSeccomp:\s2", (proc / "status").read_text()):
                break
            time.sleep(0.01)
        else:
            pytest.fail("never confined")
        assert sorted(os.listdir(proc / "fd")) == ["0", "1", "2", "3", "4"]
        assert re.search(r"Max cpu time +3600", (proc / "limits").read_text())
        assert (tmp_path / "result").stat().st_size == 0
    finally:
        child.kill()
        child.wait()
        os.close(reader)
        os.close(writer)


def test_filter_denies_paths_sockets_and_programs():
    calls = dict(line.split() for line in probe("confined").stdout.splitlines())
    denied = ["open", "stat", "socket", "code", "exec", "fork"]
    assert calls == {**dict.fromkeys(denied, "EPERM"), "fstat": "allowed"}

"""Programs that were written for E2B. The argument names one."""

import asyncio
import os
import socket
import sys
import tempfile
import urllib.request
from pathlib import Path

import e2b
import pytest

TEMPLATE = "sandboxer-base"
resolve = socket.getaddrinfo
# Not every system knows that all names under .localhost are its own.
socket.getaddrinfo = lambda host, *rest, **named: resolve(
    "127.0.0.1" if os.fsdecode(host).endswith(".localhost") else host, *rest, **named
)


def fetch(url):
    with urllib.request.urlopen(url, timeout=60) as answer:
        return answer.read()


def basics():
    box = e2b.Sandbox.create(TEMPLATE, metadata={"job": "é 1"}, envs={"A": "b"})
    assert box.commands.run("echo $A $USER $PWD").stdout == "b user /home/user\n"
    with pytest.raises(e2b.CommandExitException) as failure:
        box.commands.run("echo bad >&2; exit 3", user="root")
    assert (failure.value.exit_code, failure.value.stderr) == (3, "bad\n")

    box.files.write_files([{"path": "a/é", "data": "one"}, {"path": "a/b", "data": b"\0\xff"}])
    assert {(each.name, each.owner) for each in box.files.list("a")} == {
        ("é", "user"),
        ("b", "user"),
    }
    assert fetch(box.download_url("a/b")) == b"\0\xff"
    with pytest.raises(e2b.NotFoundException):
        box.files.read("missing")

    found = e2b.Sandbox.list(e2b.SandboxQuery(metadata={"job": "é 1"})).next_items()
    assert [each.sandbox_id for each in found] == [box.sandbox_id]
    asyncio.run(talk(box.sandbox_id))
    assert box.kill() and not box.is_running()
    with pytest.raises(e2b.NotFoundException):
        e2b.Sandbox.connect(box.sandbox_id)


async def talk(sandbox_id):
    box = await e2b.AsyncSandbox.connect(sandbox_id)
    running = await box.commands.run("read word; echo $word; cat a/é", background=True, stdin=True)
    assert running.pid in [each.pid for each in await box.commands.list()]
    again = await box.commands.connect(running.pid)
    await box.commands.send_stdin(running.pid, "hi\n")
    assert (await running.wait()).stdout == (await again.wait()).stdout == "hi\none"


def the_rest():
    box = e2b.Sandbox.create(TEMPLATE)
    box.files.make_dir("site")
    watcher = box.files.watch_dir("site")
    box.files.write("site/page", "served", gzip=True)
    assert "page" in [each.name for each in watcher.get_new_events()]
    box.commands.run("httpd -p 8000 -h site >/dev/null 2>&1")
    assert fetch(f"https://{box.get_host(8000)}/page") == b"served"

    terminal, shown = box.pty.create(e2b.PtySize(rows=24, cols=80)), []
    box.pty.resize(terminal.pid, e2b.PtySize(rows=30, cols=100))
    box.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    terminal.wait(on_pty=shown.append)
    assert b"30 100" in b"".join(shown)
    with pytest.raises(e2b.TimeoutException):
        box.commands.run("sleep 99", timeout=1)
    assert box.get_metrics()[0].mem_used > 0

    box.pause()
    (copy,) = box.connect().fork()
    later = e2b.Sandbox.create(box.create_snapshot().snapshot_id)
    for each in (box, copy, later):
        assert fetch(f"https://{each.get_host(8000)}/page") == b"served"
        each.kill()

    volume = e2b.Volume.create("e2b-data")
    volume.write_file("/given", "in")
    box = e2b.Sandbox.create(TEMPLATE, volume_mounts={"/data": volume})
    box.commands.run("cp /data/given /data/made")
    box.kill()
    assert volume.read_file("/made") == "in" and e2b.Volume.destroy(volume.volume_id)


def interpreter():
    from e2b_code_interpreter import Sandbox

    box = Sandbox.create()
    box.run_code("x = 6 * 7")
    assert box.run_code("x").text == "42"
    (plot,) = box.run_code(
        "import matplotlib.pyplot as plt; plt.bar(['a'], [2]); plt.show()"
    ).results
    assert plot.png and plot.chart.elements[0].label == "a"
    (table,) = box.run_code("import pandas; pandas.DataFrame({'a': [1, 2]})").results
    assert table.data == {"a": [1, 2]} and "<table" in table.html
    error = box.run_code("y = 1\n\ny / 0").error
    assert error.name == "ZeroDivisionError" and "> 3 y / 0" in error.traceback
    with pytest.raises(e2b.TimeoutException):
        box.run_code("while True: pass", timeout=2)
    assert box.run_code("x").text == "42"
    other = box.create_code_context()
    assert box.run_code("x", context=other).error.name == "NameError"
    box.kill()


def templates():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "page").write_text("built")
        template = (
            e2b.Template(file_context_path=folder)
            .from_template(TEMPLATE)
            .copy("page", "/home/user/page")
            .set_envs({"WORD": "twice"})
            .run_cmd("echo $WORD $(id -un) >>page")
            .set_start_cmd("httpd -f -p 8000", "wget -qO /dev/null localhost:8000/page")
        )
        e2b.Template.build(template, "site:v1", memory_mb=256)
    e2b.Template.assign_tags("site:v1", "default")
    box = e2b.Sandbox.create("site")
    assert fetch(f"https://{box.get_host(8000)}/page") == b"builttwice user\n"
    box.kill()
    with pytest.raises(e2b.BuildException, match="exit status 7"):
        e2b.Template.build(e2b.Template().from_template("site").run_cmd("exit 7"), "broken")
    assert e2b.Template.exists("site") and not e2b.Template.exists("broken")
    e2b.Template.remove_tags("site", ["v1", "default"])


globals()[sys.argv[1]]()

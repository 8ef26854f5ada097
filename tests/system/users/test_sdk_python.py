"""The Python SDK, from its wheel."""

import asyncio
import hashlib
import io
import os
import socket
import subprocess
import sys
import tarfile
from datetime import UTC, datetime, timedelta

import pytest
from harness.common import MIB
from harness.middlemen import Cutter
from sandboxer import AsyncSandbox, Client, Sandbox, errors, verify_webhook
from standardwebhooks.webhooks import Webhook


@pytest.fixture
def box(daemon):
    with Sandbox.create() as sandbox:
        yield sandbox


@pytest.fixture
def client(daemon):
    with Client() as client:
        yield client


def test_it_needs_no_configuration(daemon):
    with Sandbox.create() as box:
        assert box.run("echo hi").stdout == "hi\n"
        result = box.run("tr a-z A-Z >/run/mark; echo no >&2; exit 3", input="kept")
        assert (result.stderr, result.exit_code) == ("no\n", 3)
        child = box.fork()
    assert [found["id"] for found in daemon.sandboxes()] == [child.id]
    assert child.files.read_text("/run/mark") == "KEPT"
    with pytest.raises(errors.CommandFailedError, match="exited with 3: 'no"):
        result.check()
    with pytest.raises(errors.NotFoundError, match=f"there is no sandbox {box.id}"):
        box.files.exists("/")
    with pytest.raises(errors.InvalidRequestError, match="colour"):
        Sandbox.create(colour="red")
    with pytest.raises(errors.InvalidRequestError, match="neither an id nor a name"):
        child.client.revoke_desktop_link(child.id, "..")
    child.delete()


@pytest.mark.full
def test_output_input_and_terminals(box):
    pieces = []
    script = r"printf '\303'; sleep 0.3; printf '\251'; yes | head -c 5000"
    result = box.run(script, on_stdout=pieces.append, max_output=100)
    assert "".join(pieces) == "é" + "y\n" * 2500
    assert result.truncated and len(result.stdout_bytes) == 100
    assert result.stdout == "é" + "y\n" * 24 + "\n[... 4902 bytes left out ...]\n" + "y\n" * 25
    assert box.run(["printf", "%s", b"\xff$x"]).stdout_bytes == b"\xff$x"
    assert box.run("sleep 600", timeout_ms=200).timed_out

    # More than any buffer holds, in both directions at once.
    data = os.urandom(3 * MIB)
    assert box.run("cat", input=io.BytesIO(data)).stdout_bytes == data
    assert box.run("head -c 1", input=data).stdout_bytes == data[:1]

    def failing():
        yield b"half"
        raise OSError("the source broke")

    with pytest.raises(OSError, match="the source broke"):
        box.run("cat", input=failing())

    with box.stream("read x; stty size; echo $x", terminal={"columns": 80, "rows": 24}) as shell:
        shell.resize(100, 30)
        shell.write("typed\n")
        assert shell.wait().stdout == "typed\r\n30 100\r\ntyped\r\n"
    with box.stream("sleep 600") as abandoned:
        pass
    assert box.command(abandoned.id).wait().signal == 9


@pytest.mark.full
def test_reattaching(box):
    first = box.start("echo one; read x; echo $x", open_stdin=True)
    assert next(iter(first)).data == b"one\n"
    box.stop()
    box.resume()
    again = Sandbox.get(box.id).command(first.id, stdout_offset=first.offsets["stdout"])
    again.write("two\n", close=True)
    assert again.wait().stdout == "two\n"
    assert first.id in [command.id for command in box.commands()]

    flood = box.start(f"head -c {2 * MIB} /dev/zero; touch /run/done")
    box.run("until [ -e /run/done ]; do sleep 0.1; done")
    outputs = list(flood)
    assert outputs[0].lost and outputs[0].lost + sum(len(o.data) for o in outputs) == 2 * MIB


@pytest.mark.full
def test_files_and_trees(box, tmp_path):
    odd = b"/d/a b&c=+%2F#\xff"
    box.files.write(odd, iter([b"one", b"two"]), mode="600")
    assert box.files.read(odd, offset=1, length=3) == b"net"
    assert box.files.stat(odd).mode == "0600"
    box.files.move(odd, "/d/123")
    box.files.mkdir("/d/empty")
    assert [entry.name for entry in box.files.list("/d")] == ["123", "empty"]
    assert box.files.exists("/d/123") and not box.files.exists(odd)
    with pytest.raises(errors.NotFoundError) as missing:
        box.files.read(odd)
    assert missing.value.errno == "ENOENT"

    box.run("ln -s 123 /d/link")
    box.files.download("/d", tmp_path / "tree")
    box.files.upload(tmp_path / "tree", "/copy")
    box.files.remove("/d", recursive=True)
    assert box.run("readlink /copy/link; cat /copy/link; ls -d /d").stdout == "123\nonetwo"
    with pytest.raises(FileExistsError):
        box.files.download("/copy", tmp_path / "tree")
    with pytest.raises(errors.ApiError):
        box.files.download("/dev/null", tmp_path / "device")
    assert os.listdir(tmp_path) == ["tree"]


@pytest.mark.full
def test_the_rest_of_the_api(box, client):
    snapshot = box.snapshot("before")
    box.run("touch /later")
    box.roll_back(snapshot.name)
    assert not box.files.exists("/later")
    box.set_network(allow=["*.example.com"])
    assert box.info.network == "allowList" and box.metrics().cpu.count == 1
    assert box.host(80).token not in repr(client.list_hosted_ports(box.id))
    box.unhost(80)

    client.create_environment(name="e", variables={"snake_case": "v"}, files={"/f": b"\xff"})
    with Sandbox.create(environment="e", labels={"snake_case": "x"}, client=client) as other:
        assert other.run("echo $snake_case; cat /f").stdout_bytes == b"v\n\xff"
        assert [found.id for found in client.list_sandboxes(label="snake_case")] == [other.id]
        assert len(list(client.list_sandboxes(limit=1))) == 2
        assert len(list(client.list_sandboxes(label={"snake_case": "x"}))) == 1
        assert not list(client.list_sandboxes(label={"snake_case": "x", "other": "y"}))

    progress = []
    archive = client.get_archive(box.id, path="/etc")
    assert client.import_image("a/b:c", archive, on_progress=progress.append).kind == "rootfs"
    client.delete_image("a/b:c")

    made = client.create_account(name=f"a{box.id}", quotas={"memory_mib": 128})
    assert made.account.quotas.memory_mib == 128 and made.secret not in repr(made)
    with Client(token=made.secret) as tenant:
        with pytest.raises(errors.ForbiddenError):
            tenant.create_sandbox()
        assert not tenant.set_data_retention(monitoring=False, confirm=True).monitoring
        key = tenant.create_key(name="k", scopes=["read"], expires_in_ms=3_600_000)
        assert key.expires_at - key.created_at > timedelta(minutes=59)
        tenant.erase_own_account(confirm=made.account.id)
        with pytest.raises(errors.UnauthorizedError):
            tenant.get_status()


@pytest.mark.full
def test_volumes(client, tmp_path):
    volume = client.volumes.create("py-data", size_mib=128)
    (tmp_path / "a").write_text("one")
    assert volume.files.sync(tmp_path, "/in").sent == 1
    tidy = {"idle_ms": 600_000, "on_expiry": "delete", "memory_mib": 256}
    with Sandbox.create(volumes={"/data": volume}, client=client, **tidy) as box:
        box.run("cp /data/in/a /data/b").check()
        assert [user.sandbox_id for user in volume.refresh().used_by] == [box.id]
        assert (box.info.idle_ms, box.info.on_expiry) == (600_000, "delete")
        assert box.host(80, localhost=True).localhost
    copy = volume.clone("py-copy")
    volume.delete()
    assert [one.id for one in client.volumes.list()] == [copy.id]
    assert client.volumes.get("py-copy").files.read_text("/b") == "one"
    assert copy.id in [item.id for item in client.storage().items]
    assert client.prune(dry_run=True) == []

    script = "cat - /d/b; ! touch /d/c"
    result = Sandbox.run_once(script, input="no ", volumes=["py-copy:/d:ro"], memory_mib=256)
    assert (result.check().stdout, result.out_of_memory) == ("no one", False)
    copy.delete()


@pytest.mark.full
def test_sync_watch_and_forward(box, tmp_path):
    (local := tmp_path / "local").mkdir()
    for name in ("a", "b.o", "n" * 200, os.fsdecode(b"\xff")):
        (local / name).write_text("text")
    (local / "link").symlink_to("a")
    box.run("mkdir -p /w/old; touch /w/old/gone /w/old/kept.o")
    with box.files.watch("/w", recursive=True, exclude=["*.o"]) as changes:
        synced = box.files.sync(local, "/w", exclude=["*.o"], delete=True)
        first = next(iter(changes))
    assert (synced.sent, synced.removed, first.change, first.path) == (4, 1, "removed", "old/gone")
    assert box.files.sync(local, "/w", exclude=["*.o"]).sent == 0
    box.files.download("/w", tmp_path / "back", exclude=["n*", "?"])
    assert sorted(path.name for path in (tmp_path / "back").rglob("*")) == ["kept.o", "link", "old"]

    box.start("nc -ll -p 7000 -e wc -c")
    box.run("until nc 127.0.0.1 7000 </dev/null; do sleep 0.1; done")
    with box.forward(7000) as forward, socket.create_connection((forward.host, forward.port)) as to:
        to.sendall(bytes(MIB))
        to.shutdown(socket.SHUT_WR)
        assert int(to.makefile().read()) == MIB
    with pytest.raises(errors.SandboxFailedError, match="port 7001"):
        box.client.connect_to_port(box.id, 7001)


@pytest.mark.long
def test_commit_export_and_import(box, client, tmp_path):
    box.run("echo kept >/kept; touch /dropped")
    assert box.commit("py/one", leave_out=["/dropped"]).name == "py/one"
    client.images.export("py/one", tmp_path / "one.tar")
    client.images.delete("py/one")
    with tarfile.open(tmp_path / "one.tar") as archive:
        assert "index.json" in archive.getnames()
    client.images.import_("py/two", tmp_path / "one.tar", env={"A": "b"})
    assert "py/two" in [image.name for image in client.images.list()]
    result = Sandbox.run_once("cat /kept /dropped; echo $A", image="py/two", memory_mib=256)
    assert result.stdout == "kept\nb\n"
    client.images.delete("py/two")


@pytest.mark.full
def test_async(daemon):
    async def numbers():
        for number in range(3):
            yield b"%d" % number

    async def main():
        async with await AsyncSandbox.create() as box:
            # Neither ends unless the other runs meanwhile.
            await box.run("mkfifo /run/pipe")
            both = box.run("cat /run/pipe"), box.run("cat >/run/pipe", input=numbers())
            assert (await asyncio.gather(*both))[0].stdout == "012"
            async with box.stream("echo a") as command:
                assert [output.data async for output in command] == [b"a\n"]

            started = asyncio.Event()
            task = asyncio.create_task(
                box.run("echo; sleep 600", on_stdout=lambda _: started.set())
            )
            await started.wait()
            task.cancel()
            await asyncio.wait([task])
            assert (await box.command((await box.commands())[-1].id).wait()).signal == 9

    asyncio.run(main())
    assert not daemon.sandboxes()


@pytest.mark.full
def test_a_lost_answer_makes_one_sandbox_and_runs_nothing_twice(daemon):
    with Cutter(daemon, 0) as cutter, Client(cutter.url, daemon.key) as client:
        box = Sandbox.create(client=client)
    assert cutter.cuts == 1 and [found["id"] for found in daemon.sandboxes()] == [box.id]

    with Cutter(daemon, 0) as cutter, Client(cutter.url, daemon.key) as client:
        with pytest.raises(errors.ConnectionFailedError):
            client.exec(box.id, argv=["sh", "-c", "echo ran >>/log"])
        assert client.exec(box.id, argv=["cat", "/log"]).stdout == "ran\n"

    with Cutter(daemon, 100_000) as cutter, Client(cutter.url, daemon.key) as client:
        result = Sandbox(box.info, client).run("seq 50000")
    assert cutter.cuts == 1 and result.stdout == "".join(f"{n + 1}\n" for n in range(50000))


def test_a_create_whose_retries_run_out_leaves_no_sandbox(daemon):
    with (
        Cutter(daemon, 0) as cutter,
        Client(cutter.url, daemon.key, retries=0) as client,
        pytest.raises(errors.ConnectionFailedError),
    ):
        Sandbox.create(client=client)
    assert cutter.cuts == 1 and not daemon.sandboxes()


@pytest.mark.full
def test_too_many_requests_wait_their_turn(daemon):
    key = daemon.new_account(quotas={"requestsPerMinute": 30}).key
    with Client(token=key, retries=0) as impatient, Client(token=key) as patient:
        with pytest.raises(errors.RateLimitedError) as refused:
            for _ in range(1000):
                impatient.get_status()
        assert refused.value.retry_after and patient.get_status().emulated


@pytest.mark.full
@pytest.mark.parametrize("flavor", ["", "Async"])
def test_memory_does_not_grow_with_files_or_output(box, tmp_path, flavor):
    size, wait = 10 * MIB, "await " * bool(flavor)
    (tmp_path / "in").write_bytes(os.urandom(size))
    program = f"""if True:
        import asyncio, tracemalloc, sandboxer
        async def main():
            box = {wait}sandboxer.{flavor}Sandbox.get({box.id!r})
            tracemalloc.start()
            {wait}box.files.upload("in", "/big")
            {wait}box.files.download("/big", "out")
            result = {wait}box.run("head -c {size // 2} /big", max_output=1)
            print(tracemalloc.get_traced_memory()[1])
        asyncio.run(main())"""
    peak = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, timeout=900)
    assert int(peak) < 3 * MIB
    assert len({hashlib.sha256(path.read_bytes()).digest() for path in tmp_path.iterdir()}) == 1


def test_webhooks_are_verified(client):
    secret = client.create_webhook(url="https://hooks.invalid/").secret
    body = '{"type": "sandbox.ready", "timestamp": "2026-01-31T12:00:00.000Z", "data": {"a": "é"}}'

    def headers(minutes_ago=0):
        when = datetime.now(UTC) - timedelta(minutes=minutes_ago)
        signatures = "v1,b2xk " + Webhook(secret).sign("m1", when, body)
        stamp = str(int(when.timestamp()))
        return {"Webhook-Id": "m1", "Webhook-Timestamp": stamp, "Webhook-Signature": signatures}

    event = verify_webhook(secret, body.encode(), headers())
    assert (event.id, event.type, event.data) == ("m1", "sandbox.ready", {"a": "é"})
    for arguments, complaint in [
        ((secret, body, headers(6)), "stale"),
        ((secret, body, headers(-6)), "stale"),
        ((secret, body + " ", headers()), "no signature matches"),
        ((secret, body, headers() | {"Webhook-Id": "m2"}), "no signature matches"),
        ((secret, body, {}), "is missing"),
        (("whsec_", body, headers()), "not a webhook's secret"),
    ]:
        with pytest.raises(errors.WebhookError, match=complaint):
            verify_webhook(*arguments)

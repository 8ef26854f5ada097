"""sbx login, logout and remote. A command with no daemon chosen would start one, so none runs."""

import json
import os
import pty
import stat

import pytest
from harness.daemon import Daemon
from servers import make_certificate, serve


@pytest.fixture
def user(folder):
    """Somebody on another machine."""
    return Daemon(folder / "state")


def a_daemon(request):
    return 200, {}, b'{"version": "1"}'


def log_in(user, url, key, *options, status=0):
    return user.sbx("login", url, *options, input=f"{key}\r\n".encode(), status=status)


def chosen(user):
    return [
        row["name"] for row in json.loads(user.output("remote", "ls", "--json")) if row["current"]
    ]


def keys_sent_to(server):
    return {request.headers["Authorization"].removeprefix("Bearer ") for request in server.requests}


def test_several_logins_are_kept_chosen_and_forgotten(daemon, sandbox, user):
    url, path = daemon.environment["SANDBOXER_URL"], user.home / "remotes.json"
    tenant = daemon.new_account()
    assert b"valid key" in log_in(user, url, "wrong", status=1).stderr and not path.exists()
    log_in(user, url + "/", daemon.key, "--name", "work")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert json.loads(path.read_text()) == {
        "version": 1,
        "current": "work",
        "remotes": {"work": {"url": url, "key": daemon.key}},
    }
    assert user.output("ls", "-q") == sandbox

    log_in(user, url, tenant.key)
    assert chosen(user) == [url.removeprefix("http://")] and user.output("ls", "-q") == ""
    assert daemon.key not in user.output("remote", "ls") + user.output("remote", "ls", "--json")
    user.environment["SANDBOXER_REMOTE"] = "work"
    assert user.output("ls", "-q") == sandbox
    user.environment["SANDBOXER_REMOTE"] = "wrok"
    assert b"no remote" in user.sbx("ls", status=1).stderr
    del user.environment["SANDBOXER_REMOTE"]

    user.sbx("logout")
    assert chosen(user) == ["local"] and tenant.key not in path.read_text()
    user.sbx("remote", "use", "work")
    assert user.output("ls", "-q") == sandbox
    user.sbx("remote", "use", "local")
    assert chosen(user) == ["local"]
    user.sbx("logout", url)
    assert json.loads(path.read_text())["remotes"] == {}


def test_a_narrow_key_logs_in_and_a_revoked_one_says_what_to_do(daemon, user):
    holder = daemon.new_key(scopes=["exec"])
    log_in(user, daemon.environment["SANDBOXER_URL"], holder.key)
    daemon.sbx("key", "revoke", holder.key_id)
    assert b"sbx login" in user.sbx("ls", status=1).stderr


def test_a_stored_key_goes_only_to_its_own_url(user):
    with serve(a_daemon) as own, serve(a_daemon) as other:
        log_in(user, f"http://{own.host}", "stored")
        user.environment["http_proxy"] = f"http://{other.host}"
        user.sbx("info")
        user.environment["SANDBOXER_URL"] = f"http://{own.host}/"
        user.sbx("info")
        del user.environment["http_proxy"]
        own.answer = lambda request: (307, {"Location": f"http://{other.host}/v1/status"}, b"")
        user.sbx("info", status=1)

        user.environment["SANDBOXER_URL"] = f"http://{other.host}"
        assert b"SANDBOXER_TOKEN" in user.sbx("info", status=1).stderr
        assert not other.requests
        user.using("given").sbx("info")
        assert (keys_sent_to(own), keys_sent_to(other)) == ({"stored"}, {"given"})


def test_a_login_can_trust_an_issuer_of_its_own(user, folder):
    certificate = make_certificate(folder)
    with serve(a_daemon, certificate) as server:
        log_in(user, f"https://{server.host}", "key", status=1)
        log_in(user, f"https://{server.host}", "key", "--ca", certificate[0])
        assert json.loads(user.output("info", "--json")) == {"version": "1"}


def test_a_typed_key_is_not_shown(user):
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stderr": theirs, "start_new_session": True}
    with serve(a_daemon) as server, open(ours, "r+b", buffering=0) as screen:
        with user.popen("login", f"http://{server.host}", **streams) as process:
            assert screen.read(5) == b"Key: "
            screen.write(b"typed\n")
            assert process.wait(30) == 0
        assert b"typed" not in screen.read(4096) and keys_sent_to(server) == {"typed"}
    os.close(theirs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["registry.invalid"], "docker login"),
        (["http://node.invalid"], "unencrypted"),
        (["http://me:secret@127.0.0.1"], "no user, key or query"),
        (["http://127.0.0.1", "secret"], "give only the URL"),
        (["http://127.0.0.1", "--token=secret"], "the key is asked for"),
        (["http://127.0.0.1", "--name", "local"], "--name"),
        (["http://127.0.0.1"], "that is no key"),
    ],
)
def test_a_bad_login_is_refused_before_anything_is_sent(user, arguments, message):
    result = user.sbx("login", *arguments, status=None)
    assert result.returncode and message in result.stderr.decode()
    assert b"secret" not in result.stderr and not user.home.exists()


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [
        ('{"version": 1, "remotes": {}}', 0o644, "chmod 600"),
        ('{"version": 2, "remotes": {}}', 0o600, "newer"),
        ('{"version": 1, "remotes": {"a": {"key": "secret"}}}', 0o600, '"a" lacks'),
        ('{"version": 1,\n"key": secret', 0o600, "line 2"),
    ],
)
def test_a_bad_file_is_explained_and_left_alone(user, text, mode, message):
    user.home.mkdir()
    (path := user.home / "remotes.json").write_text(text)
    path.chmod(mode)
    said = user.sbx("remote", "use", "local", status=1).stderr.decode()
    assert message in said and "secret" not in said and path.read_text() == text

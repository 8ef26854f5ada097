"""What policies, bound secrets and the operator's services take, and how they refuse the rest."""

import pytest
from native import Insider

VALUE = "sk-0123456789abcdef"


def test_an_entry_is_stored_in_its_one_spelling(daemon):
    typed = [" get|Head  API.test./a/*.git ", "db.test:05432", "a.test:*", "198.51.100.0/24:80-90"]
    stored = ["GET|HEAD api.test/a/*.git", "db.test:5432", "a.test:*", "198.51.100.0/24:80-90"]
    box = daemon.create(allow=typed, deny=["[2001:DB8::/32]:443", "10.0.0.0/8"])
    daemon.restart()
    assert daemon.get(box)["allow"] == stored
    daemon.sbx("net", "set", box, "--internet")
    assert daemon.get(box)["deny"] == ["[2001:db8::/32]:443", "10.0.0.0/8"]
    assert daemon.get(*daemon.fork(box))["deny"] == daemon.get(box)["deny"]
    daemon.sbx("net", "set", box, "--deny", "")
    assert daemon.get(box)["deny"] == daemon.get(box)["allow"] == []


def test_a_bad_entry_is_refused_with_its_remedy(daemon):
    for field, entry, remedy in [
        ("allow", "https://a.test", "no scheme"),
        ("allow", "a.test b.test", "one host in each entry"),
        ("allow", "a.test:65536", "1 to 65535"),
        ("allow", "a.test:1-9", "one port"),
        ("allow", "a.test/a?b=c", "no query"),
        ("allow", "a.test/a/../b", "only dots"),
        ("allow", "a.test/**", "at most one *"),
        ("allow", "GET a.test:8443/a", "80 and 443"),
        ("allow", "GET 198.51.100.1", "only with a name"),
        ("allow", "pypi", "sbx net services"),
        ("deny", "a.test:22", "deny the whole name"),
    ]:
        message = daemon.error(400, "POST", "/v1/sandboxes", {field: [entry]})
        assert entry in message and remedy in message, message
    both = {"network": "internet", "allow": ["a.test"]}
    assert "only services" in daemon.error(400, "POST", "/v1/sandboxes", both)


def test_from_inside_it_can_neither_lift_a_denial_nor_gain_a_service(unstarted):
    unstarted.up("--service", "db=localhost:5432")
    box = Insider(unstarted, deny=["a.test"])
    looser = [{"deny": []}, {"allow": ["db"]}, {"network": "none", "deny": []}]
    looser += [{"network": "internet", "allow": ["db"]}]
    route = box.url("/network")
    assert box.statuses([("PATCH", route, each) for each in looser]) == [403] * len(looser)
    assert box.ask("PUT", box.url("/ports/80"), {})[0] == 403
    assert box.ask("PATCH", route, {"deny": ["a.test", "b.test"]})[0] == 200


@pytest.fixture
def app(daemon):
    daemon.sbx("env", "create", "app")
    return lambda: daemon.monitor(daemon.create(environment="app")).guest.memory["env"]


def test_a_new_value_stays_bound_until_it_is_handed_over_on_purpose(daemon, app):
    daemon.sbx("env", "set", "app", f"KEY={VALUE}", "--only-to", "API.test", "--header", "X-Own")
    daemon.sbx("env", "set", "app", f"KEY={VALUE}0")
    daemon.sbx("env", "import", "app", input=f"KEY={VALUE}1".encode())
    assert (
        b"must be secret"
        in daemon.sbx("env", "set", "app", "KEY=a", "--not-secret", status=1).stderr
    )
    (shown,) = daemon.call("GET", "/v1/environments/app")["variables"]
    assert (shown["onlyTo"], shown["headers"]) == (["api.test"], ["x-own"])
    assert app()["KEY"].startswith("placeholder")
    daemon.sbx("env", "set", "app", f"KEY={VALUE}", "--in-guest")
    assert app()["KEY"] == VALUE


def test_a_binding_that_cannot_hold_is_refused_without_its_value(daemon, app):
    for entry, remedy in [
        ({"onlyTo": ["https://a.test"]}, "no scheme"),
        ({"onlyTo": ["198.51.100.0/24"]}, "hosts like"),
        ({"onlyTo": ["a.test:80"]}, "only over TLS"),
        ({"onlyTo": [], "headers": ["X-Own"]}, "onlyTo"),
        ({"headers": ["Host"]}, "routes or frames"),
        ({"keepPrefix": "pk-"}, "must start with"),
        ({"keepPrefix": VALUE[:15]}, "at most half"),
        ({"value": f"{VALUE}\n"}, "line end"),
        ({"value": VALUE[:7]}, "8 to 8,192"),
    ]:
        body = {"variables": {"KEY": {"value": VALUE, "onlyTo": ["a.test"]} | entry}}
        message = daemon.error(400, "PATCH", "/v1/environments/app", body)
        assert remedy in message and VALUE[:7] not in message, message
    misuse = ("env", "file", "app", "/key", "--only-to", "a.test")
    assert b"--only-to" in daemon.sbx(*misuse, status=2).stderr


def test_third_parties_get_no_placeholder(daemon):
    variables = {"KEY": {"value": VALUE, "onlyTo": ["a.test"]}}
    body = {"name": "open", "thirdParty": True, "variables": variables}
    daemon.call("POST", "/v1/environments", body, 201)
    assert "KEY" not in daemon.monitor(daemon.create(environment="open")).guest.memory["env"]


@pytest.mark.parametrize(
    ("flag", "remedy"),
    [
        ("--service=10.0.5.7:443", "begin with a name"),
        ("--service=a.b=10.0.5.7:443", "begin with a name"),
        ("--service=pypi=10.0.5.7", "its port"),
        ("--service=pypi=10.0.5.7:443@", "give accounts"),
        ("--upstream-proxy=socks5://a.test:1080", "like http://"),
        ("--upstream-proxy=http://me:hunter22@a.test", "upstream-login"),
        ("--upstream-login=/dev/null", "USER:PASSWORD"),
        ("--upstream-ca=/etc/passwd", "no certificate"),
    ],
)
def test_a_bad_setting_is_named(unstarted, flag, remedy):
    assert not unstarted.try_up(flag)
    assert remedy in unstarted.log() and "hunter22" not in unstarted.log()

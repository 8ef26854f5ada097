"""A database of an earlier release opens whole, with the present defaults applied to it."""

import hashlib
import json
import re
import sqlite3

import pytest
from clients.monitor import BUILD
from harness.markers import files_with, new_marker

KEY, SECRET = "c" * 16, "sbx_" + "0" * 48
OPEN, NARROW, HOOK = "a" * 16, "b" * 16, "d" * 16
SOURCE = (BUILD.parent / "api/store/schema.c").read_text().partition("schema_migrations[]")[2]
MIGRATIONS = ["".join(re.findall(r'^\t"(.*)"', part, re.M)) for part in SOURCE.split(",\n\n")]

pytestmark = pytest.mark.alone


def rewrite_as_version_4(path):
    """Gives a connection to it. What is sealed is empty, and is taken from the present one."""
    with sqlite3.connect(path) as present:
        (sealed,) = present.execute("SELECT value FROM node WHERE name = 'seal_check'").fetchone()
    present.close()
    path.write_bytes(b"")
    db = sqlite3.connect(path)
    db.create_function("now_ns", 0, lambda: 1)
    db.create_function("seal", 1, lambda _: sealed)
    db.executescript("".join(MIGRATIONS[:4]))
    db.execute("PRAGMA user_version = 4")
    return db


def fill(db):
    def audit(time, action, subject, key=None, sandbox=None):
        db.execute(
            "INSERT INTO audit VALUES (NULL, 2, ?, ?, ?, NULL, ?, ?, 200)",
            (time, key, sandbox, action, subject),
        )

    db.executescript(f"""
        INSERT INTO accounts (id, name, public_id, created_ns, quotas)
        VALUES (2, 'tenant', '{"e" * 16}', 1, '{{"cpus":7,"diskMib":1048576}}');
        INSERT INTO keys VALUES (NULL, '{KEY}', 2, 'ci',
            x'{hashlib.sha256(SECRET.encode()).hexdigest()}', 65535, NULL, NULL, NULL, 1, 0);
        INSERT INTO webhooks VALUES (NULL, '{HOOK}', 2, seal(''), '["sandbox.crashed"]', seal(''),
            seal(''), 0x7fffffffffffffff, 1);""")
    audit(1, "POST /v1/webhooks", HOOK, key=KEY)
    for sandbox, network in {OPEN: "internet", NARROW: "none"}.items():
        spec = {"image": "base", "imageId": "base", "diskMib": 4096, "network": network}
        db.execute(
            """INSERT INTO sandboxes (id, account, name, spec, machine_id, ephemeral, created_ns,
            walls, state, expires_ns) VALUES (?, 2, ?, ?, 'b', 0, 1, 0, 'stopped', 0)""",
            (sandbox, network, json.dumps(spec)),
        )
        for port, maker in {80: {"key": KEY}, 81: {"sandbox": sandbox}}.items():
            audit(port, "PUT /v1/sandboxes/{}/ports/{}", sandbox, **maker)
            db.execute(
                "INSERT INTO hosted_ports VALUES (?, ?, ?, seal(''), 0, 0, ?)",
                (f"{port}-{sandbox}", sandbox, port, port),
            )
    db.commit()
    db.close()


def test_version_4_gets_ceilings_names_and_the_makers_of_its_access(daemon):
    daemon.down()
    fill(rewrite_as_version_4(daemon.home / "data/db/state.db"))
    daemon.up()
    tenant = daemon.using(SECRET)

    def ports(sandbox):
        return [p["port"] for p in tenant.call("GET", f"/v1/sandboxes/{sandbox}/ports")["ports"]]

    defaults = daemon.new_account().account["quotas"]
    quotas = tenant.call("GET", "/v1/account")["quotas"]
    assert quotas["cpus"] == 7
    for name in ("diskMib", "bandwidthMbit", "diskBytesPerSecond", "diskOpsPerSecond"):
        assert quotas[name] == defaults[name]
    assert not any(daemon.call("GET", "/v1/account")["quotas"].values())

    record = tenant.call("GET", "/v1/audit")["records"][1]
    assert (record["keyName"], record["subjectName"]) == ("ci", "internet")
    access = tenant.call("GET", "/v1/keys/ci/access")["access"]
    assert sorted(each["id"] for each in access) == ["80", "80", HOOK]
    assert (ports(OPEN), ports(NARROW)) == ([80, 81], [80])
    tenant.call("PATCH", f"/v1/sandboxes/{OPEN}/network", {"network": "none"})
    assert ports(OPEN) == [80]


def test_a_database_of_version_2_opens_with_its_secrets_sealed(daemon):
    value, token = new_marker("value"), new_marker("token")
    daemon.down()
    path = daemon.home / "data/db/state.db"
    path.write_bytes(b"")
    spec = f'{{"image":"base","imageId":"base","diskMib":4096,"env":{{"A":"{value}"}}}}'
    db = sqlite3.connect(path)
    db.executescript(f"""{MIGRATIONS[0]} {MIGRATIONS[1]} PRAGMA user_version = 2;
        INSERT INTO sandboxes (id, account, name, spec, machine_id, ephemeral, created_ns, walls,
            state, expires_ns, ssh_seed)
        VALUES ('{"a" * 16}', 1, 'old', '{spec}', 'b', 0, 1, 0, 'stopped', 0, zeroblob(32));
        INSERT INTO hosted_ports VALUES ('80-a', '{"a" * 16}', 80, '{token}', 0, 1, 1);""")
    db.close()
    daemon.up()
    key_of_zeroes = "AAAAC3NzaC1lZDI1NTE5AAAAIDtqJ7zOtqQtYqOo0CpvDXNlMhV3HeJDpjrASKGLWdop"
    assert daemon.get("old")["sshHostKey"] == f"ssh-ed25519 {key_of_zeroes}"
    assert daemon.call("GET", "/v1/sandboxes/old/ports")["ports"][0]["token"] == token
    daemon.wait_until_purged()
    assert not files_with(path.parent, [value, token])
    with sqlite3.connect(f"file:{path}?mode=ro", uri=True) as db:
        assert db.execute("SELECT secrets ->> '$.sealedEnv' FROM sandboxes").fetchone()[0]


def test_the_keys_of_an_earlier_version_are_not_limited_to_their_own(daemon):
    daemon.down()
    fill(rewrite_as_version_4(daemon.home / "data/db/state.db"))
    daemon.up()
    tenant = daemon.using(SECRET)
    assert [key["ownOnly"] for key in tenant.call("GET", "/v1/keys")["keys"]] == [False]
    assert len(tenant.sandboxes()) == 2 and not tenant.new_key(ownOnly=True).sandboxes()


def test_a_database_from_a_newer_version_is_refused_and_left_alone(daemon):
    daemon.down()
    db = sqlite3.connect(daemon.home / "data/db/state.db")
    db.execute("PRAGMA user_version = 1000")
    db.close()
    assert not daemon.try_up() and "version 1000" in daemon.log()

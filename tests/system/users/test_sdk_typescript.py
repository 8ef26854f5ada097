"""Sets the stage for each of the cases in sdk_cases.mjs."""

import json
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from clients.monitor import BUILD
from harness.middlemen import Cutter
from standardwebhooks.webhooks import Webhook

CASES = Path(__file__).with_name("sdk_cases.mjs")


def test_it_needs_no_configuration(daemon, run_node):
    run_node(CASES, "noConfiguration")


@pytest.mark.full
@pytest.mark.parametrize(
    "case",
    [
        "commands",
        "filesAndTheRest",
        "memory",
        "volumes",
        "syncWatchAndForward",
        pytest.param("images", marks=pytest.mark.long),
    ],
)
def test_case(daemon, run_node, case):
    run_node(CASES, case)


@pytest.mark.full
def test_a_lost_answer_makes_one_sandbox_and_runs_nothing_twice(daemon, run_node):
    with Cutter(daemon, 0) as create, Cutter(daemon, 0) as run, Cutter(daemon, 100_000) as output:
        run_node(CASES, "lostAnswers", daemon.key, create.url, run.url, output.url)
    assert create.cuts == run.cuts == output.cuts == 1


@pytest.mark.full
def test_too_many_requests_wait_their_turn(daemon, run_node):
    run_node(CASES, "rateLimit", daemon.new_account(quotas={"requestsPerMinute": 30}).key)


def test_webhooks_are_verified(daemon, run_node):
    secret = daemon.call("POST", "/v1/webhooks", {"url": "https://hooks.invalid/"}, 201)["secret"]
    body = '{"type": "sandbox.ready", "data": {"a": "é"}}'

    def headers(minutes_ago):
        when = datetime.now(UTC) - timedelta(minutes=minutes_ago)
        signatures = "v1,b2xk " + Webhook(secret).sign("m1", when, body)
        fields = {"Id": "m1", "Timestamp": str(int(when.timestamp())), "Signature": signatures}
        return json.dumps({f"Webhook-{name}": value for name, value in fields.items()})

    run_node(CASES, "webhook", secret, body, headers(0), headers(6))


@pytest.mark.full
def test_its_types_reach_a_user(run_node, tmp_path):
    (tmp_path / "user.mts").write_text("""
        import { Sandbox } from "sandboxer";
        await using box = await Sandbox.create({ memoryMib: 256 });
        export const text: string = (await box.run("echo hi")).stdout;
        // @ts-expect-error
        await box.client.createKey({ name: "k", scopes: ["everything"] });""")
    modules = BUILD.parent / "node_modules"
    flags = "--strict --noEmit --module nodenext --target es2022 --lib es2022 --types node".split()
    command = [modules / ".bin/tsc", *flags, "--typeRoots", modules / "@types", "user.mts"]
    subprocess.run(command, cwd=tmp_path, check=True)

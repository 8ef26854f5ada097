"""The daemon's config file, as sbxd --check reads it. No daemon starts."""

import re
import subprocess

import pytest
from clients.monitor import BUILD
from harness.daemon import Daemon

SBXD = BUILD / "bin/sbxd"
BAD_SETTING = 78


@pytest.fixture
def check(tmp_path):
    """Gives the complaint, less the file's name."""

    def run(text, *flags):
        file = tmp_path / "sandboxer.conf"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        command = [SBXD, "--check", "--home", tmp_path, *flags]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert result.returncode == (BAD_SETTING if result.stderr else 0), result
        return result.stderr.removeprefix(f"sbxd: {file}").strip()

    return run


def test_the_example_explains_every_setting_with_a_value_that_is_valid(check):
    example = subprocess.check_output([SBXD, "--example-config"], text=True)
    usage = subprocess.check_output([SBXD, "--help"], text=True)
    keys = re.findall(r"^# .*\n#([\w-]+) = ", example, re.M)
    assert keys == re.findall(r"^  --([\w-]+)", usage.partition("The config file has")[2], re.M)
    assert "block" in keys and check(example) == ""
    assert (
        check(re.sub(r"^#(?!tls|upstream-login|upstream-ca)(?=\w)", "", example, flags=re.M)) == ""
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffpool = 2\r\n\r\ndomain = a.example\r\n",
        "pool=\xa02\rdomain=a.example",
        "CPU_Baseline = X86-64-v3\n",
        "\t Template_Limit\t=  2 GiB  # plenty\n",
        "domain = \"a.example\" # quoted\noffline = 'Yes'\n",
        "block = 192.0.2.0/24, 2001:db8::/32\nblock = 198.51.100.7\nblock =\n",
        "security-contact = https://a.example/?to=us#security\n",
        "# caf\xe9\n".encode("latin-1"),
    ],
)
def test_files_as_people_and_editors_write_them(check, text):
    assert check(text) == ""


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("pol = 2", 'unknown key "pol"'),
        ("[daemon]", "expected KEY = VALUE"),
        ("pool = many", "pool = many: give a number from 0"),
        ("pool =", "pool has no value"),
        ("pool = 1\npool = 2", "pool is set again on line 4"),
        ("overcommit = 1,5", "overcommit = 1,5: give a number"),
        ("offline = perhaps", "offline = perhaps: give yes or no"),
        ("block = 192.0.2.0/24, 10.0.0.0/33\nblock = 192.0.2.1", "block = 192.0.2.0/24, 10"),
        ("cpu-baseline = avx2", "cpu-baseline = avx2: give x86-64-v2, "),
        ("listen = localhost", "listen = localhost: "),
        ("waive = all", 'waive = all: there is no protection "all"'),
        ('domain = "a.example', "domain: the value must end with the quotation mark"),
        ("tls-cert = missing.pem", "tls-cert = missing.pem: read /"),
        ("tls-key = sandboxer.conf", "tls-cert and tls-key go together"),
    ],
)
def test_a_mistake_is_named_with_its_line(check, line, complaint):
    text = f"\ufeff# settings\n\n{line}\n".replace("\n", "\r\n")
    assert check(text).startswith(f":3: {complaint}")


def test_a_file_that_cannot_be_used_is_never_passed_over(check, tmp_path):
    assert "save it as UTF-8" in check("pool = 2\n".encode("utf-16"))
    assert "No such file" in check("", "--config", tmp_path / "missing")
    assert check("", "--pool", "many").startswith("sbxd: --pool many: ")


def test_sbx_up_stops_at_a_mistake(check, tmp_path):
    check("\npol = 2\n")
    said = Daemon(tmp_path).sbx("up", "--offline", status=1).stderr
    assert b'sandboxer.conf:2: unknown key "pol"' in said and b"starting" not in said


def test_a_share_is_a_percentage_up_to_half(check):
    assert [check(f"template-cache = {each}") for each in ("0", "20%", "50 %")] == [""] * 3
    for wrong in ("51", "0.2", "2 0", "%"):
        assert "from 0 to 50" in check(f"template-cache = {wrong}")

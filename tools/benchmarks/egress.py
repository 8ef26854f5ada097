"""sbx-egress from a guest: beside the direct way, and beside nginx ending and reopening TLS."""

import contextlib
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from . import programs, sbxd
from .proxy import nginx_settings
from .results import Row, rows_of, take_turns, timed

NAMESPACE, HOST, ROUTER = "egress", "198.51.100.1", "198.51.100.2"
SERVER, PEER, NAME = "198.51.100.10", "198.51.100.11", "api.test"
VALUE = "sk-" + "0123456789abcdef" * 3
LARGE_BYTES, SECONDS = 16 << 20, 5
NEEDS = ("nginx", "wrk", "dnsmasq")
# By measure: the path, the connections, and its unit.
LOADS = {"a download": ("/large", 1, "MB/s"), "small requests": ("/small", 16, "/s")}

# It runs wrk with these arguments, and gives the report.
Client = Callable[[str], str]


def ip(script: str, *options: str) -> None:
    subprocess.run(["ip", *options, "-batch", "-"], input=script, text=True, check=True)


def write_settings(folder: Path) -> None:
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={NAME}"
    more = f"-addext subjectAltName=DNS:{NAME} -keyout key.pem -out cert.pem"
    command = ["openssl", *request.split(), *more.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "cert.pem").chmod(0o644)
    (folder / "large").write_bytes(subprocess.check_output(["openssl", "rand", str(LARGE_BYTES)]))
    tls = f"""ssl_certificate {folder}/cert.pem; ssl_certificate_key {folder}/key.pem;
        ssl_protocols TLSv1.3; ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;"""
    server = f"""server {{ listen {SERVER}:443 ssl; {tls} root {folder}; output_buffers 2 128k;
        location /small {{ return 200 hello; }} }}"""
    peer = f"""upstream site {{ server {SERVER}:443; keepalive 32; keepalive_requests 1000000; }}
        server {{ listen {PEER}:443 ssl; {tls} location / {{ proxy_pass https://site;
            proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_name {NAME};
            proxy_ssl_trusted_certificate {folder}/cert.pem; proxy_http_version 1.1;
            proxy_buffering off; proxy_buffer_size 64k; proxy_buffers 4 64k;
            proxy_set_header Connection "";
            proxy_set_header Authorization "Bearer {VALUE}"; }} }}"""
    for name, http in (("server", server), ("peer", peer)):
        (folder / name).mkdir()
        text = "daemon off; " + nginx_settings(str(folder / name), http)
        (folder / name / "nginx.conf").write_text(text)
    (folder / "resolv.conf").write_text(f"nameserver {SERVER}\n")
    (folder / "resolv.conf").chmod(0o644)


@contextlib.contextmanager
def servers(folder: Path) -> Iterator[None]:
    """In a namespace beyond the host's own link. They are the host's resolver too."""
    folder.mkdir()
    write_settings(folder)
    ip(f"""netns add {NAMESPACE}
        link add {NAMESPACE} up type veth peer name uplink netns {NAMESPACE}
        address add {HOST}/30 dev {NAMESPACE}
        route add {SERVER}/31 via {ROUTER}""")
    addresses = "".join(f"address add {a} dev uplink\n" for a in (f"{ROUTER}/30", SERVER, PEER))
    up = "link set lo up\nlink set uplink up"
    ip(f"{up}\n{addresses}route add 10.207.0.0/16 via {HOST}", "-n", NAMESPACE)
    resolver = ["dnsmasq", "--no-daemon", "--no-resolv", "--local=/test/"]
    commands = [[*resolver, f"--host-record={NAME},{SERVER}"]]
    commands += [
        ["nginx", "-e", "stderr", "-c", f"{folder}/{n}/nginx.conf"] for n in ("server", "peer")
    ]
    with contextlib.ExitStack() as stack:
        stack.callback(ip, f"link delete {NAMESPACE}\nnetns delete {NAMESPACE}")
        subprocess.run(["mount", "--bind", folder / "resolv.conf", "/etc/resolv.conf"], check=True)
        stack.callback(subprocess.run, ["umount", "/etc/resolv.conf"], check=True)
        for command in commands:
            stack.enter_context(programs.running("nsenter", f"-n/run/netns/{NAMESPACE}", *command))
        yield


def rate(client: Client, host: str, path: str, connections: int) -> float:
    options = f'-t1 -c{connections} -d{SECONDS} --timeout 60 -H "Authorization: Bearer $KEY"'
    report = client(f"{options} https://{host}:443{path}")
    found = re.search(r"Requests/sec: +(\S+)\s+Transfer/sec: +([\d.]+)(\w+)", report)
    if not found or "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"wrk gave {report}")
    megabytes = float(found[2]) * 1024 ** "BKMG".index(found[3][0]) / 1e6
    return megabytes if path == "/large" else float(found[1])


def compare(clients: Mapping[str, Client], where: str, rounds: int) -> list[Row]:
    """clients has one that is "direct", one that is "passed" through, and one with a "secret"."""
    pairs = {
        "passed through": {"sbx-egress": ("passed", NAME), "direct": ("direct", NAME)},
        "with a secret": {"sbx-egress": ("secret", NAME), "nginx": ("direct", PEER)},
    }
    rows = []
    for way, pair in pairs.items():
        for load, (path, connections, unit) in LOADS.items():
            subjects = {
                name: partial(rate, clients[kind], host, path, connections)
                for name, (kind, host) in pair.items()
            }
            title = f"egress, {where}: {load}, {way}"
            rows += rows_of(title, where, unit, take_turns(subjects, rounds, pause=0.5))
    return rows


def measure(home: Path, folder: Path, where: str, rounds: int) -> list[Row]:
    if not programs.are_on_path("sbx-egress", *NEEDS):
        return []
    kinds: dict[str, dict[str, object]] = {
        "secret": {"allow": [NAME], "environment": "egress"},
        "passed": {"allow": [NAME]},
        "direct": {},
    }
    with servers(folder), sbxd.running(home, f"--upstream-ca={folder}/cert.pem") as daemon:
        variables = {"KEY": {"value": VALUE, "onlyTo": [NAME]}}
        daemon.call("POST", "/environments", {"name": "egress", "variables": variables})
        boxes = {kind: daemon.create(bandwidthMbit=0, **more) for kind, more in kinds.items()}
        for box in boxes.values():
            wrk = programs.copy_into(daemon, box, "wrk")

        def run(box: str, arguments: str) -> str:
            return daemon.sh(box, f"{wrk} {arguments}")

        def start(kind: str) -> float:
            body = {"argv": ["true"], "sandbox": kinds[kind]}
            return timed(lambda: daemon.call("POST", "/run", body))

        rows = compare({kind: partial(run, box) for kind, box in boxes.items()}, where, rounds)
        for box in boxes.values():
            daemon.call("DELETE", box)
        starts = take_turns({kind: partial(start, kind) for kind in kinds}, 4 * rounds, pause=1)
        daemon.call("DELETE", "/environments/egress")
    return rows + rows_of("egress: a first result", where, "ms", starts)

"""Nodes on addresses of loopback, and what can befall them."""

import contextlib
import signal
import subprocess

from harness.cluster import Cluster, states_of
from harness.common import eventually

SSH_PORTS = "2200-2299"
COPIED = "account, spec, machine_id, ephemeral, created_ns, walls, expires_ns, ssh_seed"


def nft(script):
    subprocess.run(["nft", "-f", "-"], input=script.encode(), check=True)


class NativeCluster(Cluster):
    def __init__(self, database, bucket, new_daemon):
        super().__init__(database)
        self.bucket, self.new_daemon = bucket, new_daemon

    def prepare(self, name, daemon=None):
        node, address = daemon or self.new_daemon(), f"127.0.1.{len(self.nodes) + 1}"
        node.join(self.database, self.bucket, name, address)
        node.flags = ["--ssh", f"{address}:{SSH_PORTS}", "--allow-internal", "127.0.0.9"]
        node.flags += ["--overcommit", "1"]
        return node

    def add(self, name, *flags, daemon=None):
        self.nodes[name] = node = self.prepare(name, daemon)
        node.flags += flags
        node.up()
        return node

    def fill_up_to(self, count):
        """With copies of a sandbox's row on all nodes. Half of them are stopped and uploaded."""
        self.database.execute(f"""
            WITH copies AS (
              INSERT INTO sandboxes (id, node, state, {COPIED})
              SELECT substr(md5(random()::text), 1, 16), nodes[1 + n / 2 % cardinality(nodes)],
                iif(n % 2 = 0, 'running', 'stopped'), {COPIED}
              FROM generate_series(1 + (SELECT count(*) FROM sandboxes)::int, {count}) n,
                (SELECT array_agg(id) AS nodes FROM nodes) a, (SELECT * FROM sandboxes LIMIT 1) s
              RETURNING id, account, node, state),
            sent AS (
              INSERT INTO manifests (archive, account, version, files, chunks, sending_until_ns)
              SELECT id, account, 1, '[]', '{{}}', 0 FROM copies WHERE state = 'stopped'
              RETURNING archive, serial)
            INSERT INTO archives (id, parent, account, node, uploaded_version, manifest)
            SELECT id, 'pool/sandboxes', account, node, 1, serial
            FROM copies JOIN sent ON archive = id;
            VACUUM ANALYZE sandboxes, archives, manifests""")

    def kill(self, node):
        """As a power cut."""
        node.supervisor.stop(signal.SIGKILL)
        node.host.lose_power()

    def age(self, node):
        """For one that is silent: spares the wait until the others take it for lost."""
        self.database.execute(f"UPDATE nodes SET is_lost = 1 WHERE name = '{node.name}'")
        for other in self:
            if other is not node and other.supervisor.is_running:
                eventually(lambda o=other: states_of(o).get(node.name) == "lost", "it is lost")

    def lose(self, node):
        self.kill(node)
        self.age(node)

    @contextlib.contextmanager
    def frozen(self, node):
        node.supervisor.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            node.supervisor.process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def cut_off(self, node):
        """Silently, from the database and from others' calls. Its clients still reach it."""
        drops = f"ip daddr {node.address} drop; ip saddr {node.address} drop"
        nft(
            f"table ip {node.name} {{ chain c {{ type filter hook input priority 0; {drops}; }}; }}"
        )
        try:
            yield
        finally:
            nft(f"delete table ip {node.name}")

"""The daemon of these tests: harness.daemon's, but on a fake host."""

import contextlib
import http.client
import itertools
import json
import signal
import sqlite3

from fake_host.host import Host
from fake_host.supervisor import Supervisor
from harness.daemon import Daemon
from harness.sandbox import Sandbox

# The network is this process's own. Browsers refuse some lower ports, the last being 10080.
PORTS = itertools.count(10100)


class NativeDaemon(Daemon):
    def __init__(self, home, program):
        super().__init__(home)
        self.host = Host(home / "data")
        self.is_offline, self.database, self.cluster_flags = True, None, []
        self.steps = self.host.steps
        ports = next(PORTS), next(PORTS)
        self.supervisor = Supervisor(self.host, program, home, ports)
        # With a URL, sbx never starts a daemon itself.
        self.environment |= {
            "SANDBOXER_URL": f"http://127.0.0.1:{ports[0]}",
            "FAKE_KIT_ID": "1" * 16,
        }

    def join(self, database, bucket, name="only", address="127.0.0.1"):
        """At its next start. Its address is also the one at which it reaches the database."""
        self.database, self.name, self.address = database, name, address
        self.cluster_flags = ["--database", database.url(address), "--bucket", bucket.address]
        self.cluster_flags += ["--node-name", name, "--node-listen", f"{address}:{next(PORTS)}"]

    def sql(self, text):
        """Gives the rows of a SELECT."""
        if self.database:
            return (self.database.rows if text.startswith("SELECT") else self.database.execute)(
                text
            )
        with contextlib.closing(sqlite3.connect(self.host.data / "db/state.db")) as db, db:
            return db.execute(text).fetchall()

    def try_up(self, *flags):
        """Whether it has started."""
        offline = ["--offline"] * self.is_offline
        self.supervisor.start(
            [*offline, *self.cluster_flags, *self.flags, *flags], self.environment
        )
        try:
            self.call("GET", "/v1/health", key="")
        except ConnectionError:
            self.supervisor.thread.join()
            return False
        self.environment["SANDBOXER_TOKEN"] = self.key
        return True

    def up(self, *flags):
        assert self.try_up(*flags), self.log()

    def down(self, how=signal.SIGTERM):
        self.call("GET", "/v1/health", key="")  # one that is starting has no handlers yet
        assert self.supervisor.stop(how) == 0

    def restart(self, *flags):
        self.down()
        self.up(*flags)

    def crash(self):
        self.supervisor.crash()

    def log(self):
        return (self.home / "daemon.log").read_text()

    def monitor(self, sandbox):
        return self.host.monitors[sandbox]

    def close(self):
        """Gives all that has gone wrong in it."""
        try:
            if self.supervisor.is_running:
                self.down()
        except (AssertionError, OSError) as error:
            self.host.faults.append(f"the daemon did not end well: {error!r}")
            self.supervisor.stop(signal.SIGKILL)
        self.host.close()
        self.host.faults += self.database.server.take_mistakes() if self.database else []
        return self.supervisor.take_sanitizer_reports() + self.host.faults


class Insider(Sandbox):
    """The API as a sandbox reaches it."""

    def ask(self, method, path, body=None):
        """Gives the status and the answer."""
        monitor = self.daemon.monitor(self.id)
        headers = {"Authorization": f"Bearer {monitor.guest.memory['env']['SANDBOXER_TOKEN']}"}
        with contextlib.closing(http.client.HTTPConnection("sandboxer")) as connection:
            connection.sock = monitor.dial_api()
            connection.request(method, path, body and json.dumps(body), headers)
            answer = connection.getresponse()
            return answer.status, json.loads(answer.read() or "null")

    def statuses(self, requests):
        return [self.ask(*each)[0] for each in requests]


def leave_marks(daemon, sandbox):
    daemon.sh(sandbox, "echo disk >/mark; sync; echo memory >/run/mark")


def assert_marks(daemon, sandbox):
    assert daemon.sh(sandbox, "cat /mark /run/mark") == "disk\nmemory"

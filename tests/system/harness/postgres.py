"""Debian's PostgreSQL in a folder of the test's, with a schema for each cluster."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

from harness.common import eventually

# It refuses to run as root.
AS_USER = ["setpriv", "--pdeathsig=KILL", "unshare", "--user", "--map-user=1", "--map-group=1"]
MISTAKE = re.compile(r"^(?!0800|23505|55|57)\w+ ERROR: .*\n(?:\w+ [DHCS][A-Z]+: .*\n)*", re.M)
PASSWORD = "password-of-the-database"


def program(name):
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


class Postgres:
    def __init__(self, folder, port=5433, enter=(), settings=("fsync=off",)):
        """It listens on every address, in a network namespace that enter may lead into."""
        self.folder, self.port, self.enter = folder, port, enter
        self.settings, self.process = settings, None
        folder.mkdir()
        (folder / "password").write_text(PASSWORD)
        options = ["-U", "sandboxer", "-E", "UTF8", "--locale=C", "--no-sync", "-A", "password"]
        options += ["--pwfile", folder / "password", folder / "data"]
        subprocess.run([*AS_USER, program("initdb"), *options], check=True, capture_output=True)
        (folder / "data/pg_hba.conf").write_text("local all all trust\nhost all all all password\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        command = [*self.enter, *AS_USER, program("postgres"), "-D", self.folder / "data"]
        command += ["-h", "0.0.0.0", "-p", str(self.port), "-k", self.folder]
        command += ["--dynamic_shared_memory_type=mmap", "--log_line_prefix=%e "]
        command += [f"--{setting}" for setting in self.settings]
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(command, stderr=log)
        eventually(lambda: self.run("SELECT").returncode == 0, "PostgreSQL serves")

    def stop(self, how=signal.SIGQUIT):
        """As a crash, or with SIGINT as a restart does."""
        self.process.send_signal(how)
        self.process.wait()

    def take_mistakes(self):
        """The statements since the last call that it has found wrong, and not just unlucky."""
        with open(self.folder / "log", "r+") as log:
            found = MISTAKE.findall(log.read())
            log.truncate(0)
        return found

    def run(self, sql, schema="public"):
        command = [program("psql"), "-XqAt", "-h", self.folder, "-p", str(self.port)]
        command += ["-U", "sandboxer", "-v", "ON_ERROR_STOP=1", "postgres"]
        environment = {"PGOPTIONS": f"-csearch_path={schema}"}
        return subprocess.run(command, input=sql, env=environment, capture_output=True, text=True)


class Database:
    def __init__(self, server):
        self.server, self.schema = server, f"cluster_{os.urandom(4).hex()}"
        self.execute(f"CREATE SCHEMA {self.schema}")

    def url(self, address):
        place = f"{address}:{self.server.port}/postgres"
        return f"postgresql://sandboxer:{PASSWORD}@{place}?options=-csearch_path%3D{self.schema}"

    def execute(self, sql):
        result = self.server.run(sql, self.schema)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def rows(self, query):
        found = self.execute(f"SELECT row_to_json(r) FROM ({query}) r")
        return [tuple(json.loads(line).values()) for line in found.splitlines()]

    def dump(self):
        tables = self.rows(f"SELECT tablename FROM pg_tables WHERE schemaname = '{self.schema}'")
        return self.execute("".join(f"TABLE {name};" for (name,) in tables))

    def drop(self):
        self.server.run(f"DROP SCHEMA {self.schema} CASCADE")

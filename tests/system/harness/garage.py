"""Garage, a real S3 server, with one bucket."""

import os
import subprocess

from harness.common import eventually
from harness.programs import from_conda

PORT, KEY, SECRET = 3900, "GK" + "1" * 24, "2" * 64


class Garage:
    def __init__(self, folder, enter=()):
        """It listens on every address, in a network namespace that enter may lead into."""
        self.folder, self.process = folder, None
        self.command = [*enter, from_conda("garage"), "-c", folder / "settings"]
        folder.mkdir()
        (folder / "settings").write_text(f"""
            metadata_dir = "{folder}/meta"
            data_dir = "{folder}/data"
            db_engine = "sqlite"
            replication_factor = 1
            compression_level = "none"
            rpc_bind_addr = "127.0.0.1:3901"
            rpc_public_addr = "127.0.0.1:3901"
            rpc_secret = "{os.urandom(32).hex()}"
            [s3_api]
            s3_region = "garage"
            api_bind_addr = "0.0.0.0:{PORT}"
        """)

    def __enter__(self):
        self.start()
        node = self.ask("node id -q").partition("@")[0]
        self.ask(f"layout assign -z only -c 100G {node}")
        self.ask("layout apply --version 1")
        self.ask("bucket create sandboxer")
        self.ask(f"key import --yes {KEY} {SECRET}")
        self.ask(f"bucket allow --read --write sandboxer --key {KEY}")
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen([*self.command, "server"], stderr=log)
        status = [*self.command, "status"]
        eventually(lambda: not subprocess.run(status, capture_output=True).returncode, "it serves")

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def ask(self, words):
        result = subprocess.run([*self.command, *words.split()], capture_output=True, text=True)
        assert result.returncode == 0, result
        return result.stdout

    def url(self, address, secret=SECRET):
        return f"http://{KEY}:{secret}@{address}:{PORT}/sandboxer?region=garage"

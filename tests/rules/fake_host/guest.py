"""A guest's files, which are in its memory until a sync, and what is saved of it."""

import json
import os
import struct

HEADER, MAGIC = struct.Struct("=8sI"), b"FAKEDATA"
IN_MEMORY = ("/run/", "/dev/")


def write_record(fd, value):
    text = json.dumps(value).encode()
    os.pwrite(fd, HEADER.pack(MAGIC, len(text)) + text, 0)


def read_record(fd):
    """An empty one if the file has none."""
    magic, length = HEADER.unpack(os.pread(fd, HEADER.size, 0).ljust(HEADER.size))
    return json.loads(os.pread(fd, length, HEADER.size)) if magic == MAGIC else {}


class Guest:
    def __init__(self, disk, cpus):
        self.disk, self.mapped = disk, []
        on_disk = read_record(disk)
        self.memory = {
            "files": on_disk.get("files", {}),
            "disk_stamp": on_disk.get("stamp"),
            "cpus": cpus,
            "env": {},
            "secret_files": [],
            "hostname": None,  # until a START
            "is_frozen": False,
            "commands": {},
        }

    @property
    def files(self):
        return self.memory["files"]

    def sync(self):
        secrets = self.memory["secret_files"]
        lasting = {
            path: text
            for path, text in self.files.items()
            if not path.startswith(IN_MEMORY) and path not in secrets
        }
        if lasting != read_record(self.disk).get("files", {}):
            self.memory["disk_stamp"] = os.urandom(8).hex()
            write_record(self.disk, {"files": lasting, "stamp": self.memory["disk_stamp"]})

    def fits_its_disk(self):
        return read_record(self.disk).get("stamp") == self.memory["disk_stamp"]

    def save(self, state, memory, is_layer, limits):
        """A layer holds everything too, but it loads only on top of the files that were mapped."""
        stamp = os.urandom(8).hex()
        write_record(memory, {"stamp": stamp, "memory": self.memory})
        write_record(state, {"stamps": [*self.mapped * is_layer, stamp], "limits": limits})

    def restore(self, fds):
        """Gives the limits that its monitor had."""
        state = read_record(fds["snapshot"])
        files = [read_record(fds[name]) for name in sorted(fds) if name.startswith("memory")]
        if sorted(each["stamp"] for each in files) != sorted(state["stamps"]):
            raise ValueError("the memory's files are not those of this state")
        self.mapped = state["stamps"]
        self.memory = next(each["memory"] for each in files if each["stamp"] == self.mapped[-1])
        return state["limits"]

"""Reads a tree, from an ext4 file through debugfs or from a folder, into one comparable form."""

import os
import re
import stat
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

ROOT_INODE = 2


@dataclass
class Node:
    mode: int
    owner: tuple
    links: int
    mtime_ns: int
    content: object = None  # bytes, a link's target, or a device's numbers
    xattrs: dict = field(default_factory=dict)
    inode: int = field(default=0, compare=False)


def debugfs(disk, commands):
    """The output of each command."""
    script = "".join(f"{command}\n" for command in commands).encode()
    run = subprocess.run(
        ["debugfs", "-f", "-", disk], input=script, capture_output=True, check=True
    )
    parts = re.split(r"^debugfs: .*\n", os.fsdecode(run.stdout), flags=re.MULTILINE)[1:]
    assert len(parts) == len(commands), run.stderr
    return parts


def list_disk(disk):
    """{path: (inode, mode)}"""
    found = {"": (ROOT_INODE, None)}
    level = [""]
    while level:
        listings = debugfs(disk, [f"ls -p <{found[path][0]}>" for path in level])
        parents, level = level, []
        for parent, listing in zip(parents, listings, strict=True):
            for inode, mode, name in re.findall(
                r"/(\d+)/(\d+)/-?\d+/-?\d+/([^/]*)/\d*/\n", listing
            ):
                if name in ("", ".", ".."):
                    continue
                path = f"{parent}/{name}".lstrip("/")
                found[path] = int(inode), int(mode, 8)
                if stat.S_ISDIR(int(mode, 8)):
                    level.append(path)
    return found


def parse_stat(text, inode, kind):
    def numbers(pattern, base=10):
        return tuple(int(group, base) for group in re.search(pattern, text).groups())

    low, extra = numbers(r"mtime: 0x(\w+):(\w+)", 16)
    seconds = low - (low >> 31 << 32) + ((extra & 3) << 32)
    node = Node(
        mode=kind | numbers(r"Mode: +(\d+)", 8)[0],
        owner=tuple(number % 2**32 for number in numbers(r"User: +(-?\d+) +Group: +(-?\d+)")),
        links=numbers(r"Links: (\d+)")[0],
        mtime_ns=seconds * 10**9 + (extra >> 2),
        xattrs=dict.fromkeys(re.findall(r"^  (\w+\.\S+) \(\d+\)", text, re.MULTILINE)),
        inode=inode,
    )
    if kind in (stat.S_IFCHR, stat.S_IFBLK):
        node.content = numbers(r"number: (\d+):(\d+)")
    elif short_target := re.search(r'Fast link dest: "(.*)"', text):
        node.content = short_target[1]
    return node


def read_disk(disk):
    """{path: Node}, with "" for the root, and without lost+found."""
    found = list_disk(disk)
    del found["lost+found"]
    stats = debugfs(disk, [f"stat <{inode}>" for inode, _ in found.values()])
    tree = {
        path: parse_stat(text, inode, stat.S_IFMT(mode or stat.S_IFDIR))
        for (path, (inode, mode)), text in zip(found.items(), stats, strict=True)
    }
    with tempfile.TemporaryDirectory() as out:
        dumped = [
            node
            for node in tree.values()
            if stat.S_IFMT(node.mode) in (stat.S_IFREG, stat.S_IFLNK) and node.content is None
        ]
        xattrs = [(node, name) for node in tree.values() for name in node.xattrs]
        commands = [f"dump <{node.inode}> {out}/{node.inode}" for node in dumped]
        commands += [f"ea_get -f {out}/{n.inode}{name} <{n.inode}> {name}" for n, name in xattrs]
        debugfs(disk, commands)
        for node in dumped:
            data = Path(out, str(node.inode)).read_bytes()
            node.content = os.fsdecode(data) if stat.S_ISLNK(node.mode) else data
        for node, name in xattrs:
            node.xattrs[name] = Path(out, f"{node.inode}{name}").read_bytes()
    return tree


def read_folder(root):
    tree = {}
    for path in [root, *root.rglob("*")]:
        st = path.lstat()
        node = Node(st.st_mode, (st.st_uid, st.st_gid), st.st_nlink, st.st_mtime_ns)
        if stat.S_ISREG(st.st_mode):
            node.content = path.read_bytes()
        elif stat.S_ISLNK(st.st_mode):
            node.content = os.readlink(path)
        elif stat.S_ISCHR(st.st_mode) or stat.S_ISBLK(st.st_mode):
            node.content = os.major(st.st_rdev), os.minor(st.st_rdev)
        for name in set(os.listxattr(path, follow_symlinks=False)) - {"security.selinux"}:
            node.xattrs[name] = os.getxattr(path, name, follow_symlinks=False)
        tree["" if path == root else str(path.relative_to(root))] = node
    return tree


def contents(tree):
    """{path: content} of all but the root. A folder's is None."""
    return {path: node.content for path, node in tree.items() if path}

"""What the ext4 file keeps, and its shape."""

import os
import random
import re
import stat
import struct
import subprocess
import tarfile

import pytest
from archives import Image, device, entry, extract, file, folder, hard_link, symlink, tar
from image_tool import ROOT, check_filesystem, slow
from trees import debugfs, list_disk, read_folder

MIB = 1 << 20
CAP_NET_RAW = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
NO_ID = 2**32 - 1
ACL_RULES = [(1, 6, NO_ID), (2, 4, 1000), (4, 4, NO_ID), (16, 4, NO_ID), (32, 4, NO_ID)]
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *rule) for rule in ACL_RULES)


def test_owners_modes_and_times(layered):
    tree = layered(
        [
            file("suid", mode=0o6755, uid=4_000_000_000, gid=70_000, uname="root"),
            folder("sticky", 0o1777, mtime=5_000_000_000),
            file("precise", pax_headers={"mtime": "1234.123456789"}),
            file("early", mtime=-86400),
        ]
    ).tree
    assert (tree["suid"].mode, tree["suid"].owner) == (0o106755, (4_000_000_000, 70_000))
    assert (tree["sticky"].mode, tree["sticky"].mtime_ns) == (0o41777, 5 * 10**18)
    assert tree["precise"].mtime_ns == 1234_123456789
    assert tree["early"].mtime_ns == -86400 * 10**9


def test_extended_attributes(layered):
    kept = {"security.capability": CAP_NET_RAW, "user.big": bytes(range(256)) * 12}
    kept |= {"trusted.a": b"1", "user.empty": b""}
    tree = layered(
        [
            file("ping", b"elf", xattrs={**kept, "com.apple.quarantine": b"1"}),
            symlink("short", "ping", xattrs={"trusted.big": b"x" * 500}),
            file("shared", xattrs={"system.posix_acl_access": ACL}),
        ]
    ).tree
    assert (tree["ping"].xattrs, tree["ping"].content) == (kept, b"elf")
    assert (tree["short"].xattrs, tree["short"].content) == ({"trusted.big": b"x" * 500}, "ping")
    assert struct.pack("<HHI", 2, 4, 1000) in tree["shared"].xattrs["system.posix_acl_access"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"xattrs": {"user.a": b"x" * 5000}}, "too large for ext4"),
        ({"xattrs": {"user.a": b"x" * 3000, "user.b": b"x" * 3000}}, "too large for ext4"),
        ({"xattrs": {"system.posix_acl_access": b"nonsense"}}, "malformed ACL"),
        ({"xattrs": {"system.posix_acl_access": b""}}, "malformed ACL"),
        ({"uid": 2**32}, "out of range"),
    ],
)
def test_what_ext4_cannot_hold_is_refused(layered, fields, cause):
    assert cause in layered([file("f", **fields)]).error


@pytest.mark.parametrize("dialect", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_long_and_odd_names_come_out_whole(layered, dialect):
    long = "/".join(["d" * 255] * 3)
    names = [long, "caf\u00e9", "cafe\u0301", "bad\udcff", "a b\\c", "\U0001f600"]
    targets = ["t" * 59, "t" * 60, "t/" * 2047 + "t", "e\u0301"]
    entries = [file(name, b"x") for name in names] + [hard_link("hard", long)]
    entries += [symlink(f"link{number}", target) for number, target in enumerate(targets)]
    found = layered(tar(entries, dialect)).contents
    assert all(found[name] == b"x" for name in [*names, "hard"])
    assert [found[f"link{number}"] for number in range(len(targets))] == targets


def test_devices_and_pipes(layered):
    entries = [device("null", tarfile.CHRTYPE, 1, 3), device("disk", tarfile.BLKTYPE, 259, 70000)]
    tree = layered([*entries, entry("pipe", tarfile.FIFOTYPE)]).tree
    assert stat.S_ISCHR(tree["null"].mode) and tree["null"].content == (1, 3)
    assert stat.S_ISBLK(tree["disk"].mode) and tree["disk"].content == (259, 70000)
    assert stat.S_ISFIFO(tree["pipe"].mode)


def test_file_sizes_around_block_and_batch_edges(layered):
    sizes = (1, 511, 4095, 4096, 4097, MIB, MIB + 1)
    files = {f"f{size}": random.Random(size).randbytes(size) for size in sizes}
    assert layered([file(name, data) for name, data in files.items()]).contents == files


@pytest.mark.parametrize("dialect", ["gnu", "posix"])
def test_sparse_files_keep_their_holes(tool, tmp_path, dialect):
    with open(tmp_path / "pieces", "wb") as out:
        for number in range(800):
            out.seek(number * 12288 + 5000)
            out.write(b"%d" % number)
        out.truncate(11 * MIB)
    with open(tmp_path / "hole", "wb") as out:
        out.truncate(MIB)
    archive = ["tar", "-cS", f"--format={dialect}", "-C", tmp_path, "pieces", "hole"]
    outcome = tool.unpack(subprocess.check_output(archive))
    assert outcome.contents == {"pieces": (tmp_path / "pieces").read_bytes(), "hole": bytes(MIB)}
    assert outcome.output.stat().st_blocks * 512 < 8 * MIB


def test_large_folders_get_hash_trees(tool):
    sizes = {"one-level": 300, "two-levels": 8200}
    paths = {f"{top}/{n:0250}" for top, count in sizes.items() for n in range(count)}
    outcome = tool.unpack(tar(file(path) for path in paths))
    assert set(list_disk(outcome.output)) == {"", "lost+found", *sizes, *paths}
    dumps = debugfs(outcome.output, [f"htree {top}" for top in sizes])
    assert [re.search(r"Indirect levels: (\d)", dump)[1] for dump in dumps] == ["0", "1"]


@pytest.mark.parametrize("theirs", [file("lost+found"), file("lost+found/kept")])
def test_an_image_with_its_own_lost_and_found(layered, theirs):
    found = list_disk(layered([theirs]).output)
    assert stat.S_ISDIR(found["lost+found"][1]) and theirs[0].name in found


def test_disk_is_small_sparse_and_ready_to_grow(layered):
    outcome = layered([file("f", b"x")])
    header = subprocess.check_output(["dumpe2fs", "-h", outcome.output], text=True)
    fields = dict(re.findall(r"^(.*?): +(.*)$", header, re.MULTILINE))
    needed = {"has_journal", "extent", "ext_attr", "resize_inode", "64bit"}
    assert needed <= set(fields["Filesystem features"].split())
    assert (fields["Block size"], fields["Inodes per group"]) == ("4096", "8192")
    groups_per_block = 4096 // int(fields["Group descriptor size"])
    assert int(fields["Reserved GDT blocks"]) * groups_per_block * 128 * MIB >= 1 << 40
    assert outcome.result["diskBytes"] == 128 * MIB
    assert outcome.output.stat().st_blocks * 512 < 2 * MIB


def comparable(tree):
    for node in tree.values():
        if stat.S_ISDIR(node.mode):
            node.links = node.mtime_ns = 0
        if os.geteuid():
            node.owner, node.xattrs = None, None
    return tree


def unpack_with_umoci(archive, place):
    layout = extract(archive, place)
    rootless = ["--rootless"] if os.geteuid() else []
    umoci = ["umoci", "raw", "unpack", *rootless, "--image", f"{layout}:tag0", "root"]
    subprocess.run(umoci, cwd=place, check=True)
    return read_folder(place / "root")


def random_layer(chance, paths):
    """paths, {path: is a folder}, follows the image so far, so that each change is a valid one."""
    layer, touched = [folder(".")], set()
    for _ in range(25):
        parent = chance.choice(["", *(f"{path}/" for path in paths if paths[path])])
        name = chance.choice("abcdef")
        path = parent + name
        if any(f"{other}/".startswith(f"{path}/") for other in touched):
            continue
        touched.add(path)
        action = chance.choice(["folder", "folder", "opaque", "file", "symlink", "link", "remove"])
        files = [p for p in paths if not paths[p] and not f"{p}/".startswith(f"{path}/")]
        if action != "folder":
            for gone in [other for other in paths if f"{other}/".startswith(f"{path}/")]:
                del paths[gone]
        fields = {"uid": chance.randrange(3), "gid": chance.randrange(3)}
        if action == "remove":
            layer.append(file(f"{parent}.wh.{name}"))
            continue
        paths[path] = action in ("folder", "opaque")
        if paths[path]:
            layer.append(folder(path, chance.choice([0o755, 0o1777, 0o700]), **fields))
            layer += [file(f"{path}/.wh..wh..opq")] * (action == "opaque")
        elif action == "symlink":
            layer.append(symlink(path, chance.choice(["/x", "../../y", "z"]), **fields))
        elif action == "link" and files:
            layer.append(hard_link(path, chance.choice(files)))
        else:
            fields |= {"mode": chance.choice([0o644, 0o4755]), "mtime": chance.randrange(2**31)}
            data = chance.randbytes(chance.randrange(9000))
            layer.append(file(path, data, xattrs={"user.path": path.encode()}, **fields))
    return layer


@pytest.mark.parametrize("seed", range(60 if os.environ.get("FULL") else 4))
def test_random_layers_give_the_tree_that_umoci_gives(tool, tmp_path, seed):
    chance, paths = random.Random(seed), {}
    archive = Image([random_layer(chance, paths) for _ in range(5)]).oci()
    ours = comparable(tool.unpack(archive).tree)
    assert set(ours) == {"", *paths}
    assert ours == comparable(unpack_with_umoci(archive, tmp_path))


def test_merged_usr_image_gives_the_tree_that_umoci_gives(tool, tmp_path):
    base = [folder("."), folder("usr"), folder("usr/bin"), symlink("bin", "usr/bin")]
    base += [file("usr/bin/old"), symlink("sbin", "/bin"), entry("pipe", tarfile.FIFOTYPE)]
    upper = [file("sbin/ping", b"elf", mode=0o755, xattrs={"security.capability": CAP_NET_RAW})]
    upper += [file("bin/.wh.old"), hard_link("bin/ping6", "sbin/ping"), file("../n" + "a" * 200)]
    archive = Image([base, upper]).oci()
    theirs = unpack_with_umoci(archive, tmp_path)
    assert comparable(tool.unpack(archive).tree) == comparable(theirs)


@slow
def test_a_file_that_spans_groups_then_a_disk_grown_to_a_tebibyte(tool):
    data = random.Random(0).randbytes(MIB + 1) * 300
    outcome = tool.unpack(tar([file("big", data)]))
    assert outcome.result["diskBytes"] <= 512 * MIB
    subprocess.run(["resize2fs", outcome.output, "1T"], check=True, capture_output=True)
    check_filesystem(outcome.output)
    assert outcome.contents == {"big": data}


@slow
def test_more_subfolders_and_links_than_a_link_count_holds(tool):
    outcome = tool.unpack(tar(folder(f"d/{number}") for number in range(66_000)))
    assert "Links: 1 " in debugfs(outcome.output, ["stat d"])[0]
    links = [hard_link(f"l{number}", "f") for number in range(65_000)]
    assert "over 65000 hard links" in tool.unpack(tar([file("f"), *links])).error


@pytest.mark.parametrize("arguments", [[], ["debian"], ["unknown", "out.tar"]])
def test_build_image_explains_its_usage(arguments):
    run = subprocess.run([ROOT / "tools/build-image", *arguments], capture_output=True, text=True)
    assert run.returncode == 2 and "builder|FOLDER/RECIPE.sh OUT.tar" in run.stderr

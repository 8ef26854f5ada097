"""fuzz_seeds.py FOLDER: writes the first inputs for fuzz_unpack.c."""

import sys
import tarfile
from pathlib import Path

from archives import COMPRESSORS, Image, device, file, folder, hard_link, symlink, tar

ENTRIES = [
    folder("a", xattrs={"user.note": b"text"}),
    file("a/b/file", b"content" * 100, xattrs={"system.posix_acl_access": b"\2\0\0\0"}),
    symlink("link", "../a/b"),
    hard_link("link/again", "a/b/file"),
    file("a/.wh..wh..opq"),
    file("a/.wh.b"),
    device("null", tarfile.CHRTYPE, 1, 3),
    symlink("n" * 120, "t" * 120),
]
SPARSE = {"GNU.sparse.size": "90000", "GNU.sparse.numblocks": "2", "GNU.sparse.map": "0,4,80000,4"}

seeds = [tar(ENTRIES), tar(ENTRIES, tarfile.GNU_FORMAT)]
seeds += [tar([file("sparse", b"headtail", pax_headers=SPARSE)])]
seeds += [compress(tar(ENTRIES)) for compress in COMPRESSORS.values()]
seeds += [Image([ENTRIES[:3], ENTRIES[3:]]).oci(), Image([ENTRIES[:2]]).docker()]
corpus = Path(sys.argv[1])
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds):
    (corpus / f"seed-{number}").write_bytes(seed)

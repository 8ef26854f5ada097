"""Kinds of source, compression, damage and limits."""

import json
import os
import random
import struct
import subprocess

import pytest
from archives import (
    ARCH,
    COMPRESSORS,
    Image,
    blob_path,
    digest_of,
    extract,
    file,
    flip_byte,
    folder,
    symlink,
    tar,
    tar_of,
    zstd,
)

NOISE = random.Random(0).randbytes(20_000)
LAYERS = [[file("a", NOISE), file("gone")], [file("b", b"2"), file(".wh.gone")]]
CONTENTS = {"a": NOISE, "b": b"2"}
ROOTFS = tar([file("a", NOISE), file("b", b"2")])
SETTINGS = {"Env": ["A=1"], "User": "app", "WorkingDir": "/w", "Entrypoint": ["e"], "Cmd": None}
SKIPPABLE_FRAME = struct.pack("<II", 0x184D2A53, 4) + b"skip"
REAL_COMPRESSORS = ["gzip", "zstd", "xz"]
gzip = COMPRESSORS["gzip"]


def without(members, *names):
    return {name: data for name, data in members.items() if name not in names}


@pytest.mark.parametrize(
    ("members", "kind"),
    [
        (Image.oci_members, "oci"),
        (Image.docker_members, "docker"),
        (Image.new_docker_members, "oci"),
        (lambda image: without(image.new_docker_members(), "index.json", "oci-layout"), "docker"),
        (lambda image: image.new_docker_members() | {"index.json": b"{}"}, "docker"),
        (lambda image: {f"./{name}": data for name, data in image.oci_members().items()}, "oci"),
    ],
)
def test_each_image_format(tool, members, kind):
    image = Image(LAYERS, config=SETTINGS)
    outcome = tool.unpack(tar_of(members(image)))
    assert outcome.contents == CONTENTS
    assert outcome.result == {
        **{"kind": kind, "digest": image.config["digest"], "env": ["A=1"], "user": "app"},
        **{"workingDir": "/w", "entrypoint": ["e"], "cmd": []},
        **{"contentBytes": len(NOISE) + 1, "diskBytes": 128 << 20},
    }


@pytest.mark.parametrize("transport", ["docker-archive", "oci-archive"])
def test_archives_that_skopeo_writes(tool, tmp_path, transport):
    layout = extract(Image(LAYERS).oci(), tmp_path)
    copy = ["skopeo", "--insecure-policy", "copy", f"oci:{layout}", f"{transport}:out.tar:x"]
    subprocess.run(copy, cwd=tmp_path, check=True, capture_output=True)
    assert tool.unpack(tmp_path / "out.tar").contents == CONTENTS


def test_docker_save_links_a_repeated_layer(tool):
    members = Image([*LAYERS, LAYERS[0]]).docker_members()
    first, _, repeat = list(members)[:3]
    entries = [file(name, data) for name, data in without(members, repeat).items()]
    outcome = tool.unpack(tar([*entries, symlink(repeat, f"../{first}")]))
    assert outcome.contents == CONTENTS | {"gone": b""}


@pytest.mark.parametrize("name", COMPRESSORS)
def test_sources_compressed_as_a_whole(tool, name):
    source = COMPRESSORS[name](ROOTFS)
    outcome = tool.unpack(source)
    assert outcome.contents == CONTENTS
    assert (outcome.result["kind"], outcome.result["digest"]) == ("rootfs", digest_of(source))
    assert tool.unpack(COMPRESSORS[name](Image(LAYERS).oci())).result["kind"] == "oci"


def test_root_tarball_that_resembles_other_kinds(tool):
    ext4_magic_in_place = bytes(1080 - 512) + b"\x53\xef"
    members = {"first": ext4_magic_in_place, "manifest.json": b'{"name": 1}', "index.json": b"[]"}
    assert tool.unpack(tar_of(members)).contents == members


def test_raw_ext4_is_copied_sparse_and_checked_for_size(tool, tmp_path):
    raw = tmp_path / "raw"
    subprocess.run(["mke2fs", "-qt", "ext4", raw, "8M"], check=True, capture_output=True)
    data = raw.read_bytes()
    for source in (raw, zstd(data)):
        outcome = tool.unpack(source)
        assert (outcome.result["kind"], outcome.output.read_bytes()) == ("ext4", data)
        assert outcome.output.stat().st_blocks * 512 < len(data) / 2
        assert 0 < outcome.result["contentBytes"] < len(data) / 2
    assert tool.unpack(raw).result["digest"] == digest_of(data)
    assert "size limit" in tool.unpack(raw, "--max-bytes", len(data) - 1).error
    os.truncate(raw, len(data) - 1)
    assert "shorter than its ext4" in tool.unpack(raw).error


@pytest.mark.parametrize(
    "compress",
    [
        bytes,
        zstd,
        lambda data: gzip(data[:700]) + gzip(b"") + gzip(data[700:]) + bytes(100),
        lambda data: SKIPPABLE_FRAME.join([b"", zstd(data[:700]), zstd(data[700:]), b""]),
        lambda data: COMPRESSORS["xz"](data[:700]) + COMPRESSORS["xz"](data[700:]),
    ],
    ids=["plain", "zstd", "gzip-members", "zstd-frames", "xz-streams"],
)
def test_layers_labelled_gzip_are_decoded_by_content_to_their_end(tool, compress):
    assert tool.unpack(Image(LAYERS, compress).oci()).contents == CONTENTS


def test_empty_padded_and_unterminated_layers(layered):
    unterminated = tar([file("b", b"2")])[:513]
    padded = tar([file("a", NOISE)]) + bytes(300_000)
    assert layered(b"", bytes(1024), padded, unterminated).contents == CONTENTS


def test_root_tarballs_joined_and_padded(tool):
    source = tar([file("a", NOISE)]) + tar([file("b", b"2")]) + bytes(20 << 20)
    assert tool.unpack(source).contents == CONTENTS


def test_sha512_digests(tool):
    assert tool.unpack(Image(LAYERS, algorithm="sha512").oci()).contents == CONTENTS


@pytest.mark.parametrize("name", REAL_COMPRESSORS)
@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-3], lambda data: flip_byte(data, 9000), lambda data: data + b"garbage!"],
    ids=["cut", "flipped", "garbage"],
)
def test_damaged_compression_fails_even_with_right_digests(tool, name, damage):
    def compress(data):
        return damage(COMPRESSORS[name](data))

    assert "damaged" in tool.unpack(compress(ROOTFS)).error
    assert "layer 1: " in tool.unpack(Image([ROOTFS], compress).oci()).error


@pytest.mark.parametrize(
    "source",
    [
        ROOTFS[:5000],
        ROOTFS[:-1024],
        ROOTFS[:-2048],
        flip_byte(ROOTFS, len(ROOTFS) - 2048),
        ROOTFS[:-2048] + bytes(512) + ROOTFS[-1536:],
        Image([ROOTFS[:5000]]).oci(),
        Image([ROOTFS[:20_500]]).oci(),
        Image([NOISE]).oci(),
    ],
    ids=range(8),
)
def test_damaged_tar(tool, source):
    assert "tar data" in tool.unpack(source).error


@pytest.mark.parametrize("source", [b"", b"hello", NOISE, gzip(NOISE)], ids=range(4))
def test_unknown_source(tool, source):
    assert "neither a tar archive nor an ext4" in tool.unpack(source).error


@pytest.mark.parametrize("part", ["index", "manifest", "config", "layer"])
def test_every_blob_is_checked(tool, part):
    image = Image(LAYERS)
    index = image.add_index([image.manifest])
    parts = {"index": index, "manifest": image.manifest, "config": image.config}
    path = blob_path(parts.get(part, image.layers[1]))
    members = image.oci_members(index)
    data = members[path]
    assert "the digest is" in tool.unpack(tar_of(members | {path: flip_byte(data, 5)})).error
    assert "the size is" in tool.unpack(tar_of(members | {path: data + b" "})).error
    assert f"no file {path}" in tool.unpack(tar_of(without(members, path))).error


def test_docker_archives_are_checked(tool):
    members = Image(LAYERS).docker_members()
    layer, _, config, manifest = members

    def error_with(changes):
        return tool.unpack(tar_of(members | changes)).error

    assert "diff ID" in error_with({layer: flip_byte(members[layer], 600)})
    assert "diff ID" in error_with({layer: members[layer] + bytes(512)})
    assert "config: the digest is" in error_with({config: members[config] + b" "})
    assert "malformed JSON" in error_with({manifest: b"[{"})
    two = [*json.loads(members[manifest]), {"Config": "other.json"}]
    assert "several images" in error_with({manifest: json.dumps(two).encode()})
    ancient = without(members, manifest) | {"repositories": b"{}"}
    assert "Docker 1.10" in tool.unpack(tar_of(ancient)).error


@pytest.mark.parametrize(
    ("layers", "config", "cause"),
    [
        ([], {}, "no layers"),
        ([[]], {}, "image is empty"),
        ([[file("f")]] * 513, {}, "513 layers"),
        (LAYERS, {"rootfs": {"diff_ids": [digest_of(b"")] * 2}}, "does not match its diff ID"),
        (LAYERS, {"rootfs": {"diff_ids": [digest_of(b"")]}}, "2 layers but 1 diff IDs"),
        (LAYERS, {"rootfs": None}, "no filesystem"),
        (LAYERS, {"architecture": "s390x"}, "for linux/s390x"),
        (LAYERS, {"os": "windows"}, "for windows/"),
        (LAYERS, {"config": {"Env": [1]}}, "Env has the wrong type"),
        (LAYERS, {"config": {"Env": ["A=" + "x" * 300_000]}}, "256 KiB"),
        (LAYERS, {"comment": "x" * (8 << 20)}, "over 8 MiB"),
    ],
)
def test_unusable_images(tool, layers, config, cause):
    image = Image(layers, **config)
    assert cause in tool.unpack(image.oci()).error
    assert cause in tool.unpack(image.docker()).error


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"digest": "sha256:../../index.json"}, "not a SHA-256"),
        ({"size": -1}, "no valid size"),
        ({"mediaType": "application/vnd.oci.image.layer.v1.tar+encrypted"}, "encrypted"),
    ],
)
def test_bad_descriptors(tool, change, cause):
    image = Image(LAYERS)
    image.layers[0] |= change
    image.seal()
    assert cause in tool.unpack(image.oci()).error


def test_choice_from_an_index(tool):
    image = Image(LAYERS)
    other = Image([[file("other")]], architecture="riscv64")
    entries = [image.add_platform(other, "unknown", os="unknown")]
    entries += [image.add_platform(other, "riscv64"), image.add_platform(other, ARCH, variant="v9")]
    archive = image.oci(image.add_index([*entries, image.add_platform(image, ARCH)]))
    assert tool.unpack(archive).contents == CONTENTS
    assert tool.unpack(archive, "--arch", "riscv64").contents == {"other": b""}
    assert "offers: linux/riscv64" in tool.unpack(archive, "--arch", "s390x").error
    assert "several images" in tool.unpack(image.oci(image.manifest, other.manifest)).error
    assert tool.unpack(image.oci(image.manifest, image.manifest)).result["kind"] == "oci"


def test_indexes_nested_too_deep(tool):
    image = Image(LAYERS)
    top = image.manifest
    for _ in range(8):
        top = image.add_index([top])
    assert "nest over 8" in tool.unpack(image.oci(top)).error


def test_size_limit(tool):
    half = [file("zeroes", bytes(600_000))]
    sparse = {"GNU.sparse.size": str(1 << 50), "GNU.sparse.numblocks": "1", "GNU.sparse.map": "0,1"}
    limit = ["--max-bytes", 1_000_000]
    assert tool.unpack(Image([half]).oci(), *limit).result["contentBytes"] == 600_000
    for source in (
        Image([half, half]).oci(),
        Image([ROOTFS + bytes(2_000_000)]).oci(),
        tar(half * 2),
        gzip(tar(half * 2)),
        tar([file("sparse", b"x", pax_headers=sparse)]),
    ):
        assert "raise --max-bytes" in tool.unpack(source, *limit).error


def test_entry_limit_spans_layers_and_counts_implied_folders(tool):
    ten = [file(f"f{number}") for number in range(10)]
    limit = ["--max-entries", 20]
    assert len(tool.unpack(Image([ten, ten]).oci(), *limit).contents) == 10
    for layers in ([ten, ten, [file(".wh.f0")]], [[file("d/" * 20 + "f")]]):
        assert "raise --max-entries" in tool.unpack(Image(layers).oci(), *limit).error


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([file("n" * 256)], "over 255 bytes"),
        ([symlink("l", "n" * 256), file("l/f")], "over 255 bytes"),
        ([file("/".join(["n" * 200] * 21))], "over 4095 bytes"),
        ([symlink("l", "t" * 4096)], "1 to 4095 bytes"),
        ([folder("d/" * 1025)], "over 1024 deep"),
        ([*(symlink(f"{n}", f"{n + 1}") for n in range(41)), file("0/f")], "over 40 symbolic"),
    ],
)
def test_path_limits(layered, entries, cause):
    assert cause in layered(entries).error

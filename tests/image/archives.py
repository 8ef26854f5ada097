"""Builds layers and images in memory, sound or not."""

import gzip
import hashlib
import io
import json
import lzma
import platform
import subprocess
import tarfile
import tempfile

ARCH = "arm64" if platform.machine() == "aarch64" else "amd64"
INDEX_TYPE = "application/vnd.oci.image.index.v1+json"
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"
LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar+gzip"
MTIME = 1_700_000_000


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


COMPRESSORS = {
    "plain": bytes,
    "gzip": lambda data: gzip.compress(data, 1, mtime=0),
    "zstd": zstd,
    "xz": lambda data: lzma.compress(data, preset=0),
}


def entry(name, kind, data=b"", xattrs=None, **fields):
    info = tarfile.TarInfo(name)
    info.type, info.size, info.mtime = kind, len(data), MTIME
    for key, value in fields.items():
        setattr(info, key, value)
    for key, value in (xattrs or {}).items():
        info.pax_headers[f"SCHILY.xattr.{key}"] = value.decode(errors="surrogateescape")
    return info, data


def file(name, data=b"", **fields):
    return entry(name, tarfile.REGTYPE, data, **fields)


def folder(name, mode=0o755, **fields):
    return entry(name, tarfile.DIRTYPE, mode=mode, **fields)


def symlink(name, target, **fields):
    return entry(name, tarfile.SYMTYPE, linkname=target, **fields)


def hard_link(name, target):
    return entry(name, tarfile.LNKTYPE, linkname=target)


def device(name, kind, major, minor):
    return entry(name, kind, devmajor=major, devminor=minor)


def tar(entries, dialect=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    for info, data in entries:
        out.write(info.tobuf(dialect) + data + bytes(-len(data) % 512))
    return out.getvalue() + bytes(1024)


def tar_of(members):
    return tar(file(name, data) for name, data in members.items())


def extract(archive, parent):
    """Into a new folder, which it gives. skopeo reads an OCI archive itself only as root."""
    place = tempfile.mkdtemp(dir=parent)
    subprocess.run(["tar", "-x", "-C", place], input=archive, check=True)
    return place


def digest_of(data, algorithm="sha256"):
    return f"{algorithm}:{hashlib.new(algorithm, data).hexdigest()}"


def blob_path(descriptor):
    return "blobs/" + descriptor["digest"].replace(":", "/")


def flip_byte(data, at):
    damaged = bytearray(data)
    damaged[at] ^= 1
    return bytes(damaged)


class Image:
    """A layer is a list of entries, or a finished tar. config overrides the config's fields."""

    def __init__(self, layers, compress=COMPRESSORS["gzip"], algorithm="sha256", **config):
        self.algorithm = algorithm
        self.blobs = {}
        self.tars = [layer if isinstance(layer, bytes) else tar(layer) for layer in layers]
        self.layers = [self.add(compress(data), LAYER_TYPE) for data in self.tars]
        rootfs = {"type": "layers", "diff_ids": [digest_of(data, algorithm) for data in self.tars]}
        config = {"architecture": ARCH, "os": "linux", "rootfs": rootfs, **config}
        self.config = self.add_json(config, CONFIG_TYPE)
        self.seal()

    def seal(self):
        """Writes the manifest, from the descriptors as they are now."""
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST_TYPE}
        manifest |= {"config": self.config, "layers": self.layers}
        self.manifest = self.add_json(manifest, MANIFEST_TYPE)

    def add(self, data, media_type):
        digest = digest_of(data, self.algorithm)
        descriptor = {"mediaType": media_type, "digest": digest, "size": len(data)}
        self.blobs[blob_path(descriptor)] = data
        return descriptor

    def add_json(self, document, media_type):
        return self.add(json.dumps(document).encode(), media_type)

    def add_index(self, entries):
        index = {"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": entries}
        return self.add_json(index, INDEX_TYPE)

    def add_platform(self, other, architecture, **more):
        """Takes in another image's blobs, and gives its entry for an index."""
        self.blobs |= other.blobs
        return {**other.manifest, "platform": {"os": "linux", "architecture": architecture, **more}}

    def oci_members(self, *tops):
        entries = [
            {**top, "annotations": {"org.opencontainers.image.ref.name": f"tag{number}"}}
            for number, top in enumerate(tops or [self.manifest])
        ]
        index = json.dumps({"schemaVersion": 2, "manifests": entries}).encode()
        return {"oci-layout": b'{"imageLayoutVersion":"1.0.0"}', "index.json": index, **self.blobs}

    def oci(self, *tops):
        return tar_of(self.oci_members(*tops))

    def docker_members(self):
        """As `docker save` wrote it up to version 24."""
        config = self.config["digest"].removeprefix("sha256:") + ".json"
        layers = {f"{number:064x}/layer.tar": data for number, data in enumerate(self.tars)}
        manifest = json.dumps([{"Config": config, "Layers": list(layers)}]).encode()
        return {**layers, config: self.blobs[blob_path(self.config)], "manifest.json": manifest}

    def docker(self):
        return tar_of(self.docker_members())

    def new_docker_members(self):
        paths = [blob_path(layer) for layer in self.layers]
        manifest = json.dumps([{"Config": blob_path(self.config), "Layers": paths}]).encode()
        return {**self.oci_members(), "manifest.json": manifest}

"""A real registry at a public address, which has one small image."""

import contextlib
import subprocess
from pathlib import Path

from archives import Image, extract, file, symlink
from servers import docker_registry, make_certificate

from harness.outside import PUBLIC


@contextlib.contextmanager
def outside_registry(outside, folder):
    """Gives the image's full name, and the path of the registry's certificate."""
    certificate, key = make_certificate(folder, PUBLIC[0])
    tls = {"certificate": str(certificate), "key": str(key)}
    entries = [file("bin/busybox", Path("/bin/busybox").read_bytes(), mode=0o755)]
    entries += [symlink(f"bin/{name}", "busybox") for name in ("sh", "cat", "httpd", "wget")]
    source = extract(Image([entries], config={"Env": ["PATH=/bin"]}).oci(), folder)
    with contextlib.ExitStack() as stack:
        with outside.entered():
            registry = docker_registry(folder, folder / "storage", addr=f"{PUBLIC[0]}:0", tls=tls)
            image = f"{stack.enter_context(registry)}/small:1"
        copy = ["skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false"]
        subprocess.run([*copy, f"oci:{source}", f"docker://{image}"], check=True)
        yield image, certificate

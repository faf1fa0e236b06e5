"""Container runtimes in a guest, and images for them."""
import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from guest.remedies import paste
from support.debs import unpacked
from support.harness import BUILD, THPMON
from support.services import PROGRAMS

IMAGES = BUILD / "images"


def runtimes():
    return unpacked("runtimes", "containerd", "runc", "containernetworking-plugins", "podman",
                    "crun", "conmon", "golang-github-containers-common",
                    "golang-github-containers-image", "libyajl2", "libgpgme11", "libassuan0",
                    "libsubid4", "libdevmapper1.02.1")


def write_image(tag, files, entry, command=()):
    """As `docker save` writes it."""
    def add(archive, name, content):
        member = tarfile.TarInfo(name)
        member.size, member.mode = len(content), 0o755
        archive.addfile(member, io.BytesIO(content))

    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for name, source in files.items():
            add(archive, name.lstrip("/"), Path(source).read_bytes())
    digest = hashlib.sha256(layer.getvalue()).hexdigest()
    with tarfile.open(IMAGES / f"{tag.partition(':')[0]}.tar", "w") as archive:
        add(archive, "layer.tar", layer.getvalue())
        add(archive, "config.json", json.dumps({
            "architecture": "amd64", "os": "linux",
            "config": {"Entrypoint": entry, "Cmd": list(command), "Env": ["PATH=/usr/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]}}).encode())
        add(archive, "manifest.json", json.dumps(
            [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]).encode())


def make_images(version):
    """thpmon's has what the Containerfile gives it, and a shell."""
    IMAGES.mkdir(exist_ok=True)
    subprocess.run(["strip", "-o", IMAGES / "thpmon", THPMON], check=True)
    subprocess.run(["cc", "-O2", "-static", "-D_GNU_SOURCE", f"-I{PROGRAMS.parents[1]}", "-o",
                    IMAGES / "service", PROGRAMS / "service.c", "-lm"], check=True)
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", THPMON], text=True))
    write_image(f"thpmon:{version}", {"/usr/bin/thpmon": IMAGES / "thpmon",
                                      "/usr/bin/busybox": "/bin/busybox",
                                      **{path: path for path in libraries}}, ["/usr/bin/thpmon"])
    write_image("service:1", {"/service": IMAGES / "service"}, ["/service"])
    write_image("pause:1", {"/busybox": "/bin/busybox"}, ["/busybox", "sleep", "99999"])


def install_runtimes():
    """systemd makes a container's cgroup only through D-Bus."""
    if not runtimes().exists() or not shutil.which("dbus-daemon"):
        pytest.skip("needs Debian's container runtimes, and D-Bus")
    paste(f"""set -e
        mount -t overlay overlay -o lowerdir={runtimes()}/usr:/usr /usr
        cp -r {runtimes()}/etc/containers /etc
        mount --make-rshared /
        hostname node
        echo messagebus:x:100:100::/:/bin/false >>/etc/passwd
        echo messagebus:x:100: >>/etc/group
        : >/etc/resolv.conf
        systemctl start dbus.socket dbus""")

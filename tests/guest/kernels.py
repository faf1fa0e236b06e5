"""Debian's kernels for the guests: downloaded once, unpacked into a cache, never installed."""
import fcntl
import lzma
import os
import re
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "thpmon"
OTHER_SUITES = {"5.10": "bullseye"}
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
MODULES = {
    "shares": ("virtio_pci", "9pnet_virtio", "9p"),
    "disk": ("virtio_blk", "crc32c_generic", "ext4"),
    "kvm": ("kvm_amd",),
    "containers": ("overlay", "veth", "bridge"),
}


def _output(*command, **options):
    environment = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment,
                          **options).stdout


def open_suite(suite, work):
    """Options that make apt see only this suite, on the mirror that the host uses."""
    mirror = _output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    (work / "lists" / "partial").mkdir(parents=True)
    (work / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror[0]} {suite} main\n")
    options = [f"-oDir::Etc::sourcelist={work}/sources.list", "-oDir::Etc::sourceparts=-",
               f"-oDir::State::lists={work}/lists", f"-oDir::Cache={work}",
               "-oDir::State::status=/dev/null"]
    _output("apt-get", *options, "update")
    return options


def _download(series, work):
    """Unpacks the newest generic kernel of the series, and returns its release."""
    options = open_suite(OTHER_SUITES[series], work) if series in OTHER_SUITES else []
    names = _output("apt-cache", *options, "pkgnames", f"linux-image-{series}.").split()
    generic = [name for name in names if re.fullmatch(r"linux-image-[\d.]+[-+]\w+-amd64", name)]
    assert generic, f"apt knows no Linux {series}: run apt-get update"
    newest = max(generic, key=lambda name: [int(n) for n in re.findall(r"\d+", name)])
    _output("apt-get", *options, "download", newest, cwd=work)
    _output("dpkg", "-x", next(work.glob("*.deb")), work)
    return newest.removeprefix("linux-image-")


def _unpack(series, work):
    release = _download(series, work)
    kept = work / "kept"
    (kept / "modules").mkdir(parents=True)
    (work / "boot" / f"vmlinuz-{release}").rename(kept / "vmlinuz")
    _output("depmod", "-b", work, release)
    for group, names in MODULES.items():
        (kept / "modules" / group).mkdir()
        steps = _output("modprobe", "-d", work, "-S", release, "-a", "--show-depends", *names)
        for order, path in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", steps, re.M))):
            module = Path(path).read_bytes()
            (kept / "modules" / group / f"{order:02}.ko").write_bytes(
                lzma.decompress(module) if path.endswith(".xz") else module)
    return kept


def kernel(series):
    """A directory with `vmlinuz` and, for each group of MODULES, its `modules` in load order."""
    directory = CACHE / "-".join(["linux", series, *MODULES])
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"linux-{series}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                _unpack(series, Path(work)).rename(directory)
    return directory

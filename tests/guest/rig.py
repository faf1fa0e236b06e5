"""Runs tests as root inside throwaway QEMU guests, which prove counts and behaviour, never speed.

A guest test is an ordinary pytest function, with fixtures, parameters and `support`:

    from guest.inside import THP
    from guest.rig import Guest

    pytestmark = pytest.mark.guests(Guest("6.1"), Guest("6.12", nodes=2, arguments="psi=0"))

    def test_something(guest, settings, workload, cgroup):    # fixtures: see conftest.py
        settings.write(THP / "enabled", "never")
        holder = workload("dense", 64, cgroup=cgroup("database", {"memory.max": "128M"}))

Each test runs once in each guest of its closest `guests` mark. The tests of one module and one
guest share a boot and run in the order of the file. The module is imported on the host too, so
it must do nothing when imported; its prepare_on_host(), if any, runs before a boot.
The host's /usr, the sources and the build are there, read-only, at their own paths; everything else
is a tmpfs.

    pytest tests/guest/test_bench.py -k 'never and 6.12'     # one test, one boot
    python3 -m guest.rig 6.12 --nodes 2 'uname -r; numactl -H'     # in tests/: a shell command
"""
import argparse
import dataclasses
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from guest.kernels import kernel
from support.conda import PREFIXES
from support.harness import BUILD, SOURCE

# The CPUs of each node, and whether it has memory.
LAYOUTS = {
    1: [("0-1", True)],
    2: [("0", True), ("1", True)],
    4: [("0", True), ("1", True), ("2", False), (None, True)],
}

# With addresses that stay the same, the emulator translates a program once, not at each start.
FOR_SPEED = "mitigations=off cryptomgr.notests no_timer_check norandmaps init_on_alloc=0"


@dataclasses.dataclass(frozen=True)
class Guest:
    kernel: str  # "5.10", "6.1" or "6.12"
    nodes: int = 1  # see LAYOUTS
    memory: int = 1024  # MiB, shared equally by the nodes that have any
    arguments: str = ""  # for the kernel
    systemd: bool = False  # as PID 1
    siblings: bool = False  # the two CPUs of a single node are threads of one core
    modules: str = ""  # further groups of kernels.MODULES, with commas between them
    disk: str = ""  # its root is a disk of this name, and no tmpfs
    boot: int = 1  # the first makes that disk afresh, and later ones find it as it was left
    extra: bool = False  # boots in the stage more_guests, which a plain check has no time for

    def __str__(self):
        changed = [f"{field.name}_{getattr(self, field.name)}".removesuffix("_True")
                   for field in dataclasses.fields(self)[1:]
                   if getattr(self, field.name) != field.default]
        return "-".join([self.kernel, *changed]).replace("arguments_", "").replace(" ", "-")

    def hardware(self):
        layout = LAYOUTS[self.nodes]
        with_memory = sum(has_memory for _, has_memory in layout)
        share = self.memory // with_memory // 2 * 2
        smp = {1: "2,threads=2" if self.siblings else "2", 2: "2,sockets=2", 4: "3,sockets=3"}
        # Five-level paging and bytewise `rep` slow the emulator down. Its AMD model has no threads.
        cpu = "max,la57=off,erms=off,fsrm=off" + (",vendor=GenuineIntel" if self.siblings else "")
        options = ["-m", str(share * with_memory), "-smp", smp[self.nodes], "-cpu", cpu]
        for node, (cpus, has_memory) in enumerate(layout):
            if has_memory:
                options += ["-object", f"memory-backend-ram,id=m{node},size={share}M"]
            options += ["-numa", f"node,nodeid={node}" + (f",cpus={cpus}" if cpus else "")
                        + (f",memdev=m{node}" if has_memory else "")]
        return options


def prepare_disk(guest):
    disk = BUILD / f"disk-{guest.disk}.img"
    if guest.boot == 1:
        disk.unlink(missing_ok=True)
        subprocess.run(["/usr/sbin/mkfs.ext4", "-q", "-O", "^has_journal", disk, "3G"], check=True,
                       stdout=subprocess.DEVNULL)
    return disk


class Machine:
    """A running guest. Its command's standard input and output are `send` and `receive`."""

    def __init__(self, guest, command, environment=None):
        self.directory = tempfile.TemporaryDirectory(prefix="thpmon-guest-")
        self.work = Path(self.directory.name)
        shares = ["/usr", "/etc/alternatives", *Path("/etc").glob("java-*"), SOURCE]
        if not BUILD.is_relative_to(SOURCE):
            shares.append(BUILD)
        shares += [PREFIXES] * PREFIXES.exists()
        self._pack(guest, shares, command, {"THPMON_BUILD": str(BUILD), "THPMON_CONDA": PREFIXES,
                                            **(environment or {})})
        qemu = ["qemu-system-x86_64", "-accel", "tcg", *guest.hardware(),
                "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
                "-serial", f"file:{self.work}/console", "-serial", "stdio",
                "-kernel", kernel(guest.kernel) / "vmlinuz", "-initrd", self.work / "initramfs",
                "-append", f"console=ttyS0 quiet panic=-1 {FOR_SPEED} {guest.arguments}"]
        for tag, path in enumerate(shares):
            qemu += ["-virtfs", f"local,mount_tag=share{tag},path={path},security_model=none,"
                     "multidevs=remap,readonly=on"]
        if guest.disk:
            qemu += ["-drive", f"file={prepare_disk(guest)},format=raw,if=virtio,cache=unsafe"]
        self.process = subprocess.Popen(["setpriv", "--pdeathsig=KILL", *qemu], bufsize=0,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pending = b""

    def _pack(self, guest, shares, command, environment):
        root = self.work / "root"
        groups = ["shares", "disk" * bool(guest.disk), *guest.modules.split(",")]
        for order, group in enumerate(filter(None, groups)):
            shutil.copytree(kernel(guest.kernel) / "modules" / group, root / f"modules/{order}")
        shutil.copy("/bin/busybox", root)
        shutil.copy("/etc/ld.so.cache", root)
        shutil.copy(Path(__file__).with_name("init"), root)
        (root / "shares").write_text("".join(f"share{n} {path}\n" for n, path in enumerate(shares)))
        assignments = [f"{name}={value}" for name, value in environment.items()]
        (root / "command").write_text(f"cd {shlex.quote(str(SOURCE))}\n"
                                      f"exec {shlex.join(['env', *assignments, *command])}\n")
        if guest.systemd:
            (root / "systemd").touch()
        subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 >../initramfs", shell=True,
                       cwd=root, check=True)

    def send(self, line):
        self.process.stdin.write(line.encode() + b"\n")

    def receive(self, timeout):
        """The next line. Raises EOFError if the guest has ended or stays silent."""
        while b"\n" not in self.pending:
            if not select.select([self.process.stdout], [], [], timeout)[0]:
                raise EOFError(f"the guest said nothing for {timeout} s")
            if not (more := self.process.stdout.read(65536)):
                raise EOFError("the guest has ended")
            self.pending += more
        line, _, self.pending = self.pending.partition(b"\n")
        return line.decode(errors="replace")

    def stop(self):
        """Returns the console: the kernel's messages and the command's standard error."""
        with self.process, self.directory:
            self.process.kill()
            console = self.work / "console"
            return console.read_text(errors="replace") if console.exists() else ""


def main():
    parser = argparse.ArgumentParser(description="Runs a shell command in a guest.")
    parser.add_argument("kernel")
    parser.add_argument("command")
    parser.add_argument("--nodes", type=int, choices=LAYOUTS, default=Guest.nodes)
    parser.add_argument("--memory", type=int, default=Guest.memory)
    for name in ("--arguments", "--modules", "--disk"):
        parser.add_argument(name, default="")
    parser.add_argument("--systemd", action="store_true")
    options = vars(parser.parse_args())
    command = ["bash", "-c", "exec 2>&1; " + options.pop("command")]
    machine = Machine(Guest(**options), command)
    try:
        while True:
            print(machine.receive(600), flush=True)
    except EOFError:
        pass
    finally:
        print(machine.stop(), end="", file=sys.stderr)


if __name__ == "__main__":
    main()

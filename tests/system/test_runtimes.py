"""Each runtime's printed steps, followed on the real program. Those that need a host setting are
in tests/guest/test_runtimes.py."""
import shutil
import sys
from pathlib import Path

import pytest

from programs.marks import under_madvise
from support import services
from support.harness import wait_for
from support.services import Started, describe, java, launcher_of, redis

pytestmark = [under_madvise, pytest.mark.slow]


def library(name):
    found = sorted(Path("/usr/lib").glob(f"*/lib{name}.so.[0-9]"))
    return found[0] if found else pytest.skip(f"no lib{name}")


def follow(start, runtime):
    """Starts it as it is, then by its steps, and then by its steps to opt out as well."""
    with start("COMMAND") as started:
        plain = describe(started.pid)
    assert plain["runtime"] == runtime and plain.huge_share < 0.1
    assert plain.main_reason.startswith("never_asked")
    asking = launcher_of(plain["steps"])
    with start(asking) as started:
        huge = describe(started.pid)
    assert huge.huge_share > 0.8 and not huge["steps"]
    with start(asking.replace("COMMAND", launcher_of(huge["opt_out_steps"]))) as started:
        assert describe(started.pid)["huge_bytes"] == 0
    return plain


@pytest.mark.parametrize("heap", ["malloc=256", "thread=256"])
def test_glibc(heap):
    plain = follow(lambda launcher: services.service(heap, launcher=launcher), "glibc")
    assert "generic" in plain.advice and ("arena_max" in plain.advice) == ("thread" in heap)


@pytest.mark.parametrize("name", ["jemalloc", "mimalloc"])
def test_allocators(name):
    command = ["env", f"LD_PRELOAD={library(name)}", services.build_service(), "malloc=256"]
    assert "generic" not in follow(lambda launcher: Started(command, launcher), name).advice


def test_python():
    script = "a = [str(n) * 20 for n in range(10**6)]; print('ready', flush=True); input()"
    follow(lambda launcher: Started([sys.executable, "-c", script], launcher), "python")


@pytest.mark.skipif(not shutil.which("javac"), reason="no JDK")
def test_hotspot_with_g1():
    services.build_java()
    follow(lambda launcher: Started(java("-XX:+UseG1GC", mib=400), launcher), "hotspot")


@pytest.mark.skipif(not shutil.which("redis-server"), reason="no Redis")
def test_redis():
    follow(redis, "redis")


@pytest.mark.skipif(not shutil.which("qemu-system-x86_64"), reason="no QEMU")
def test_qemu_asks_by_itself():
    def start(launcher):
        return Started(["sh", "-c", "exec qemu-system-x86_64 -S -nodefaults -display none -m 512 "
                        "-mem-prealloc -monitor unix:$0,server=on,wait=off", link], launcher,
                       ready=lambda: link.exists())

    def filled(pid):
        return (found := describe(pid))["anon_bytes"] > 512 << 20 and found

    with services.open_directory() as directory:
        link = directory / "monitor"
        with start("COMMAND") as started:
            found = wait_for(lambda: filled(started.pid))
        assert found["runtime"] == "qemu" and found.huge_share > 0.8 and not found["steps"]
        link = directory / "second"
        with start(launcher_of(found["opt_out_steps"])) as started:
            assert wait_for(lambda: filled(started.pid))["huge_bytes"] == 0

"""Each runtime's printed steps, followed on the real program. Those that need a host setting are
in tests/guest/test_runtimes.py."""
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from programs.marks import under_madvise
from support import services
from support.conda import conda
from support.harness import SOURCE, wait_for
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


def test_glibc():
    plain = follow(lambda launcher: services.service("malloc=256", launcher=launcher), "glibc")
    assert "whether that worked" in plain.advice


def test_threads_are_not_put_on_one_arena_unmeasured():
    with services.service("thread=256") as started:
        found = describe(started.pid)
    assert "arenas" in found["summary"] and "COMMAND" not in found.advice
    assert "thpmon compare" in found.advice


@pytest.mark.parametrize("name", ["jemalloc", "mimalloc"])
def test_allocators(name):
    command = ["env", f"LD_PRELOAD={library(name)}", services.build_service(), "malloc=256"]
    assert "whether that worked" not in follow(lambda launcher: Started(command, launcher),
                                               name).advice


def python(objects, launcher="COMMAND", program=sys.executable):
    return Started([program, "-c", f"a = {objects}; print('ready', flush=True); input()"], launcher)


def test_python_with_large_objects():
    follow(lambda launcher: python("b'x' * 200_000_000", launcher), "python")


def test_python_keeps_its_allocator():
    small = "[str(n) * 20 for n in range(10**6)]"
    with python(small) as started:
        plain = describe(started.pid)
    assert "PYTHONMALLOC" not in launcher_of(plain["steps"])
    with python(small, launcher_of(plain["steps"])) as started:
        again = describe(started.pid)
    assert "has had no effect" in again["summary"] and not again["steps"]


def test_free_threaded_python_starts_by_its_steps():
    program = conda("python-freethreading") / "bin/python3"
    with python("b'x' * 200_000_000", program=program) as started:
        plain = describe(started.pid)
    assert plain["runtime"] == "python-free-threaded"
    with python("b'x' * 200_000_000", launcher_of(plain["steps"]), program) as started:
        again = describe(started.pid)
    assert again.huge_share > 0.8


def test_a_value_that_the_variable_has_is_kept():
    services.build_java()
    own = {**os.environ, "JAVA_TOOL_OPTIONS": "-Dtenant='a b$c' -XX:+UseG1GC"}
    with Started(java(mib=200), env=own) as started:
        launcher = launcher_of(describe(started.pid)["steps"])
    with Started(java(mib=200), launcher) as started:
        assert describe(started.pid).huge_share > 0.7
        assert own["JAVA_TOOL_OPTIONS"] in Path(f"/proc/{started.pid}/environ").read_text()


def test_the_step_wins_over_an_argument_that_would_override_it():
    services.build_java()
    command = java("-XX:-UseTransparentHugePages", mib=200)
    with Started(command) as started:
        launcher = launcher_of(describe(started.pid)["steps"])
    with Started(command, launcher) as started:
        assert describe(started.pid).huge_share > 0.7


def test_the_bug_of_jdk_25_is_named():
    services.build_java()
    command = [conda("openjdk=25.0.1") / "bin/java", *java("-XX:+UseG1GC", mib=200)[1:]]
    with Started(command, "JAVA_TOOL_OPTIONS=-XX:+UseTransparentHugePages COMMAND") as started:
        assert "JDK-8366434" in describe(started.pid)["summary"]


def test_a_static_jemalloc(tmp_path):
    [archive] = Path("/usr/lib").glob("*/libjemalloc.a")
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", f"-I{SOURCE}", "-o", tmp_path / "static",
                    services.PROGRAMS / "service.c", archive, "-pthread", "-lm"], check=True)
    follow(lambda launcher: Started([tmp_path / "static", "malloc=256"], launcher), "jemalloc")


def test_valkey():
    server = conda("valkey-server") / "bin/valkey-server"
    follow(lambda launcher: redis(launcher, program=server), "redis")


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

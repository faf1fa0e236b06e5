"""The steps of `thpmon services` that change a host setting, followed on the real programs."""
import contextlib
import subprocess
from pathlib import Path

import pytest

from guest.inside import THP, VM, numbers
from guest.remedies import paste
from guest.rig import Guest
from support import services
from support.conda import conda, fetch
from support.harness import MIB, run_json
from support.services import Started, answers, describe, java, launcher_of, service, settings_of

pytestmark = pytest.mark.guests(Guest("6.12", memory=2560, extra=True))
PMD_SIZE = THP / "hugepages-2048kB"


def prepare_on_host():
    services.build_service()
    services.build_java()
    services.build_go()
    services.make_cluster()
    fetch("mongodb")
    if fetch("mysql-server").exists():
        services.make_mysql_data(fetch("mysql-server"))


@pytest.fixture(autouse=True)
def defaults(settings):
    """They are restored afterwards, whatever the steps have made of them."""
    for path, value in {THP / "enabled": "madvise", THP / "shmem_enabled": "never",
                        PMD_SIZE / "enabled": "inherit", VM / "nr_hugepages": 0}.items():
        settings.write(path, value)


def follow(found, key="steps"):
    """Pastes the commands for the host, and returns the one that starts the program."""
    assert found[key], found
    for step in found[key]:
        if "COMMAND" not in step.get("command", "COMMAND"):
            paste(step["command"])
    return launcher_of(found[key])


def rises(start, reason, look=describe):
    with start("COMMAND") as started:
        before = look(started.pid)
    assert before.huge_share < 0.2 and reason in before.main_reason
    with start(follow(before)) as started:
        after = look(started.pid)
    return before, after


@pytest.mark.parametrize("own_mode", ["inherit", "madvise", "never"])
def test_glibc_under_never(own_mode):
    (THP / "enabled").write_text("never")
    (PMD_SIZE / "enabled").write_text(own_mode)
    reason = {"inherit": "transparent_hugepage/enabled is never", "madvise": "never_asked",
              "never": "hugepages-2048kB/enabled is never"}[own_mode]
    _, after = rises(lambda launcher: service("malloc=128", launcher=launcher), reason)
    assert after.huge_share > 0.8


def test_smaller_sizes_are_named(settings):
    settings.write(THP / "hugepages-64kB/enabled", "always")
    with service("private=32", "every=1") as started:
        assert describe(started.pid).main_reason.startswith("smaller_thps")


@pytest.mark.parametrize("steps, reason", [
    (["shared=64", "advise=huge"], "shmem_enabled is never"),
    (["memfd=64"], "shmem_enabled is never"), (["sysv=64"], "shmem_enabled is never"),
    (["file=64/dev/shm"], "huge=never")], ids=lambda value: value[0].partition("=")[0])
def test_shared_memory(steps, reason):
    before, after = rises(lambda launcher: service(*steps, "every=2", launcher=launcher), reason)
    assert after.huge_share > 0.8
    assert after["zero_bytes"] == pytest.approx(after["huge_bytes"] / 2, rel=0.1)
    paste(before["steps"][0]["undo"])
    with service(*steps, "every=2") as started:
        assert describe(started.pid)["huge_bytes"] == 0


def test_hugetlb_counts_once():
    (VM / "nr_hugepages").write_text("40")
    with service("name=pooled", "hugetlb=64", "every=1", "readers=3"):
        found = describe("pooled")
    assert (found["hugetlb_bytes"], found["shared_bytes"]) == (64 * MIB, 0)


def test_tcmalloc():
    [library] = Path("/usr/lib").glob("*/libtcmalloc_minimal.so.4")
    command = ["env", f"LD_PRELOAD={library}", services.SERVICE, "malloc=128"]
    before, after = rises(lambda launcher: Started(command, launcher), "never_asked")
    assert before["runtime"] == "tcmalloc" and after.huge_share > 0.8


def test_go():
    (THP / "enabled").write_text("never")
    before, after = rises(lambda launcher: Started([services.GO_HEAP], launcher), "policy")
    assert before["runtime"] == "go" and after.huge_share > 0.8
    with Started([services.GO_HEAP], follow(after, "opt_out_steps")) as started:
        assert describe(started.pid).huge_share < 0.1


def test_hotspot_with_zgc():
    before, after = rises(lambda launcher: Started(java("-XX:+UseZGC"), launcher),
                          "shmem_enabled is never")
    assert before["runtime"] == "hotspot-zgc" and before["shared_bytes"] < 330 * MIB
    assert after.kind("shared")["huge_bytes"] > 0.8 * after["shared_bytes"] > 128 * MIB


def test_redis_opts_out_under_always():
    (THP / "enabled").write_text("always")
    with services.redis(mib=64) as started:
        before = describe(started.pid)
    assert "PR_SET_THP_DISABLE" in before.main_reason
    with services.redis(follow(before), settings_of(before["steps"]), mib=64) as started:
        assert describe(started.pid).huge_share > 0.8


def test_postgresql_gets_a_pool_for_its_whole_mapping():
    @contextlib.contextmanager
    def start(*settings):
        with services.postgresql("shared_buffers = 512MB", *settings) as server:
            assert answers(*server.client, "create table t as select repeat('x', 1000) "
                                           "from generate_series(1, 20000)")
            yield server

    with start("huge_pages = off") as server:
        before = describe("postgres")
        needed = subprocess.check_output([*server.client, "show shared_memory_size_in_huge_pages"])
    assert before["runtime"] == "postgresql" and before["shared_bytes"] < 128 * MIB
    follow(before)
    assert int((VM / "nr_hugepages").read_text()) == int(needed) > 256
    with start(*settings_of(before["steps"])):
        after = describe("postgres")
    assert after["hugetlb_bytes"] > 0.8 * (after["hugetlb_bytes"] + after["shared_bytes"])
    with start(*settings_of(after["opt_out_steps"])):
        assert describe("postgres")["hugetlb_bytes"] == 0


def test_mariadb():
    def look(*settings):
        with services.mariadb("innodb_buffer_pool_size = 256M", *settings) as server:
            assert answers(*server.client, "create database d; use d; create table t as "
                           "select seq, repeat('x', 4000) from seq_1_to_30000")
            return describe(server.pid)

    before = look()
    assert before["runtime"] == "mariadb" and before.huge_share < 0.1
    follow(before)
    after = look(*settings_of(before["steps"]))
    assert after["hugetlb_bytes"] > 0.8 * 120 * MIB
    assert after["anon_bytes"] < before["anon_bytes"] - 0.8 * 120 * MIB


def test_mysql_takes_the_pool_that_it_was_given():
    prefix = conda("mysql-server")

    def look(*settings):
        with services.mysql(prefix, "innodb_buffer_pool_size = 256M", *settings) as server:
            return describe(server.pid)

    before = look()
    assert before["runtime"] == "mysql"
    follow(before)
    with services.mysql(prefix, "innodb_buffer_pool_size = 256M",
                        *settings_of(before["steps"])) as server:
        pool = numbers("/proc/meminfo")
        assert not describe(server.pid)["steps"]
    assert pool["HugePages_Free"] - pool["HugePages_Rsvd"] < pool["HugePages_Total"] / 4


def test_mongodb_gets_the_settings_that_it_asks_for(settings, tmp_path):
    def start(launcher):
        (tmp_path / "log").write_text("")
        return Started([conda("mongodb") / "bin/mongod", "--dbpath", tmp_path, "--bind_ip",
                        tmp_path / "socket", "--logpath", tmp_path / "log", "--logappend"],
                       launcher,
                       ready=lambda: "Waiting for connections" in (tmp_path / "log").read_text())

    settings.write(THP / "defrag", "madvise")
    settings.write(THP / "khugepaged/max_ptes_none", 511)
    before, after = rises(start, "never_asked")
    assert before["runtime"] == "mongodb" and "GLIBC" not in before.advice
    assert "[defer+madvise]" in (THP / "defrag").read_text() and after.huge_share > 0.3


def test_a_pool_that_does_not_fit_is_not_reserved():
    with services.postgresql("shared_buffers = 2300MB", "huge_pages = off"):
        assert "nr_hugepages" not in describe("postgres").advice
        assert run_json("plan", "postgres")["services"][0]["decision"] == "impossible"

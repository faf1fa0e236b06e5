"""The guards of a scheduled round, on hosts that are short of CPUs or of memory."""
import os
import re
from pathlib import Path

import pytest

from guest.inside import VM, numbers
from guest.rig import Guest
from support.harness import MIB, Daemon, wait_for
from support.results import latest, wait_for_skip

PLAIN = Guest("6.12", memory=2048)
ISOLATED = Guest("6.1", arguments="isolcpus=1", extra=True)
SIBLINGS = Guest("6.12", arguments="nohz_full=1", siblings=True, extra=True)
pytestmark = pytest.mark.guests(PLAIN)


def serve(*arguments, **options):
    """Emulation is slow, so the budget is large."""
    return Daemon("--no-trace", "--bench.interval=1s", "--bench.budget=60s",
                  "--bench.deadline=90s", "--bench.experiments=chase", *arguments, **options)


def allow_every_cpu():
    os.sched_setaffinity(0, {0, 1})


def round_at_work(daemon):
    """The pid of a round that has chosen its CPU, and that CPU."""
    for pid, name in daemon.children().items():
        try:
            if name == "thpmon-round" and len(os.listdir(f"/proc/{pid}/task")) == 2:
                return pid, os.sched_getaffinity(pid).pop()
        except OSError:
            pass
    return None


def test_a_cgroup_of_128_mib_skips_the_round_and_the_daemon_lives(cgroup):
    group = cgroup("tight", {"memory.max": "128M"})
    with serve(prefix=group.prefix) as daemon:
        assert "half of the cgroup's headroom" in wait_for_skip(daemon, "memory")
        assert not latest(daemon)
    assert numbers(group.path / "memory.events")["max"] == 0


def test_a_parent_cgroups_limit_shrinks_the_round(cgroup):
    parent = cgroup("limited", {"memory.max": "200M"})
    with serve(prefix=cgroup("limited/thpmon").prefix) as daemon:
        results = wait_for(lambda: latest(daemon)).all_ok()
    assert 32 * MIB <= results[0]["size_bytes"] <= 50 * MIB
    assert numbers(parent.path / "memory.events")["max"] == 0


def test_a_round_is_skipped_while_every_cpu_is_busy_and_then_takes_the_idle_one(workload):
    first, _ = workload("spin", cpu=0), workload("spin", cpu=1)
    with serve() as daemon:
        wait_for_skip(daemon, "busy")
        assert not latest(daemon)
        first.stop()
        os.sched_setaffinity(0, {1})
        try:
            assert wait_for(lambda: round_at_work(daemon))[1] == 0
        finally:
            allow_every_cpu()


def test_sigkill_leaves_no_child_and_no_huge_page(settings, cgroup):
    settings.write(VM / "nr_hugepages", 64)
    group = cgroup("doomed")
    with serve("--bench.backing=base,thp,hugetlb", prefix=group.prefix) as daemon:
        wait_for(lambda: numbers(group.path / "memory.stat")["anon_thp"] >= 16 * MIB
                 and round_at_work(daemon))
        daemon.process.kill()
        daemon.process.wait()
    wait_for(lambda: not group.pids())
    wait_for(lambda: (pool := numbers("/proc/meminfo"))["HugePages_Free"] == 64
             and pool["HugePages_Rsvd"] == 0)
    wait_for(lambda: numbers(group.path / "memory.stat")["anon_thp"] == 0)


@pytest.mark.guests(ISOLATED)
def test_an_isolated_cpu_is_left_alone_even_if_it_is_the_only_idle_one(workload):
    neighbour = workload("spin", cpu=0)
    with serve(preexec_fn=allow_every_cpu) as daemon:
        assert "isolated" in wait_for_skip(daemon, "busy")
        assert not latest(daemon)
        neighbour.stop()
        os.sched_setaffinity(0, {1})
        assert wait_for(lambda: round_at_work(daemon))[1] == 0


@pytest.mark.guests(SIBLINGS)
def test_the_sibling_of_a_nohz_full_cpu_is_left_alone():
    siblings = Path("/sys/devices/system/cpu/cpu0/topology/thread_siblings_list").read_text()
    assert re.fullmatch(r"0[-,]1\n", siblings)
    os.sched_setaffinity(0, {1})
    with serve(preexec_fn=allow_every_cpu) as daemon:
        wait_for(lambda: daemon.metrics().get("thpmon_bench_skips_total", reason="busy") >= 3)
        assert not latest(daemon)

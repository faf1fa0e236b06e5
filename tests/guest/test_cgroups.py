"""Scans of real cgroups, while real rounds come and go in one of them."""
import pytest

from guest.rig import Guest
from support.harness import MIB, Daemon, Metrics, run, wait_for

pytestmark = pytest.mark.guests(Guest("6.12", memory=2048))


@pytest.mark.parametrize("wrapper", [[], ["unshare", "--cgroup"]], ids=["host", "namespace"])
def test_rounds_add_nothing_to_the_cgroup_that_they_share(cgroup, workload, settings, wrapper):
    settings.write("/sys/kernel/mm/transparent_hugepage/enabled", "madvise")
    group = cgroup("pods/shared")
    workload("dense", 32, cgroup=group)
    flags = ("--no-trace", "--bench.interval=1s", "--bench.budget=60s", "--bench.deadline=5m",
             "--bench.experiments=chase", "--cgroup.interval=500ms", "--cgroup.include=/pods")
    with Daemon(*flags, prefix=[*group.prefix, *wrapper]) as daemon:
        beside_buffers = []

        def buffers_are_held():
            return "anon_thp 33554432\n" not in (group.path / "memory.stat").read_text()

        def look():
            held = buffers_are_held()
            served, printed = daemon.metrics(), Metrics(run("metrics").stdout)
            sizes = [metrics.get("thpmon_cgroup_thp_anon_bytes", cgroup=name) for metrics, name in
                     ((served, group.name), (served, "/pods"), (printed, group.name))]
            assert set(sizes) <= {32 * MIB, None}
            beside_buffers.append(held and buffers_are_held() and None not in sizes)
            return sum(beside_buffers) >= 3 and served.get("thpmon_bench_rounds_total")

        wait_for(look, 600)

"""Scans of real cgroups."""
import subprocess

import pytest

from guest.inside import THP, under_a_daemon
from guest.rig import Guest
from support.harness import BUILD, MIB, Metrics

pytestmark = pytest.mark.guests(Guest("6.12"))


@pytest.mark.parametrize("wrapper", [[], ["unshare", "--cgroup"]], ids=["host", "namespace"])
def test_a_round_adds_nothing_to_the_cgroup_that_it_shares(cgroup, workload, settings, wrapper):
    settings.write(THP / "enabled", "madvise")
    group = cgroup("pods/shared")
    service = workload("dense", 32, cgroup=group)
    workload("dense", 64, cgroup=group, name="thpmon-round", launcher=under_a_daemon())
    metrics = Metrics(subprocess.check_output(
        [*group.prefix, *wrapper, BUILD / "thpmon", "metrics", "--cgroup.include=/pods",
         "--process.largest=5"], text=True))
    for name in (group.name, "/pods"):
        assert metrics.get("thpmon_cgroup_thp_anon_bytes", cgroup=name) == 32 * MIB
    assert metrics.get("thpmon_holder_resident_bytes", pid=service.pid)
    assert not metrics.find("thpmon_holder_resident_bytes", comm="thpmon-round")

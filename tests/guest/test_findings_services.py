"""Re-enactments that need two nodes, a boot option or a service for the remedy to change."""
from pathlib import Path

import pytest

from guest.inside import THP, VM, WORKLOAD, numbers
from guest.remedies import assert_healthy, look, paste, reenact_partly_unmapped
from guest.rig import Guest
from support.harness import run, run_metrics, wait_for
from support.verdicts import report as judge

pytestmark = pytest.mark.guests(Guest("6.1", nodes=2, memory=2048, systemd=True, extra=True,
                                      arguments="transparent_hugepage=madvise password=sesame"))
OUTPUT = Path("/tmp/database.out")


def restart():
    OUTPUT.unlink(missing_ok=True)
    paste("systemctl restart database")
    wait_for(lambda: OUTPUT.exists() and OUTPUT.read_text(), 600)


@pytest.fixture
def database():
    """Starts database.service on CPU 0, with a heap of so many MiB."""
    def start(size):
        Path("/etc/systemd/system/database.service").write_text(f"""[Unit]
DefaultDependencies=no
[Service]
ExecStart=sh -c 'sleep infinity | {WORKLOAD} heap {size} >{OUTPUT}'
CPUAffinity=0
""")
        paste("systemctl daemon-reload")
        restart()

    yield start
    paste("systemctl stop database")


def test_boot_setting_overridden(workload, settings):
    assert_healthy(look())
    settings.write(THP / "enabled", "always")
    workload("small", 32)
    report = look()
    assert report.severities == {"policy_override": "warning"}
    paste(report.step("policy_override", "/enabled")["command"])
    assert "[madvise]" in (THP / "enabled").read_text()
    assert_healthy(look())


def test_partly_unmapped_thps(workload, cgroup, settings):
    reenact_partly_unmapped(workload, cgroup, settings)


def test_one_node_full_while_another_is_free(database):
    (VM / "drop_caches").write_text("3")
    database(1050)
    report = look()
    evidence = report.finding("node_imbalance")["evidence"]
    assert (evidence["numa_node"], evidence["cgroup"]) == (0, "/system.slice/database.service")
    step = report.step("node_imbalance", "NUMAPolicy")
    paste(step["command"])
    restart()
    assert look().is_clear_of("node_imbalance")
    paste(step["undo"])
    assert not list(Path("/etc/systemd/system/database.service.d").iterdir())


def test_large_heap_that_never_asks(database, tmp_path):
    database(1050)
    report = look()
    assert report.severities["thp_unused"] == "info"
    assert report.finding("thp_unused")["evidence"]["cgroup"] == "/system.slice/database.service"
    assert "/enabled" not in report.finding("thp_unused")["remedy"]  # madvise is set already
    paste(report.step("thp_unused", "GLIBC_TUNABLES")["command"])
    restart()
    assert numbers("/proc/meminfo")["AnonHugePages"] > 500 * 1024
    assert look().is_clear_of("thp_unused")


def test_capture_gives_the_same_counters_and_findings(settings, workload, cgroup, tmp_path):
    settings.write(THP / "enabled", "always")
    settings.write(VM / "nr_hugepages", 150)
    workload("bloat", 190, cgroup=cgroup("cache", {"memory.max": "200M"}))
    run("capture", tmp_path)
    live, saved = look("--window=0"), judge("--root", tmp_path, "--findings.idle-pool-grace=0")
    assert live.severities == {**saved.severities, "thp_bloat": "warning"}  # live, it is measured
    assert saved.unknown == {**live.unknown, "guest_small_pages": "no service was read"}
    assert set(saved.severities) >= {"thp_bloat", "hugetlb_pool", "policy_override"}
    assert (tmp_path / "proc/cmdline").read_text() == "transparent_hugepage=madvise\n"

    def series(*arguments):
        return set(run_metrics("--no-collector.cgroups", *arguments).series)

    assert series() == series("--root", tmp_path)

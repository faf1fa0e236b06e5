"""What the re-enactments of findings share."""
import subprocess

from guest.inside import IN_GUEST, THP
from support import verdicts
from support.harness import MIB


def look(*arguments):
    """The verdict with the default thresholds, but for a guest that has only just booted."""
    report = verdicts.report("--no-trace", "--window=1s", "--findings.idle-pool-grace=0",
                             *arguments)
    print(report)
    return report


def paste(command):
    assert IN_GUEST
    subprocess.run(command, shell=True, check=True)


def assert_healthy(report):
    assert (report["verdict"], report["findings"]) == ("healthy", [])


def reenact_partly_unmapped(workload, cgroup, settings):
    """Linux 6.12 counts such THPs. On 6.1 the rule has only the gap in the memory statistics."""
    settings.write(THP / "khugepaged/max_ptes_none", 0)  # or it would fill the holes
    service = cgroup("service", {"memory.max": "210M"})
    holder = workload("partial", 200, cgroup=service)
    report = look()
    evidence = report.finding("partially_mapped_thp")["evidence"]
    assert report.alarms == {"partially_mapped_thp"}
    assert evidence["cgroup"] == "/service"
    assert 80 * MIB < evidence["unmapped_anon_bytes"] < 110 * MIB
    holder.stop()
    workload("partial", 200, cgroup=service,
             launcher=report.step("partially_mapped_thp", "nothp")["command"])
    assert look().is_clear_of("partially_mapped_thp")

"""What the re-enactments of findings share."""
import contextlib
import json
import subprocess

from guest.inside import IN_GUEST, THP
from support import verdicts
from support.harness import MIB, THPMON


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


@contextlib.contextmanager
def watching(*flags, prefix=()):
    """Watches while the block runs. The list then holds the report."""
    reports = []
    with subprocess.Popen([*prefix, THPMON, "report", "--json", "--window=1h", "--log.level=debug",
                           "--findings.idle-pool-grace=0", *flags], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        def next_reading():
            assert any("took a reading" in line for line in watcher.stderr)

        next_reading()
        yield reports
        for _ in range(3):
            next_reading()
        watcher.terminate()
        reports.append(verdicts.Report(json.loads(watcher.communicate()[0])))
    print(reports[0])


def ends_well(group, *command):
    return subprocess.run(command, input=b"", preexec_fn=group.enter,
                          stdout=subprocess.DEVNULL).returncode == 0

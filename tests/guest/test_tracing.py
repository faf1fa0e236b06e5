"""Real stalls, traced by one daemon that has only CAP_BPF and CAP_PERFMON.

The tests of a boot share that daemon. Memory is fragmented from the first test that asks for it.
"""
import contextlib
import ctypes
import os
import re
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path

import pytest

from guest.inside import (CGROUPS, THP, VM, WORKLOAD, Settings, Workload, numbers, under_a_daemon,
                          vmstat)
from guest.rig import Guest
from support.harness import MIB, Daemon, built_with_bpf, wait_for
from support.top_terminal import Terminal
from support.tracing import (CAP_BPF, ODD_NAMES, as_nobody, capabilities, crowd, public_copy,
                             reload, settled, without_tracepoint)

GUESTS = [Guest(kernel, nodes=2, memory=640, extra=kernel != "6.12")
          for kernel in ("5.10", "6.1", "6.12")]
pytestmark = [pytest.mark.guests(*GUESTS),
              pytest.mark.skipif(not built_with_bpf(), reason="built --without-bpf")]
newer = pytest.mark.guests(*GUESTS[1:])  # they have memory.reclaim

PASSES = "thpmon_compaction_duration_seconds_count"
STALLS, SECONDS = "thpmon_task_stalls_total", "thpmon_task_stall_seconds_total"
LOST = "thpmon_trace_lost_events_total"
ORIGINS = {"direct", "kcompactd", "proactive", "manual", "self"}
SYS_MIGRATE_PAGES = 256


def configure(daemon, trace="", bench="interval = 0"):
    reload(daemon, daemon.config, f"[trace]\n{trace}\n[bench]\n{bench}\n")


@pytest.fixture(scope="module")
def shared():
    # Nothing compacts or migrates unless a test asks for it.
    for path in (VM / "compaction_proactiveness", THP / "khugepaged/defrag",
                 VM.parent / "kernel/numa_balancing"):
        path.write_text("0")
    (THP / "enabled").write_text("madvise")
    with tempfile.TemporaryDirectory() as directory:
        config = Path(directory, "thpmon.conf")
        config.write_text("[bench]\ninterval = 0\n")
        with Daemon("--config", config, "--trace.fallbacks", "--trace.max-series=60",
                    "--cgroup.interval=1h", binary=public_copy(directory),
                    prefix=["prlimit", f"--memlock={16 * MIB}",
                            *as_nobody("bpf", "perfmon")]) as running:
            running.config = config
            yield running


@pytest.fixture
def daemon(shared):
    before = shared.config.read_text()
    yield shared
    if shared.config.read_text() != before:
        reload(shared, shared.config, before)


@pytest.fixture(scope="module")
def fragmented(shared):
    """The second workload takes the few huge pages that the first leaves."""
    with contextlib.ExitStack() as held:
        held.enter_context(Workload("fragment"))
        with Settings() as settings:
            settings.write(THP / "defrag", "never")
            held.enter_context(Workload("dense", 80))
        yield


class Growth:
    """How far the daemon's counters and the kernel's have moved since this was made."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.before = self.after = settled(daemon)

    def read(self):
        self.after = settled(self.daemon)
        return self

    def __call__(self, name, **labels):
        return self.after.total(name, **labels) - self.before.total(name, **labels)

    def origins(self):
        return {origin for origin in ORIGINS if self(PASSES, origin=origin)}


def tasks(daemon, **wanted):
    return [task for task in daemon.json("/api/v1/stalls")["tasks"]
            if wanted.items() <= task.items()]


def events(daemon, comm):
    return [event for event in daemon.json("/api/v1/stalls")["events"] if event["comm"] == comm]


def hit_the_limit(cgroup):
    """Runs a process that its cgroup's limit makes reclaim, and then kills."""
    group = cgroup("system.slice/tight.service", {"memory.max": "4M"})
    done = subprocess.run([WORKLOAD, "small", "8"], preexec_fn=group.enter,
                          env={"WORKLOAD_NAME": "greedy"}, stdin=subprocess.DEVNULL)
    assert done.returncode < 0
    return group


def test_all_that_the_kernel_has_attaches_with_two_capabilities(guest, daemon):
    lacking = {"5.10": {"file_scans", "file_collapses"}, "6.1": {"file_collapses"}, "6.12": set()}
    attached = daemon.metrics().find("thpmon_trace_attached")
    assert len(attached) == 10
    assert {labels["feature"] for labels, value in attached if not value} == lacking[guest.kernel]
    assert os.stat(f"/proc/{daemon.pid}/stat").st_uid == 65534
    assert capabilities(daemon.pid) == CAP_BPF


def as_user(uid):
    return under_a_daemon(f"setpriv --reuid={uid} --regid={uid} --clear-groups")


def test_collapses_in_a_round_are_nobodys(daemon, workload, cgroup, settings):
    def collapses(comm):
        return daemon.metrics().find("thpmon_task_collapses_total", cgroup=group.name, comm=comm)

    settings.write(THP / "khugepaged/scan_sleep_millisecs", 10)
    settings.write(THP / "khugepaged/alloc_sleep_millisecs", 10)
    group = cgroup("system.slice/collapsed.service")
    workload("collapse", 8, name="thpmon-round", cgroup=group, launcher=as_user(0))
    workload("collapse", 8, name="bystander", cgroup=group)
    wait_for(lambda: collapses("bystander"))
    scans = THP / "khugepaged/full_scans"
    enough = int(scans.read_text()) + 1
    wait_for(lambda: int(scans.read_text()) >= enough)
    assert not collapses("thpmon-round")


def test_a_collapse_names_its_target(daemon, settings, workload, cgroup):
    grown, group = Growth(daemon), cgroup("system.slice/heap.service")
    settings.write(THP / "khugepaged/scan_sleep_millisecs", 10)
    workload("collapse", 8, cgroup=group, name="target")
    wait_for(lambda: grown.read()("thpmon_task_collapses_total") == 4)
    grown.read()
    assert grown("thpmon_task_collapses_total", comm="target", cgroup=group.name) == 4
    assert grown("thpmon_khugepaged_collapse_attempts_total", result="succeed") == 4
    wait_for(lambda: grown.read()("thpmon_khugepaged_scans_total", result="succeed") == 4)
    wait_for(lambda: grown.read()("thpmon_khugepaged_scans_total") > 4)  # now they are huge
    results = grown.after.find("thpmon_khugepaged_scans_total")
    assert not [labels for labels, _ in results if not labels["result"][0].isalpha()]


def test_migration_is_counted_by_reason(daemon, workload):
    holder = workload("dense", 16, cpu=0)
    grown = Growth(daemon)
    source, target = (ctypes.byref(ctypes.c_ulong(1 << node)) for node in (0, 1))
    assert ctypes.CDLL(None).syscall(SYS_MIGRATE_PAGES, holder.pid, 64, source, target) >= 0
    grown.read()
    assert grown("thpmon_migration_thps_total", reason="syscall", outcome="migrated") == 8
    assert grown("thpmon_migration_pages_total", reason="syscall", outcome="migrated") == \
        grown("thpmon_vmstat_pgmigrate_success_total") >= 8 * 512


def test_reclaim_at_a_limit_names_the_process_that_it_kills(daemon, cgroup):
    daemon.get("/metrics")
    group = hit_the_limit(cgroup)
    labels = {"kind": "memcg_reclaim", "comm": "greedy", "cgroup": group.name}
    assert daemon.metrics().get(STALLS, **labels) == 0
    metrics, (task,) = daemon.metrics(), tasks(daemon, **labels)
    assert metrics.get(STALLS, **labels) == task["count"] > 0
    assert metrics.get(SECONDS, **labels) == task["seconds"] > 0
    assert metrics.get("thpmon_reclaim_duration_seconds_count", kind="memcg_reclaim") == \
        metrics.total(STALLS, kind="memcg_reclaim") == \
        metrics.total("thpmon_stall_outcomes_total", kind="memcg_reclaim")
    assert metrics.get("thpmon_stall_outcomes_total", kind="memcg_reclaim", outcome="nothing") > 0


@newer
def test_the_others_work_when_a_tracepoint_is_missing(cgroup, tmp_path):
    with Daemon("--bench.interval=0", "--no-collector.cgroups",
                prefix=without_tracepoint("mm_compaction_end", tmp_path)) as daemon:
        hit_the_limit(cgroup)
        metrics = settled(daemon)
        assert daemon.log.count("compaction (mm_compaction_end: not in this kernel)") == 1
    assert metrics.get("thpmon_trace_attached", feature="compaction") == 0
    assert not metrics.find(PASSES) and not metrics.find(STALLS, kind="compaction")
    assert metrics.get(STALLS, comm="greedy", kind="memcg_reclaim") > 0


@newer
def test_services_are_read_from_the_real_tree(daemon, settings, workload, cgroup, tmp_path):
    machine = cgroup(r"machine.slice/machine-qemu\x2d3\x2dweb.scope", {"memory.max": "100M"})
    for parent in CGROUPS, machine.path.parent:
        (parent / "cgroup.subtree_control").write_text("+hugetlb")
    settings.write(VM / "nr_hugepages", 2)
    pool = os.memfd_create("pool", os.MFD_HUGETLB)
    subprocess.run(["fallocate", "-l4M", f"/proc/{os.getpid()}/fd/{pool}"], check=True,
                   preexec_fn=machine.enter)
    workload("dense", 32, cgroup=machine)
    configure(daemon, "# a reload scans at once")
    metrics = wait_for(lambda: (now := daemon.metrics()).find("thpmon_cgroup_info", machine="web")
                       and now)
    os.close(pool)
    stat = numbers(machine.path / "memory.stat")

    def exported(name):
        return metrics.get(f"thpmon_cgroup_{name}", cgroup=machine.name)

    assert exported("thp_anon_bytes") == 32 * MIB
    assert exported("hugetlb_bytes") == 4 * MIB
    assert exported("memory_limit_bytes") == 100 * MIB
    assert exported("thp_file_bytes") == exported("thp_shmem_bytes") == 0
    assert exported("thp_collapses_total") == 0 <= exported("memory_pressure_seconds_total")
    assert 32 * MIB <= exported("anon_bytes") <= exported("memory_usage_bytes") < 40 * MIB
    # The kernel adds up small changes late.
    for name, key in ("thp_faults_total", "thp_fault_alloc"), ("page_faults_total", "pgfault"):
        assert 0 < exported(name) <= stat[key]
    assert exported("page_tables_bytes") > 0


@newer
def test_odd_and_deep_names_break_no_output(daemon, cgroup):
    configure(daemon, "threshold = 0")
    odd = cgroup(os.fsdecode(b'a "b"\x1b[1m\xfe'))
    deep = cgroup("/".join(f"d{level}" for level in range(30)))
    for name in ODD_NAMES:
        crowd("reclaim", 1, name, odd.path / "memory.reclaim", preexec_fn=odd.enter)
    crowd("reclaim", 1, "deep", deep.path / "memory.reclaim", preexec_fn=deep.enter)
    metrics, label = settled(daemon), r'/a "b"\x1b[1m\xfe'
    for shown in ODD_NAMES.values():
        assert metrics.get(STALLS, comm=shown, cgroup=label) > 0
        assert {event["cgroup"] for event in events(daemon, shown)} == {label}
    assert not metrics.find(STALLS, comm="worker") and not events(daemon, "worker")
    assert tasks(daemon, comm="deep")[0]["cgroup"] == "..." + deep.name[deep.name.index("/d6/"):]
    for path in "/metrics", "/metrics.json", "/api/v1/stalls", "/api/v1/report":
        assert daemon.get(path).replace("\n", "").isprintable()


def test_kcompactd_is_woken_by_a_deferred_fault(daemon, fragmented, settings, workload):
    settings.write(THP / "defrag", "defer")
    grown, waker = Growth(daemon), workload("stall", 32)
    wait_for(lambda: waker.again() or grown.read()(PASSES, origin="kcompactd"))
    assert grown.origins() == {"kcompactd"}
    wait_for(lambda: grown.read()("thpmon_kcompactd_wakeups_total") ==
             grown("thpmon_vmstat_compact_daemon_wake_total") > 0)


def test_our_own_round_is_self(daemon, fragmented, tmp_path):
    # So small a guest gets a round only if it seems larger, and at ease.
    claims = {"/proc/meminfo": "MemFree: 700000 kB\nMemAvailable: 700000 kB\n",
              "/proc/pressure/memory": "some avg10=0.00 avg60=0.00 avg300=0.00 total=0\n"}
    for number, (path, text) in enumerate(claims.items()):
        (tmp_path / str(number)).write_text(text)
        subprocess.run(["mount", "--bind", tmp_path / str(number), path], check=True)
    grown = Growth(daemon)
    try:
        configure(daemon, bench="interval = 1s\nexperiments = fault\nbudget = 60s")
        wait_for(lambda: grown.read()(PASSES, origin="self"), 300)
        configure(daemon)
        wait_for(lambda: "thpmon-round" not in daemon.children().values())
    finally:
        subprocess.run(["umount", "--lazy", *claims], check=True)
    assert "direct" not in grown.read().origins()
    assert not [task for task in tasks(daemon) if task["comm"].startswith("thpmon")]


@pytest.mark.parametrize("uid, unit", [(0, "other"), (61184, "thpmon")])
def test_the_round_of_another_daemon_is_self(daemon, fragmented, workload, cgroup, uid, unit):
    grown, group = Growth(daemon), cgroup(f"system.slice/{unit}.service")
    other = workload("stall", 32, name="thpmon-round", cgroup=group, launcher=as_user(uid))
    wait_for(lambda: other.again() or grown.read()(PASSES, origin="self"))
    assert not tasks(daemon, cgroup=group.name, comm="thpmon-round")


def test_another_user_cannot_pose_as_a_round(daemon, fragmented, workload, cgroup):
    group = cgroup("user.slice/system.slice/thpmon.service")
    impostor = workload("stall", 32, name="thpmon-round", cgroup=group, launcher=as_user(4242))
    wait_for(lambda: impostor.again() or tasks(daemon, cgroup=group.name, comm="thpmon-round"))


def test_the_victim_is_the_top_staller(guest, daemon, fragmented, workload, cgroup):
    configure(daemon, "threshold = 0\nevent-rate = 10000")
    group, idle = cgroup("system.slice/database.service"), cgroup("system.slice/idle.service")
    workload("small", 2, cgroup=idle, name="bystander")
    grown, began, since = Growth(daemon), time.monotonic(), time.time()
    victim = workload("stall", 96, cgroup=group, name="victim")
    while vmstat()["compact_stall"] < grown.before.get("thpmon_vmstat_compact_stall_total") + 100:
        victim.again()
    elapsed = time.monotonic() - began
    metrics = grown.read().after

    for name in STALLS, SECONDS:
        labels, _ = max(metrics.find(name, kind="compaction"),  # earlier tests stalled too
                        key=lambda series: grown(name, **series[0]))
        assert (labels["comm"], labels["cgroup"]) == ("victim", group.name)
    assert not metrics.find(STALLS, comm="bystander") + metrics.find(STALLS, cgroup=idle.name)
    assert not tasks(daemon, comm="bystander")
    traced, counted = grown(STALLS, kind="compaction"), grown("thpmon_vmstat_compact_stall_total")
    print(f"{traced} of {counted} compactions, {grown(SECONDS, comm='victim')} of {elapsed} s")
    if guest.kernel == "5.10":  # its compact_stall also counts attempts that were skipped
        assert 0 < traced <= counted
    else:
        assert traced == pytest.approx(counted, rel=0.05)
    assert 0 < grown(SECONDS, comm="victim") <= elapsed
    assert grown(SECONDS, kind="compaction") == pytest.approx(
        grown("thpmon_compaction_duration_seconds_sum", origin="direct"))
    assert grown("thpmon_stall_outcomes_total", kind="compaction", thp_sized="true") >= traced
    assert grown("thpmon_stall_outcomes_total", kind="reclaim", thp_sized="true") >= \
        grown(STALLS, kind="reclaim", comm="victim") > 0
    assert grown(LOST, reason="unpaired") == 0

    outcomes = {"compaction": {"success", "complete", "partial_skipped", "contended"},
                "reclaim": {"reclaimed", "nothing"}}
    seen = events(daemon, "victim")
    assert {event["kind"] for event in seen} == set(outcomes)
    for event in seen:
        assert (event["pid"], event["cgroup"], event["order"]) == (victim.pid, group.name, 9)
        assert event["outcome"] in outcomes[event["kind"]] and event["numa_node"] in (0, 1)
        assert since - 1 < datetime.fromisoformat(event["time"]).timestamp() < time.time() + 1


@newer
def test_top_shows_the_victim_as_it_stalls(fragmented, workload, cgroup):
    victim = workload("stall", 32, cgroup=cgroup("live.service"), name="victim")
    with Terminal("--interval=500ms", "--trace.threshold=0") as terminal:
        wait_for(lambda: "of stalls" in terminal.screen())
        row = r"\n  victim +compaction +[\d.]+% +\d+ +[\d.]+ [mun]?s +/live.service\n"
        wait_for(lambda: victim.again() or re.search(row, terminal.screen()))
        wait_for(lambda: victim.again() or re.search(
            rf"\d\d:\d\d:\d\d +{victim.pid} +victim +\w+ +9 ", terminal.screen()))


def test_compact_memory_is_manual(daemon, fragmented):
    grown = Growth(daemon)
    (VM / "compact_memory").write_text("1")
    assert grown.read().origins() - {"kcompactd"} == {"manual"}
    assert grown(STALLS) == 0


def test_proactive_compaction_is_proactive(daemon, fragmented, settings):
    grown = Growth(daemon)
    settings.write(VM / "compaction_proactiveness", 100)
    wait_for(lambda: grown.read()(PASSES, origin="proactive"))
    assert grown.origins() - {"kcompactd"} == {"proactive"}
    assert grown("thpmon_kcompactd_busy_seconds_total") >= \
        grown("thpmon_compaction_duration_seconds_sum", origin="proactive") * 0.999 > 0
    assert 0 < grown.after.total("thpmon_kcompactd_pages_total") <= \
        grown.after.total("thpmon_migration_pages_total", reason="compaction")


def test_fallbacks_are_counted_on_request(daemon, fragmented):
    series = daemon.metrics().find("thpmon_allocation_fallbacks_total")
    assert sum(value for _, value in series) > 0
    assert {labels[key] for labels, _ in series for key in ("wanted", "taken")} <= {
        "unmovable", "movable", "reclaimable"}


@newer
def test_a_crowd_leaves_everything_bounded_and_complete(daemon, cgroup):
    group, grown = cgroup("crowd", {"cpuset.cpus": 0}), Growth(daemon)
    crowd("reclaim", 4000, "p", group.path / "memory.reclaim", preexec_fn=group.enter)
    configure(daemon, "threshold = 0\nevent-rate = 10000")
    crowd("reclaim", 1000, "q", group.path / "memory.reclaim", preexec_fn=group.enter)
    document, metrics = daemon.json("/api/v1/stalls"), grown.read().after
    reclaims = metrics.get("thpmon_reclaim_duration_seconds_count", kind="memcg_reclaim")

    assert grown(STALLS, kind="memcg_reclaim") >= 5000
    assert metrics.total(STALLS, kind="memcg_reclaim") == reclaims
    assert sum(row["count"] for row in document["tasks"]
               if row["kind"] == "memcg_reclaim") == reclaims
    assert len(metrics.find(STALLS)) <= 60 + 3
    assert 900 < len(document["tasks"]) <= 1000 + 3
    assert len(document["events"]) == 1000
    assert grown("process_resident_memory_bytes") < 4 * MIB


@newer
def test_events_beyond_the_rate_are_counted(daemon, cgroup):
    configure(daemon, "threshold = 0\nevent-rate = 1")
    group, grown = cgroup("burst"), Growth(daemon)
    crowd("reclaim", 200, "burst", group.path / "memory.reclaim", preexec_fn=group.enter)
    grown.read()
    assert grown(LOST, reason="rate_limit") > 0
    kept = [event for event in daemon.json("/api/v1/stalls")["events"]
            if event["cgroup"] == group.name]
    assert len(kept) + grown(LOST, reason="rate_limit") == grown(STALLS)

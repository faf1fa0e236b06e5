"""What only a guest can show of a deployed daemon: clock steps, and the DaemonSet's sandbox."""
import time

import pytest
import yaml

from guest.inside import VM
from guest.rig import Guest
from support.harness import SOURCE, Daemon, wait_for

pytestmark = pytest.mark.guests(Guest("6.1", extra=True))

DAY = 86400


def test_clock_steps_disturb_neither_rounds_nor_findings():
    def rounds():
        return daemon.metrics().get("thpmon_bench_rounds_total")

    with Daemon("--bench.interval=1s", "--bench.budget=100ms", "--findings.interval=200ms",
                "--no-trace") as daemon:
        for step in (400 * DAY, -800 * DAY):
            ended = rounds()
            time.clock_settime(time.CLOCK_REALTIME, time.time() + step)
            wait_for(lambda: rounds() > ended + 1)
            due = wait_for(
                lambda: daemon.metrics().get("thpmon_bench_next_round_timestamp_seconds"))
            assert abs(due - time.time()) < 600
            report = daemon.json("/api/v1/report")
            assert report["verdict"] != "unknown" and 0 < report["window"]["seconds"] < 600
            for path in ("/?since=30m", "/api/v1/history"):
                assert daemon.request(path).status < 500
        assert daemon.metrics().get("thpmon_bench_skips_total", reason="deadline") == 0


def test_a_pool_is_filled_later(settings):
    with Daemon("--bench.interval=0", "--no-trace") as daemon:
        assert daemon.metrics().get("thpmon_hugetlb_pages", page_size=2 << 20) == 0
        settings.write(VM / "nr_hugepages", 3)
        assert daemon.metrics().get("thpmon_hugetlb_pages", page_size=2 << 20) == 3


def test_the_daemonsets_container_sees_the_host(cgroup, workload):
    """Namespaces, mounts and capabilities as the manifest asks; there is no kubelet here."""
    pod = yaml.safe_load((SOURCE / "contrib/kubernetes/daemonset.yaml").read_text())
    pod = pod["spec"]["template"]["spec"]
    container, = pod["containers"]
    volumes = {volume["name"]: volume["hostPath"]["path"] for volume in pod["volumes"]}
    script = [f"mkdir -p {volumes['history']}"]
    script += [f"mount --mkdir --rbind -o {'ro' if mount.get('readOnly') else 'rw'} "
               f"{volumes[mount['name']]} {mount['mountPath']}"
               for mount in container["volumeMounts"]]
    script += [f"findmnt -rRno TARGET {mount['mountPath']} | xargs -n1 mount -o remount,bind,ro"
               for mount in container["volumeMounts"] if mount.get("recursiveReadOnly")]
    script += ["test -e /host/sys/fs/cgroup/cgroup.procs",
               "! (echo max >/host/sys/fs/cgroup/cgroup.max.depth) 2>/dev/null"]
    script += ["mount -t proc proc /proc", "mount -t tmpfs tmpfs /sys/fs/cgroup",
               "mount -t cgroup2 -o ro cgroup2 /sys/fs/cgroup"]
    kept = "".join(f",+{name.lower()}"
                   for name in container["securityContext"]["capabilities"]["add"])
    script += ["export {name}={value}".format(**variable) for variable in container["env"]]
    script += [f'exec setpriv --no-new-privs --bounding-set=-all{kept} "$@"']
    neighbour = cgroup("neighbour")
    workload("dense", 16, cgroup=neighbour)
    prefix = [*cgroup("pod").prefix, "unshare", "--pid", "--kill-child", "--cgroup", "--mount",
              "sh", "-c", " && ".join(script), "sh"]
    flags = [flag for flag in container["args"][1:] if "listen-address" not in flag]
    with Daemon(*flags, "--bench.budget=100ms", prefix=prefix) as daemon:
        try:
            (VM / "compact_memory").write_text("1")
            wait_for(lambda: daemon.metrics().get("thpmon_cgroup_thp_anon_bytes",
                                                  cgroup=neighbour.name))
            wait_for(lambda: daemon.metrics().get("thpmon_bench_rounds_total"))
            wait_for(lambda: daemon.metrics().find("thpmon_storage_size_bytes"))
            metrics = daemon.metrics()
        finally:
            daemon.process.kill()  # unshare passes no SIGTERM on
            daemon.process.wait()
    assert metrics.get("thpmon_compaction_duration_seconds_count", origin="manual") > 0
    assert metrics.get("thpmon_kernel_thread_cpu_seconds_total", thread="khugepaged") is not None
    assert metrics.get("thpmon_bench_skips_total", reason="failed") == 0

"""The shipped DaemonSet under a real kubelet with containerd, and podman's documented line."""
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from guest import containers, units
from guest.inside import CGROUPS
from guest.remedies import look, paste
from guest.rig import Guest
from support.conda import conda, fetch
from support.harness import BUILD, MIB, SOURCE, Metrics, run, run_json, wait_for
from support.verdicts import Report

pytestmark = pytest.mark.guests(
    Guest("6.12", memory=2560, systemd=True, modules="containers", disk="node", extra=True))
PODMAN = pytest.mark.guests(
    Guest("6.12", memory=1536, systemd=True, modules="containers", disk="podman", extra=True))
KUBERNETES = "kubernetes-node", "kubernetes-client", "kubernetes-server"
RENDERED = BUILD / "images/daemonset.yaml"
WASTEFUL = ["private=128", "every=16", "hold"]
CART = "shop/cart-0-node/cache"

CONTAINERD = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/pause:1"
disable_apparmor = true
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
"""
NETWORK = {"cniVersion": "1.0.0", "name": "pods", "plugins": [
    {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}]}
KUBELET = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
           "staticPodPath": "/etc/pods", "cgroupDriver": "systemd", "address": "127.0.0.1",
           "enableServer": False, "makeIPTablesUtilChains": False, "runtimeRequestTimeout": "10m",
           "authentication": {"webhook": {"enabled": False}},
           "authorization": {"mode": "AlwaysAllow"}}


def prepare_on_host():
    containers.runtimes()
    containers.make_images(run("--version").stdout.split()[1])
    if fetch(*KUBERNETES).exists():
        copy = shutil.copytree(SOURCE / "contrib/kubernetes", BUILD / "images/kubernetes",
                               dirs_exist_ok=True)
        file = copy / "kustomization.yaml"
        file.write_text(file.read_text().replace("# - waste", "- waste"))
        RENDERED.write_bytes(subprocess.check_output(
            [fetch(*KUBERNETES) / "bin/kubectl", "kustomize", copy]))


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content))


def static_pod(namespace, name, spec):
    write(f"/etc/pods/{name}.json", {"apiVersion": "v1", "kind": "Pod", "spec": spec,
                                     "metadata": {"namespace": namespace, "name": name}})


def ctr(*arguments, **options):
    return subprocess.run(["ctr", "-n", "k8s.io", *arguments], capture_output=True, text=True,
                          **options)


def container_id(pod):
    links = list(Path("/var/log/containers").glob(f"{pod}*"))
    return links and links[0].stem.rpartition("-")[2]


def in_pod(*command):
    """As kubectl exec runs it: with the container's environment and mounts."""
    return ctr("tasks", "exec", "--exec-id=test", container_id("thpmon"), *command)


@pytest.fixture(scope="module")
def pod():
    """Fetches a path from the daemon. Emulated, the kubelet keeps the CPUs busy, so it is stopped.
    """
    kubelet = conda(*KUBERNETES) / "bin/kubelet"
    containers.install_runtimes()
    write("/etc/containerd/config.toml", CONTAINERD)
    write("/etc/cni/net.d/pods.conflist", NETWORK)
    write("/etc/kubelet.json", KUBELET)
    [template] = [each["spec"]["template"]["spec"] for each in
                  yaml.safe_load_all(RENDERED.read_text()) if each["kind"] == "DaemonSet"]
    template["containers"][0]["args"] += ["--bench.interval=0", "--web.enable-bench-post",
                                          "--cgroup.interval=3s", "--findings.interval=3s",
                                          "--bench.budget=5m", "--bench.deadline=30m"]
    static_pod("thpmon", "thpmon", template)
    static_pod("shop", "cart-0", {"containers": [
        {"name": "cache", "image": "service:1", "args": WASTEFUL,
         "resources": {"limits": {"memory": "400Mi"}}}]})
    paste("systemd-run -q -u runtime -p Delegate=yes -p KillMode=process containerd")
    wait_for(lambda: ctr("version").returncode == 0)
    for image in containers.IMAGES.glob("*.tar"):
        ctr("images", "import", image, check=True)
    paste(f"systemd-run -q -u kubelet {kubelet} --config /etc/kubelet.json")
    wait_for(lambda: container_id("thpmon") and container_id("cart"), 600)
    address = wait_for(lambda: next((
        file.name for file in Path("/var/lib/cni/networks/pods").glob("10.*")
        if units.fetch("/-/healthy", file.name)), None), 300)
    units.systemctl("stop", "kubelet")
    return lambda path, **options: units.fetch(path, address, **options)


def bloated(fetch_path):
    report = Report(json.loads(fetch_path("/api/v1/report") or '{"findings": []}'))
    return "thp_bloat" in report.alarms and report


def test_a_wasteful_pod_gets_the_nodes_verdict_under_its_own_name(pod):
    served, on_node = wait_for(lambda: bloated(pod), 300), look()
    for report in (served, on_node):
        finding = report.finding("thp_bloat")
        assert (report["verdict"], finding["severity"]) == ("warning", "warning")
        assert [finding["subject"][key] for key in ("namespace", "pod", "container")] \
            == CART.split("/")
        assert finding["evidence"]["waste_bytes"] == pytest.approx(120 * MIB, rel=0.04)
        assert finding["summary"].startswith(f"{CART} wastes") and ".d/" not in finding["remedy"]
    assert f"Pod: {CART}" in pod("/") and f"for pod {CART}" in pod("/?since=10m").replace(
        "\n      ", " ")
    assert CART in pod(f"/services/{CART}")


def test_the_alert_names_it(pod, tmp_path):
    wait_for(lambda: bloated(pod), 300)
    series = [{"series": line.rpartition(" ")[0], "values": "1+0x20"}
              for line in pod("/metrics").splitlines()
              if re.match("thpmon_(finding|cgroup_info)", line)]
    write(tmp_path / "test.yml", {
        "rule_files": [str(path) for path in SOURCE.glob("contrib/prometheus/thpmon.[ra]*.yml")],
        "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": [{
            "expr": 'count by (service) (ALERTS{alertstate="firing", id="thp_bloat"})',
            "eval_time": "18m", "exp_samples": [{"labels": f'{{service="{CART}"}}',
                                                 "value": 1}]}]}]})
    paste(f"promtool test rules {tmp_path}/test.yml")
    assert Metrics(pod("/metrics")).find("thpmon_pod_info", namespace="shop", container="cache")


def test_a_pod_is_a_target(pod):
    uid = next(Path("/var/log/pods").glob("shop_*")).name.rpartition("_")[2]
    for target in ("cart-0-node", "shop/cart-0-node", uid):
        assert run_json("services", target)["services"][0]["name"] == CART
    assert CART in in_pod("thpmon", "services").stdout


def test_nothing_of_the_node_is_writable_and_no_log_is_readable(pod):
    mounts = [line.split() for line in in_pod("busybox", "cat", "/proc/mounts").stdout.splitlines()]
    assert {path for _, path, _, options, *_ in mounts if path.startswith("/host/")
            and options.startswith("rw") and not path.startswith("/host/proc/sys/fs/")} == set()
    assert in_pod("busybox", "ls", "/host/proc/sys/fs").stdout == ""
    limit = "/host/sys/fs/cgroup/system.slice/memory.max"
    assert in_pod("busybox", "cat", limit).stdout == "max\n"
    assert in_pod("busybox", "sh", "-c", f"echo 1G >{limit}").returncode
    assert in_pod("busybox", "sh", "-c", "busybox cat /var/log/containers/cart*").returncode
    metrics = Metrics(pod("/metrics"))
    assert {"trace", "cgroups", "numa", "mthp", "kthreads"} <= metrics.working_collectors()


def test_a_round_gives_way_when_the_limit_is_cut(pod):
    [group] = CGROUPS.rglob(f"*{container_id('thpmon')}*")

    def used():
        return int((group / "memory.current").read_text())

    start = used()
    assert pod("/api/v1/benchmarks", data=b"")
    wait_for(lambda: used() > start + 40 * MIB, 300)
    (group / "memory.max").write_text(str(used() + 24 * MIB))
    wait_for(lambda: Metrics(pod("/metrics")).get("thpmon_bench_skips_total", reason="memory"))
    assert "oom_kill 0" in (group / "memory.events").read_text()


@PODMAN
def test_podman_by_the_manual():
    containers.install_runtimes()
    write("/etc/containers/containers.conf", '[engine]\nevents_logger = "none"\n')
    for image in ("thpmon", "service"):
        paste(f"podman load -qi {containers.IMAGES}/{image}.tar")
    neighbour = subprocess.check_output(
        ["podman", "run", "-d", "--network=host", "--memory=400m", "service:1", *WASTEFUL],
        text=True)[:12]
    [line] = re.findall(r"```sh\nsudo (podman run.*?)\n```",
                        (SOURCE / "docs/install.md").read_text(), re.S)
    paste(f"{line} --bench.interval=0")
    assert neighbour in wait_for(lambda: bloated(units.fetch), 300).finding("thp_bloat")["summary"]
    metrics = Metrics(units.fetch("/metrics"))
    assert "trace" in metrics.working_collectors() and metrics.get("thpmon_storage_success")
    alone = subprocess.check_output(["podman", "run", "--network=host", re.search(
        r"thpmon:\d\S+", line)[0], "report", "--json", "--window=1s", "--no-trace"])
    assert "sees only its own container" in json.loads(alone)["summary"]

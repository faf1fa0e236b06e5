"""The manifests on a real API server, which has no Prometheus Operator."""
import contextlib
import json
import shutil
import socket
import subprocess

import pytest
import yaml

from support.busy import running
from support.conda import conda
from support.debs import unpacked
from support.harness import SOURCE, wait_for

MANIFESTS = SOURCE / "contrib/kubernetes"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    programs = conda("kubernetes-node", "kubernetes-client", "kubernetes-server") / "bin"
    etcd = unpacked("etcd", "etcd-server") / "usr/bin/etcd"
    if not etcd.exists():
        pytest.skip("needs Debian's etcd-server")
    work, port = tmp_path_factory.mktemp("api"), free_port()
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (work / "tokens").write_text("secret,admin,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", work / "key"], check=True)

    def call(*arguments, **options):
        return subprocess.run(
            [programs / "kubectl", f"--server=https://127.0.0.1:{port}", "--token=secret",
             "--kubeconfig=/dev/null", "--insecure-skip-tls-verify", f"--cache-dir={work}",
             *arguments], capture_output=True, text=True, **options)

    with contextlib.ExitStack() as stack:
        stack.enter_context(running([
            etcd, f"--data-dir={work}/etcd", f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}", f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}"]))
        stack.enter_context(running([
            programs / "kube-apiserver", f"--etcd-servers={store}", "--bind-address=127.0.0.1",
            f"--secure-port={port}", "--advertise-address=127.0.0.1", f"--cert-dir={work}",
            "--endpoint-reconciler-type=none", f"--token-auth-file={work}/tokens",
            "--service-cluster-ip-range=10.0.0.0/24", "--service-account-issuer=test",
            f"--service-account-key-file={work}/key", "--disable-admission-plugins=ServiceAccount",
            f"--service-account-signing-key-file={work}/key"]))
        wait_for(lambda: call("get", "--raw=/readyz").returncode == 0)
        yield call


def with_components(directory, *components):
    copy = shutil.copytree(MANIFESTS, directory / "manifests")
    text = (copy / "kustomization.yaml").read_text()
    for component in components:
        text = text.replace(f"# - {component}", f"- {component}")
    (copy / "kustomization.yaml").write_text(text)
    return copy


@pytest.mark.parametrize("components", [(), ("waste",)])
def test_one_command_installs_a_pod_that_is_admitted(kubectl, tmp_path, components):
    done = kubectl("apply", "--validate=strict", "-k", with_components(tmp_path, *components))
    assert (done.returncode, done.stderr) == (0, "")
    assert kubectl("-n", "thpmon", "get", "networkpolicy/thpmon").returncode == 0
    template = json.loads(kubectl("-n", "thpmon", "get", "-ojson", "daemonset/thpmon").stdout)
    spec = template["spec"]["template"]["spec"]
    assert ("SYS_PTRACE" in json.dumps(spec)) == bool(components)
    done = kubectl("-n", "thpmon", "create", "--dry-run=server", "-f-", input=json.dumps(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": spec}))
    assert (done.returncode, done.stderr) == (0, "")


def test_the_operators_component_adds_its_objects(kubectl, tmp_path):
    rendered = kubectl("kustomize", with_components(tmp_path, "prometheus-operator"), check=True)
    assert sorted(each["kind"] for each in yaml.safe_load_all(rendered.stdout)
                  if "coreos" in each["apiVersion"]) == ["PodMonitor", *["PrometheusRule"] * 2]

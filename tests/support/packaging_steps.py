"""What the packaging tests share."""
import os
import re
import subprocess

from support.harness import SOURCE, Daemon, wait_for

JOBS = f"-j{os.cpu_count()}"


def step(*command, cwd=None, **environment):
    """Runs a command that must succeed, and returns all that it wrote."""
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout


def check_installation(root, *sources):
    """Runs what the unit under `root` would, where neither our checkout nor `sources` exist."""
    for name in ("thpmon.1*", "thpmon.conf.5*", "completions/thpmon", "thpmon.socket",
                 "docs/operations.md", "docs/status.png", "thpmon.alerts.yml", "thpmon.json"):
        assert list(root.rglob(name)), name
    unit = next(root.rglob("thpmon.service")).read_text()
    binary, conf = re.search(r"^ExecStart=/(\S+) serve --config /(\S+)$", unit, re.M).groups()
    hide = "".join(f"mount -t tmpfs tmpfs '{path}' && " for path in (*sources, SOURCE))
    with Daemon("--config", root / conf, "--bench.budget=100ms", binary=root / binary, cwd="/",
                prefix=["unshare", "--map-root-user", "--mount", "sh", "-c", hide + 'exec "$@"',
                        "sh"]) as daemon:
        assert not os.listdir(f"/proc/{daemon.pid}/root{SOURCE}")
        wait_for(lambda: daemon.metrics().get("thpmon_bench_rounds_total"))
        metrics = daemon.metrics()
    assert metrics.get("thpmon_bench_skips_total", reason="failed") == 0
    assert metrics.get("thpmon_vmstat_pgfault_total") > 0

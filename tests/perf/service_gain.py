#!/usr/bin/python3
"""What services gain by `thpmon trial` and by restarting on each backing, and the trial's error.

    service_gain.py [random|sequential|redis|java|postgres|control|answers]...
"""
import contextlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import at_most, print_table
from support import services
from support.busy import running
from support.harness import BUILD, SOURCE, THPMON, run_json
from support.services import Started, open_directory

BUDGET = os.environ.get("BUDGET", "2m")
CONTROLS = 40
RECIPES = SOURCE / "contrib" / "workloads"


def recipe(name, **knobs):
    return json.loads(subprocess.check_output(
        [RECIPES / name / "run", "--json", "--runs=8"],
        env={**os.environ, **knobs, "THPMON": THPMON}))["results"]


def trial(pid, counter, *flags):
    return run_json("trial", pid, "--yes", f"--budget={BUDGET}", "--counter", counter, *flags)


def reader(order):
    with open_directory() as directory:
        count, steps = f"od -An -tu8 {directory}/count", ["every=1",
                                                          f"work={order}{directory}/count"]
        with services.service("private=512", *steps) as started:
            tried = trial(started.pid, count)
        server = (f"sleep 600 | {services.build_service()} private=512 "
                  f"$([ $THPMON_BACKING = base ] || echo advise=huge) "
                  f"{' '.join(steps)} >{directory}/ready")
        restarted = run_json(
            "compare", f"--budget={BUDGET}", "--server", server, "--ready",
            f"grep ready {directory}/ready && rm {directory}/ready", "--metric=([0-9]+)",
            "--higher-is-better", "--", "sh", "-c",
            f"a=$({count}); sleep 0.7; echo $(($({count}) - a))")
    return restarted["results"], tried


@contextlib.contextmanager
def loaded_redis():
    """Its pid, and the command that counts its work."""
    fill = ("for i = 0, 3999999 do redis.call('set', string.format('key:%012d', i), "
            "string.rep('x', 100)) end")
    with services.redis(mib=0) as server:
        assert services.answers(*server.client, "eval", fill, "0")
        with running(["redis-benchmark", *server.client[1:], "-t", "get", "-r", "4000000", "-l",
                      "-P", "32", "-c", "8", "-n", "100000000"]):
            yield server.pid, (f"redis-cli -s {server.client[2]} info stats | "
                               "sed -n 's/total_commands_processed://p'")


@contextlib.contextmanager
def loaded_java():
    subprocess.run(["javac", "-d", BUILD, RECIPES / "java-server" / "Server.java"], check=True)
    with open_directory() as directory:
        link, program = directory / "socket", ["-cp", BUILD, "Server"]
        with Started(["java", "-XX:+UseG1GC", "-Xms1g", "-Xmx1g", *program, "serve", link, 4096000],
                     ready=link.exists) as server, running(["java", *program, "load", link,
                                                            "3600"]):
            yield server.pid, (f"{sys.executable} -ISc \"import _socket as s; c = s.socket(1); "
                               f"c.connect('{link}'); c.send(b'count\\n'); "
                               "print(int(c.recv(99)))\"")


def both_ways(loaded, name):
    with loaded() as target:
        tried = trial(*target)
    return recipe(name), tried


def postgres():
    """Its buffers are shared memory, which a trial cannot move."""
    if int(Path("/proc/sys/vm/nr_hugepages").read_text()) < 200:
        print("SKIPPED: postgres needs a hugetlb pool of 200 pages")
        return None
    return recipe("postgres", THREADS="1", DURATION="2"), None


def answers():
    """How often a trial within its default budget ends with a verdict."""
    rows = []
    for name, loaded in ("redis", loaded_redis), ("java", loaded_java):
        with loaded() as target:
            for tried in (trial(*target) for _ in range(5)):
                moved = tried["results"][1]
                rows.append([name, show(moved["speedup"]), tried["trial"]["verdict"],
                             f"{tried['trial']['seconds']:.0f}",
                             f"{1000 * moved['longest_pause_seconds']:.0f}"])
                print(*rows[-1], file=sys.stderr)
    print_table("Trials, of which 4 in 5 should have a verdict",
                ["service", "speedup", "verdict", "seconds", "pause, ms"], rows)


def show(speedup):
    return "{estimate:.2f} ({lower:.2f} to {upper:.2f}) {verdict}".format_map(
        {"lower": float("nan"), "upper": float("nan"), **speedup})


def row(name, restarted, tried):
    base, thp = restarted[:2]
    cells = [name, show(thp["speedup"]), f"{thp['huge_ratio']:.0%}",
             f"{thp['peak_memory_bytes'] / base['peak_memory_bytes'] - 1:+.0%}",
             show(restarted[3]["speedup"]) if len(restarted) > 2 else ""]
    if not tried:
        return [*cells, "", "", "", ""]
    moved = tried["results"][1]
    print(tried["trial"], file=sys.stderr)
    return [*cells, show(moved["speedup"]), show(tried["trial"]["work_per_second"]["speedup"]),
            f"{tried['trial'].get('restart_speedup_upper', float('nan')):.2f}",
            f"{1000 * moved['longest_pause_seconds']:.0f}"]


def control():
    """Four at a time, each on a service whose load swells and ebbs with its own period."""
    def one(number):
        with open_directory() as directory, services.service(
                "private=64", "every=1", f"drift={3 + number % 7}",
                f"work=random{directory}/count") as started:
            counter = ["--counter", f"od -An -tu8 {directory}/count"] * (number % 2)
            return run_json("trial", started.pid, "--control", "--budget=6s",
                            *counter)["trial"]["verdict"]

    with ThreadPoolExecutor(4) as pool:
        verdicts = list(pool.map(one, range(CONTROLS)))
    false = sum(verdict in ("faster", "slower") for verdict in verdicts)
    print_table("Trials that move nothing, under a load that drifts",
                ["trials", "same", "inconclusive", "false", "target"],
                [[CONTROLS, verdicts.count("same"), verdicts.count("inconclusive"), false,
                  at_most(false / CONTROLS, 0.05)]])


def main():
    ways = {"random": lambda: reader("random"), "sequential": lambda: reader("sequential"),
            "redis": lambda: both_ways(loaded_redis, "redis"),
            "java": lambda: both_ways(loaded_java, "java-server"), "postgres": postgres}
    names = sys.argv[1:] or [*ways, "control", "answers"]
    for other in (control, answers):
        if other.__name__ in names:
            other()
    results = {name: ways[name]() for name in names if name in ways}
    print_table("The gain on huge pages",
                ["service", "by restarts", "huge", "memory", "its p99",
                 "by a trial, per CPU-second",
                 "per second", "bound", "pause, ms"],
                [row(name, *result) for name, result in results.items() if result])


if __name__ == "__main__":
    main()

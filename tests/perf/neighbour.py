#!/usr/bin/python3
"""What a round does to the tail latency of a Redis under a paced load.

Redis and its client share one CPU, and the round may choose any. Each run has a window with a
round, one without, and a second without as the control, in random order. Two more windows show what
any work on another CPU costs: a loop that stays in its cache, and a plain stream through memory.
"""
import argparse
import array
import bisect
import os
import subprocess
import tempfile
import time
from pathlib import Path

from common import at_most, interleave, median, print_table, quantile, ratio
from support.harness import SOURCE, wait_for
from round_cost import run_round

KEYS = 500000
STAND_INS = {"loop": ["sh", "-c", "while :; do :; done"],
             "stream": ["dd", "if=/dev/zero", "of=/dev/null", "bs=256M"]}


def window(work):
    """Leaves time after it, so that one window does not reach into the next."""
    began = time.monotonic()
    span = work() and (began, time.monotonic())
    time.sleep(0.1)
    return span


def stand_in(command, seconds):
    elsewhere = ["taskset", "-c", str(max(os.sched_getaffinity(0))), "chrt", "--idle", "0"]
    with subprocess.Popen([*elsewhere, *command]) as process:
        time.sleep(seconds)
        assert process.poll() is None, f"{command[0]} ended early"
        process.kill()
    return True


def measure(directory, options):
    link, client, log = directory / "socket", directory / "paced", directory / "latencies"
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", f"-I{SOURCE}", SOURCE / "tests/perf/paced.c",
                    "-o", client, "-lm"], check=True)
    with subprocess.Popen([*pinned, "redis-server", "--port", "0", "--unixsocket", link, "--save",
                           "", "--enable-debug-command", "yes"],
                          stdout=subprocess.DEVNULL) as redis, log.open("wb") as output:
        try:
            wait_for(link.exists)
            subprocess.run(["redis-cli", "-s", link, "debug", "populate", str(KEYS), "key", "100"],
                           check=True, stdout=subprocess.DEVNULL)
            load = subprocess.Popen([*pinned, client, link, str(options.rate), str(KEYS)],
                                    stdout=output)
            began, ended = wait_for(lambda: window(run_round))

            def rest():
                return window(lambda: not time.sleep(ended - began))

            windows = {"round": lambda: window(run_round), "rest": rest, "control": rest}
            for name, command in STAND_INS.items():
                windows[name] = lambda c=command: window(lambda: stand_in(c, ended - began))
            spans = interleave(windows, options.pairs)
            assert load.poll() is None, "the client ended early"
        finally:
            redis.terminate()
    load.wait()
    return spans, array.array("d", log.read_bytes())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--rate", type=int, default=5000, help="requests a second")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        spans, records = measure(Path(directory), options)
    times, latencies = records[::2], records[1::2]
    ran = [i for i, span in enumerate(spans["round"]) if span]
    assert ran, "every round was skipped"
    rows = []
    for share in 0.99, 0.5:
        tail = {name: [1e6 * quantile(latencies[slice(*(bisect.bisect(times, edge)
                                                        for edge in each[i]))], share) for i in ran]
                for name, each in spans.items()}
        for name in "round", "control", *STAND_INS:
            change = ratio(tail[name], tail["rest"])
            judged = (name, share) == ("round", 0.99)
            rows.append([f"p{share * 100:.0f}, {name}", f"{median(tail[name]).estimate:.1f}",
                         f"{median(tail['rest']).estimate:.1f}", change,
                         at_most(change.estimate, 1.05) if judged else ""])
    print_table(f"Redis at {options.rate} requests a second, {len(ran)} pairs",
                ["latency", "us", "us between rounds", "ratio", "target"], rows)


if __name__ == "__main__":
    main()

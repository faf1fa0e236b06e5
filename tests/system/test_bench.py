"""`thpmon bench` on this machine, busy or not: counts, checksums and output, never speed."""
import ctypes
import json
import os
import pty
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.harness import MIB, THPMON, run, run_json
from support.results import Results, bench

PR_SET_THP_DISABLE = 41
NEEDS_NODES = {"locality", "single", "batch", "parallel"}


def needs_huge_pages(results):
    """Whether they come is up to the host; the guests test both outcomes."""
    for result in results.where(backing="thp", status="skipped"):
        pytest.skip(result["reason"])


@pytest.mark.parametrize("command", [
    "memcpy --size=4M", "stream --size=4M", "stride --size=1M", "chase --size=4M",
    "fault --size=4M", "cow --size=4M", "first-touch --size=4M", "migrate --size=4M --threads=1"])
def test_an_experiment_gives_every_listed_case(command):
    listed = {item["name"]: item["cases"] for item in run_json("bench", "--list")["experiments"]}
    results = bench(*command.split())
    cases = [result["case"] for result in results.where(backing="base")]
    assert cases == listed[command.split()[0]]
    results = Results(result for result in results if result["case"] not in NEEDS_NODES)
    for result in results.where(backing="base").all_ok():
        assert result["huge_ratio"] == 0 and "speedup" not in result
    needs_huge_pages(results)
    for result in results.where(backing="thp").all_ok():
        assert result["huge_ratio"] >= 0.9 and result["value"] > 0
        if "pairs" in result:
            speedup = result["speedup"]
            assert speedup["lower"] <= speedup["estimate"] <= speedup["upper"]
            assert "page_faults" in result["counters"]


@pytest.mark.parametrize("size, checksum", [((), -2097152), (("--size=4M",), -524288)])
def test_stride_gives_the_reports_checksums(size, checksum):
    cases = "--case=span-1,span-64,span-4096,span-4096-padded"
    results = bench("stride", "--backing=base", cases, *size).all_ok()
    assert [result["checksum"] for result in results] == [checksum] * 4


@pytest.mark.slow
def test_a_cold_gibibyte_takes_a_fault_for_each_page():
    if b"__asan_init" in THPMON.read_bytes():
        pytest.skip("the sanitizer's shadow memory has faults of its own")
    done = run("bench", "memcpy", "--case=cold", "--size=1G", "--json", status=None)
    if "smaller --size" in done.stderr:
        pytest.skip(done.stderr)
    results = Results(json.loads(done.stdout)["results"])
    needs_huge_pages(results)
    for result in results.all_ok():
        fallbacks = 2 * (1 - result["huge_ratio"]) if result["backing"] == "thp" else 0
        pages = 1024 * MIB / result["page_size_bytes"]
        most = 1.02 * (pages + fallbacks * 1024 * MIB / results[0]["page_size_bytes"])
        assert pages <= result["counters"]["page_faults"] <= most


@pytest.mark.parametrize("size", [
    8193, 100003, 2 * MIB + 4100, pytest.param(35 * MIB + 1, marks=pytest.mark.slow)])
def test_odd_sizes_give_right_answers(size):
    cases = "--case=nontemporal,cold,triad,span-256-padded,random,throughput,first-write,touch"
    bench(f"--size={size}", "--piece=4K", "--backing=base", cases).all_ok()


def test_threads_share_the_arrays():
    results = bench("stream", "--case=triad", "--size=50M", "--threads=3", "--backing=base")
    assert results.all_ok().values("threads") == {3}


def test_an_untouched_source_is_called_an_artefact():
    table = run("bench", "memcpy", "--case=untouched-source", "--size=1M").stdout
    assert "untouched-source: an artefact" in table


def test_a_speedup_is_the_ratio_of_the_values_beside_it():
    results = bench("chase", "stream", "--case=random,triad", "--size=1M", "--backing=base,base")
    chase, chase2, triad, triad2 = results.all_ok()
    assert chase2["speedup"]["estimate"] == pytest.approx(chase["value"] / chase2["value"])
    assert triad2["speedup"]["estimate"] == pytest.approx(triad2["value"] / triad["value"])


def test_a_process_without_thp_is_told_so():
    def disable():
        assert ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0

    needs_huge_pages(bench("chase", "--size=64K"))
    results = bench("chase", "--size=64K", preexec_fn=disable)
    results.where(backing="base").all_ok()
    results.where(backing="thp").all_skipped("PR_SET_THP_DISABLE")


def test_a_sweep_walks_thirds_of_a_power_of_two_and_is_plotted(tmp_path):
    plot = tmp_path / "sweep.svg"
    results = bench("stream", "--sweep", "--size=512K", "--backing=base,base", "--plot", plot)
    assert [result["size_bytes"] for result in results.all_ok()[::2]] == [
        int(2 ** (17 + third / 3)) for third in range(7)]
    texts = set(ElementTree.parse(plot).getroot().itertext())
    assert {"stream triad, by size", "Speedup, with 95% intervals"} <= texts


def test_a_sweep_over_the_most_backings_is_printed_and_plotted(tmp_path):
    plot = tmp_path / "sweep.svg"
    _, titles, *rows = run("bench", "stream", "--sweep", "--size=256K", "--plot", plot,
                           "--backing", ",".join(["base"] * 8)).stdout.splitlines()
    assert (titles.count("base"), titles.count("speedup")) == (8, 7)
    assert [row.count("B/s") for row in rows] == [8] * 4
    assert list(ElementTree.parse(plot).getroot().itertext()).count("base") == 2 * 8


def test_ctrl_c_prints_what_is_finished():
    screen, terminal = pty.openpty()
    with subprocess.Popen([THPMON, "bench", "stream", "--sweep", "--json"], stderr=terminal,
                          stdout=subprocess.PIPE, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(terminal)
        progress = b""
        while b"stream, 256 KiB" not in progress:
            progress += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        results = json.load(process.stdout)["results"]
    os.close(screen)
    assert process.returncode == 1 and 6 <= len(results) < 86


@pytest.mark.parametrize("arguments, status, message", [
    ("memcopy", 2, 'unknown experiment "memcopy": use memcpy, stream'),
    ("chase --case=triad", 2, 'unknown case "triad"'),
    ("chase --backing=base,huge", 2, 'unknown backing "huge"'),
    ("chase --backing=thp-48k", 2, 'unknown backing "thp-48k"'),
    ("chase --backing=" + "base," * 9, 2, "more than 8 backings"),
    ("stride --sweep", 2, "nothing to --sweep"),
    ("first-touch --piece=5000", 2, "multiple of the page size"),
    ("stream --sweep --size=64K", 2, "starts at 128 KiB"),
    ("memcpy --size=100000G", 1, "use a smaller --size"),
    ("chase --plot=/nonexistent/plot.svg", 2, "/nonexistent/plot.svg"),
])
def test_a_bad_request_is_one_clear_line(arguments, status, message):
    done = run("bench", *arguments.split(), status=status)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def test_a_piece_too_large_to_share_is_skipped():
    bench("first-touch", "--size=8M", "--piece=8M").all_skipped("a piece for each thread")


def test_the_default_size_follows_the_last_level_cache():
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    cache = max((int(size.read_text().rstrip("K\n")) * 1024 for size in sizes), default=0)
    result = bench("chase", "--backing=base").all_ok().one()
    assert result["size_bytes"] == pytest.approx(min(max(4 * cache, 128 * MIB), 512 * MIB),
                                                 abs=4 * MIB)

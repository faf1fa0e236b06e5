"""Rounds on a host whose memory is full of page cache."""
import mmap
import os
from pathlib import Path

import pytest

from guest.inside import VM, numbers, vmstat
from guest.rig import Guest
from support.harness import BUILD, MIB, Daemon, wait_for

pytestmark = pytest.mark.guests(Guest("6.12", memory=1280, extra=True),
                                Guest("6.1", memory=1280, extra=True))

LRU_GEN = Path("/sys/kernel/mm/lru_gen/enabled")


@pytest.fixture
def data():
    (VM / "drop_caches").write_text("1")
    with open(BUILD / "tests/guest/sparse", "rb", buffering=0) as file:
        yield file.fileno()


def read(data, start, end):
    for offset in range(start, end, MIB):
        os.pread(data, MIB, offset)


def read_back(data, size):
    """How much of the file's start had been evicted."""
    before = vmstat()["workingset_refault_file"]
    read(data, 0, size)
    return (vmstat()["workingset_refault_file"] - before) * mmap.PAGESIZE


def one_round():
    """Why it stopped, if it did, and the cache that it displaced, if it took memory."""
    pressure = Path("/proc/pressure/memory")
    wait_for(lambda: float(pressure.read_text().split()[1].partition("=")[2]) < 1)
    with Daemon("--no-trace", "--bench.budget=60s", "--bench.stall-budget=1m",
                "--bench.experiments=chase") as daemon:
        wait_for(lambda: daemon.metrics().get("thpmon_bench_rounds_total"), 300)
        return (daemon.json("/api/v1/benchmarks").get("reason", ""),
                daemon.metrics().get("thpmon_bench_displaced_cache_bytes"))


def test_a_round_displaces_cold_cache_and_says_how_much(data, settings):
    if LRU_GEN.exists():  # it cannot tell cold from hot, so on so small a host the round is refused
        settings.write(LRU_GEN, "0x0000")
    hot = 300 * MIB
    for _ in range(3):
        read(data, 0, hot)
    read(data, hot, 1200 * MIB)
    for _ in range(2):
        read(data, 0, hot)
    assert numbers("/proc/meminfo")["MemFree"] * 1024 < 128 * MIB
    reason, displaced = one_round()
    evicted = read_back(data, hot)
    print(reason, f"displaced {displaced / MIB:.0f} MiB, {evicted / MIB:.0f} MiB of it in use")
    assert 0 < displaced <= 128 * MIB
    assert evicted < hot / 100


def test_a_working_set_that_fills_memory_stays(data):
    hot = (numbers("/proc/meminfo")["MemFree"] * 1024 - 160 * MIB) // MIB * MIB
    for _ in range(3):
        read(data, 0, hot)
    reason, displaced = one_round()
    evicted = read_back(data, hot)
    print(reason, displaced, f"of the working set {evicted / MIB:.0f} MiB")
    assert displaced is not None or "inactive cache" in reason
    assert evicted < hot / 100

"""A trial moves only what it can put back, and measures that it did."""
import contextlib
import os
import subprocess
import threading

import pytest

from programs.marks import under_madvise
from support.harness import MIB, THPMON, Daemon, run, run_json, wait_for
from support.services import answers, redis, service
from support.trials import Trial, huge_mib, large_mappings, rollup_mib

pytestmark = [under_madvise, pytest.mark.skipif(os.getuid() != 0, reason="needs root")]
DENSE = "private=32", "every=1"
HUGE = "private=32", "advise=huge", "every=1"
FREES_ZEROES = tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 12)
on_new_kernels = pytest.mark.skipif(not FREES_ZEROES, reason="needs Linux 6.12")


@pytest.mark.parametrize("steps, left_as", [
    (["private=40", "every=1", "lazy=30"], "lazily_freed"),
    pytest.param(["private=32", "zeroes=100", "every=512"], "zeroes", marks=on_new_kernels),
    pytest.param(["private=32", "advise=huge", "zeroes=100"], "zeroes", marks=on_new_kernels),
    pytest.param(["private=32", "every=4"], None, marks=on_new_kernels),
    pytest.param(["private=32", "advise=huge", "every=4"], None, marks=on_new_kernels)])
def test_each_kind_of_block_is_as_it_was_afterwards(steps, left_as):
    with service(*DENSE, *steps) as started:
        before = large_mappings(started.pid)
        found = run_json("trial", started.pid, "--yes", "--budget=1s", "--max-pause=1m")["trial"]
        assert large_mappings(started.pid) == before
    assert found["left"]["as_found"] and found["moved_bytes"] >= 32 * MIB
    assert not left_as or found["not_moved_bytes"][left_as] >= 28 * MIB


def test_holes_take_a_small_part_of_the_room_and_the_fullest_blocks_go_first():
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // MIB
    if total > 128 << 10:
        pytest.skip("the page tables for so large a host would take too long")
    with service(f"private={total}", "every=512") as started:
        error = run("trial", started.pid, "--yes", status=1).stderr
        assert "more holes than a trial may fill" in error and "compare --server" in error
        assert "A restart on huge pages would add" in error
        started.take(*DENSE)
        found = run_json("trial", started.pid, "--yes", "--budget=1s", "--control")
    assert total / 600 < found["trial"]["not_moved_bytes"]["sparse"] / MIB < total / 512
    assert found["results"][1]["memory_change_bytes"] / MIB == pytest.approx(total, rel=0.01)


def test_an_empty_terabyte_is_not_walked():
    with service("private=1048576", *DENSE) as started:
        done = subprocess.run(["sh", "-c", '"$0" trial $1 </dev/null; cat /proc/$$/io', THPMON,
                               str(started.pid)], capture_output=True, text=True)
    assert "This moves 32" in done.stderr
    assert int(done.stdout.split("syscr:")[1].split()[0]) < 20000  # it has 524,288 blocks


@pytest.mark.parametrize("steps, displaced", [(DENSE, 32), (HUGE, 0)])
@pytest.mark.parametrize("offset", [0, 3])
def test_memory_that_moves_meanwhile_is_followed(steps, displaced, offset):
    with service(*steps) as started, Trial(started.pid, budget="8s") as trial:
        with trial.held_while(lambda: huge_mib(started.pid) == displaced):
            started.take(f"remap={offset}")
            trial.interrupt()
        left = trial.result()["left"]
        assert left["as_found"], left
        # Without any trial, a THP that moves off its alignment is no longer mapped as one.
        assert huge_mib(started.pid) == (0 if offset else 32 - displaced)
        assert offset == 0 or "partly mapped" not in run("trial", started.pid, input="",
                                                         status=1).stderr


@pytest.mark.slow
def test_memory_that_is_locked_meanwhile_is_reported():
    with service("private=6", "every=1") as started, Trial(started.pid, budget="8s") as trial:
        with trial.held_while(lambda: huge_mib(started.pid) == 6):
            started.take("lock")
        found = trial.result()
        assert found["unrestored_bytes"] == huge_mib(started.pid) * MIB == 6 * MIB
        assert "locked" in found["left"]["reason"] and "not as it was" in trial.log
    assert trial.status == 1 and not found["left"]["as_found"]


@pytest.mark.slow
def test_the_pages_are_put_back_once_a_child_ends():
    with service(*DENSE) as started, Trial(started.pid, budget="8s") as trial:
        with trial.held_while(lambda: huge_mib(started.pid) == 32):
            started.take("readers=1", "every=1000")  # the writes split half of the mappings
            trial.interrupt()
        trial.wait_until(lambda: trial.log.count("to put its pages back") >= 2)
        started.take("reap")
        assert trial.result()["left"]["as_found"] and huge_mib(started.pid) == 0
        assert "partly mapped" not in run("trial", started.pid, input="",
                                          status=1).stderr


def test_a_second_interrupt_gives_up_on_a_child():
    with service(*DENSE) as started, Trial(started.pid, budget="8s") as trial:
        with trial.held_while(lambda: huge_mib(started.pid) == 32):
            started.take("readers=1")
        wait_for(lambda: trial.interrupt() or trial.process.poll() is not None)
        found = trial.result()
        assert found["left"]["still_huge_bytes"] == huge_mib(started.pid) * MIB == 32 * MIB
    assert trial.status == 1 and "forked" in found["left"]["reason"]


@pytest.mark.slow
def test_a_daemon_blames_no_service_for_a_trial():
    with (service("name=on-trial", "private=256", "every=4", "private=128", "advise=huge",
                  "every=1") as started,
          Daemon("--bench.interval=0", "--no-trace", "--cgroup.interval=0.1s",
                 "--findings.interval=0.1s", "--findings.hold=0", "--findings.bloat-growth=32M",
                 "--services.largest=100") as daemon):
        daemon.wait_for_collector("services")
        run("trial", started.pid, "--yes", "--budget=20s", "--max-pause=1m")
        report = daemon.json("/api/v1/report")
        assert "on-trial" not in daemon.log + str(report["findings"])


@contextlib.contextmanager
def snapshots(server):
    """Each takes about two seconds, and the next starts six seconds after its start."""
    def take():
        while answers(*server.client, "bgsave") and not done.wait(6):
            pass

    done = threading.Event()
    thread = threading.Thread(target=take)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.mark.slow
def test_redis_under_load_and_taking_snapshots_is_measured_and_left_as_it_was():
    def info(key):
        text = subprocess.check_output([*server.client, "info"], text=True)
        return int(text.split(f"\n{key}:")[1].split()[0])

    with redis(settings=["rdb-key-save-delay 5"]) as server:
        directory = server.client[2].parent
        counter = f"redis-cli -s {directory}/socket info stats | sed -n 's/keyspace_hits://p'"
        with subprocess.Popen(["redis-benchmark", "-s", directory / "socket", "-l", "-q", "-P", "8",
                               "-r", "32768", "eval", "redis.call('get', KEYS[1] + 1)", "1",
                               "__rand_int__"], stdout=subprocess.DEVNULL) as load:
            try:
                resident = wait_for(lambda: info("keyspace_hits") > 1e4
                                    and rollup_mib(server.pid, "Anonymous"))
                with snapshots(server):
                    found = run_json("trial", server.pid, "--yes", "--budget=30s",
                                     "--max-pause=1m", "--counter", counter)
            finally:
                load.kill()
        assert info("rdb_saves") >= 1 and huge_mib(server.pid) == 0
        assert rollup_mib(server.pid, "Anonymous") == pytest.approx(resident, rel=0.02)
    base, thp = found["results"]
    assert found["trial"]["left"]["as_found"] and thp["pairs"] >= 3
    assert base["huge_ratio"] < 0.05 and thp["huge_ratio"] > 0.8 and thp["speedup"]["estimate"] > 0


def test_a_reading_during_a_trial_gives_no_advice_and_is_soon_renewed():
    def page():
        return " ".join(daemon.get(f"/services/on-trial@{started.pid}").split())

    with service("name=on-trial", "private=64", "every=1") as started, \
            contextlib.ExitStack() as stack:
        with Trial(started.pid, budget="8s") as trial, \
                trial.held_while(lambda: huge_mib(started.pid) == 64):
            daemon = stack.enter_context(Daemon("--bench.interval=0", "--no-trace",
                                                "--cgroup.interval=1s", "--services.largest=100"))
            daemon.wait_for_collector("services")
            assert "trial was moving its pages" in page() and "Nothing to change" not in page()
        assert "GLIBC_TUNABLES" in wait_for(lambda: "trial was" not in (text := page()) and text)


@on_new_kernels
def test_a_plan_counts_the_same_holes_after_a_trial():
    def growth():
        return run_json("plan", started.pid)["services"][0]["memory_change_bytes"]

    with service(*DENSE, "private=32", "every=4") as started:
        assert growth() == pytest.approx(24 * MIB, rel=0.05)
        done = run("trial", started.pid, "--json", "--yes", "--budget=3s", "--max-pause=1m")
        assert "Verdict: " in done.stderr
        assert growth() == pytest.approx(24 * MIB, rel=0.05)

"""History on disk: what the daemon stores, its faults, and `thpmon history`."""
import json
import os
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.harness import MIB, SOURCE, WRITER, Daemon, run, run_json, wait_for
from support.made_host import FILES, THP, make_host, write
from support.stored import DAY, HOST, minute, stamp, write_days

HTML = {"Accept": "text/html"}
NOW = int(time.time()) // 60 * 60


@pytest.fixture
def days(tmp_path):
    return tmp_path / "days"


@pytest.fixture
def serve(tmp_path, days):
    make_host(tmp_path / "host")
    return lambda *flags, **options: Daemon("--root", tmp_path / "host", f"--storage.path={days}",
                                            "--findings.interval=100ms", *flags, **options)


def stored(days, *flags):
    return run_json("history", "--storage.path", days, *flags)


def stalls(document):
    return round(sum(minute.get("compaction_stalls_per_second", 0) * minute["seconds"]
                     for minute in document["minutes"]))


def has_written(daemon):
    return wait_for(lambda: daemon.metrics().find("thpmon_storage_size_bytes"))


def fails_as(daemon, reason):
    wait_for(lambda: daemon.metrics().find("thpmon_storage_failure", reason=reason))
    assert daemon.metrics().get("thpmon_storage_success") == 0
    assert "History is not being stored" in daemon.get("/", headers=HTML)
    assert "History is not being stored" in daemon.get("/")


def writer_of(daemon):
    return wait_for(lambda: [pid for pid, name in daemon.children().items()
                             if name == WRITER])[0]


def stall(tmp_path, daemon):
    (tmp_path / "new").write_text(FILES["proc/vmstat"].replace("stall 42", "stall 542"))
    (tmp_path / "new").replace(tmp_path / "host/proc/vmstat")
    wait_for(lambda: stalls(daemon.json("/api/v1/history")) == 500)


def test_a_restart_keeps_the_past(tmp_path, days, serve):
    with serve() as daemon:
        stall(tmp_path, daemon)
        write(tmp_path / "host", {f"{THP}/enabled": "[always] madvise never\n"})
        wait_for(lambda: "policy: enabled changed from madvise to always" in daemon.log)
    assert stalls(stored(days)) == 500
    with serve() as daemon:
        assert stalls(daemon.json("/api/v1/history?since=2d")) == 500
        assert "enabled changed from madvise to always" in daemon.get("/?since=1h")
    assert days.stat().st_mode & 0o077 == 0
    for path in days.iterdir():
        assert path.stat().st_mode & 0o077 == 0
    for path in days.glob("*.jsonl"):
        assert [json.loads(line) for line in path.read_text().splitlines()][0]["version"] == 1


@pytest.mark.slow
def test_sigkill_loses_no_finished_minute(tmp_path, days, serve):
    with serve() as daemon:
        stall(tmp_path, daemon)
        has_written(daemon)
        wait_for(lambda: stalls(stored(days)) == 500)
        daemon.process.kill()
        daemon.process.wait()
    with serve() as daemon:
        has_written(daemon)
        assert stalls(daemon.json("/api/v1/history")) == 500


def test_without_a_directory_nothing_is_written(tmp_path):
    with Daemon("--root", make_host(tmp_path)) as daemon:
        assert not daemon.metrics().find("thpmon_storage_success")
    with Daemon("--root", tmp_path, env={"STATE_DIRECTORY": str(tmp_path / "state")}) as daemon:
        has_written(daemon)
    assert stored(tmp_path / "state")["minutes"]


def test_a_torn_line_loses_only_itself(days, serve):
    path = write_days(days, [minute(NOW - 60 * ago, 60) for ago in (2, 1, 0)])[-1]
    path.write_bytes(path.read_bytes()[:-40] + bytes(100))
    with serve() as daemon:
        has_written(daemon)
    found = stored(days)
    assert (stalls(found), found["damaged_lines"]) == (120, 1)
    assert any("start" in minute for minute in found["minutes"])


def test_a_file_that_an_editor_saved_reads_the_same(days):
    [path] = write_days(days, [minute(NOW, 60)])
    clean = stored(days)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n \r\n"))
    assert stored(days) == clean


def test_old_days_go_and_other_files_stay(days, serve):
    old, kept, *_ = write_days(days, [minute(NOW - ago * DAY) for ago in (20, 13, 1)])
    others = {"notes.txt": "mine\n", "thpmon-2001-01-01.jsonl": "not history\n",
              f"thpmon-{stamp(NOW)[:10]}.jsonl": '{"format":"thpmon-history","version":2}\n'}
    write(days, others)
    with serve() as daemon:
        has_written(daemon)
        assert f"deleted {old}: it is older than storage.retention" in daemon.log
    assert kept.exists() and not old.exists()
    assert {name: (days / name).read_text() for name in others} == others
    assert any("version 2" in line for line in stored(days)["left_out"])


def test_a_clock_that_is_weeks_ahead_deletes_nothing(days, serve):
    files = write_days(days, [minute(NOW - ago * DAY) for ago in (31, 30)])
    for _ in range(2):
        with serve() as daemon:
            has_written(daemon)
    assert all(path.exists() for path in files)


@pytest.mark.parametrize("ago", [0, 5])
def test_an_oversized_file_costs_no_day(days, serve, ago):
    files = write_days(days, [minute(NOW - ago * DAY) for ago in range(14)])
    with files[ago].open("a") as file:
        file.write(files[ago].read_text().splitlines(True)[1] * 100_000)
    sizes = [path.stat().st_size for path in files]
    with serve() as daemon:
        has_written(daemon)
    assert sizes[ago] > 31 * MIB and files[ago].stat().st_size == sizes[ago]
    assert all(path.exists() for path in files)
    assert any("start" in minute for minute in stored(days, "--since=1h")["minutes"])


@pytest.mark.parametrize("origin", [
    {"host": "db8"}, {"host": "db8", "machine": "0" * 32, "directory": "1-2-3"}])
def test_another_hosts_files_are_kept_apart(days, serve, origin):
    write_days(days, [minute(NOW - ago * DAY, 60) for ago in (3, 1)])
    theirs = write_days(days, [minute(NOW - ago * DAY, 6000) for ago in (40, 2, 0)], **origin)
    before = [path.read_bytes() for path in theirs]
    with serve("--storage.max-size=1M") as daemon:
        has_written(daemon)
        assert stalls(daemon.json("/api/v1/history?since=60d")) == 120
    assert [path.read_bytes() for path in theirs] == before
    assert (stalls(stored(days)), stalls(stored(days, "--host=db8"))) == (120, 18000)
    assert "from another host, db8" in " ".join(run("history", "--storage.path",
                                                    days).stdout.split())


@pytest.mark.skipif(os.getuid() != 0, reason="needs root")
@pytest.mark.parametrize("machines, keeps_past", [("11", True), ("--", True), ("12", False)])
def test_a_renamed_host_or_a_replaced_pod_keeps_its_past(tmp_path, days, serve, machines,
                                                         keeps_past):
    def as_host(name, machine):
        return ["unshare", "--uts", "--mount", "sh", "-c",
                f"mount -t tmpfs none /etc && hostname {name}"
                + f" && echo {machine * 32} >/etc/machine-id" * (machine != "-") + ' && exec "$@"',
                "sh"]

    with serve(prefix=as_host("old", machines[0])) as daemon:
        stall(tmp_path, daemon)
    with serve(prefix=as_host("new", machines[1])) as daemon:
        has_written(daemon)
        found = daemon.json("/api/v1/history?since=2d")
    assert (stalls(found), found.get("earlier_hosts")) == ((500, ["old"]) if keeps_past
                                                           else (0, None))


def test_files_that_name_only_a_pod_are_read_as_its_successors_past(days, serve):
    files = [path for number, ago in enumerate((40, 2, 0))
             for path in write_days(days, [minute(NOW - ago * DAY, 60)], host=f"pod-{number}")]
    before = [path.read_bytes() for path in files]
    assert stalls(stored(days)) == 180
    with serve() as daemon:
        has_written(daemon)
    assert stored(days)["earlier_hosts"] == ["pod-0", "pod-1", "pod-2"]
    assert stalls(stored(days)) == 180 and [path.read_bytes() for path in files] == before


def test_parallel_requests_get_all_or_503(days, serve):
    def ask(_):
        answer = daemon.request("/api/v1/history?since=14d")
        return answer.status, answer.body.count(b'"seconds"') >= 13 * 1440

    write_days(days, [minute(time) for time in range(NOW - 13 * DAY, NOW, 60)])
    with serve() as daemon, ThreadPoolExecutor(40) as pool:
        answers = set(pool.map(ask, range(40)))
    assert {(200, True)} <= answers <= {(200, True), (503, False)}


def test_several_starts_in_a_minute_are_counted(days):
    write_days(days, [{"time": stamp(NOW), "start": {"time": stamp(NOW + second)}}
                      for second in (1, 1, 20, 40)])
    assert "started 3 times" in " ".join(run("history", "--storage.path", days).stdout.split())


def test_the_cap_evicts_the_oldest_day(days, serve):
    start = (NOW // DAY - 4) * DAY
    files = write_days(days, [minute(time) for time in range(start, start + 4 * DAY, 60)])
    with serve("--storage.max-size=1M") as daemon:
        has_written(daemon)
        assert f"deleted {files[0]}: it is the oldest" in daemon.log
    assert sum(path.stat().st_size for path in days.iterdir()) <= MIB
    assert files[-1].exists() and not files[0].exists()


def test_a_second_daemon_serves_and_takes_over(serve):
    with serve() as first:
        has_written(first)
        with serve() as second:
            fails_as(second, "locked")
            first.process.terminate()
            first.process.wait()
            wait_for(lambda: second.metrics().get("thpmon_storage_success"))


def test_a_full_disk_is_told_and_caught_up_with(days, serve):
    days.write_text("")
    with serve() as daemon:
        fails_as(daemon, "other")
        resource.prlimit(writer_of(daemon), resource.RLIMIT_FSIZE, (10, resource.RLIM_INFINITY))
        days.unlink()
        fails_as(daemon, "full")
        resource.prlimit(writer_of(daemon), resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        wait_for(lambda: daemon.metrics().get("thpmon_storage_success"))
    assert "damaged_lines" not in stored(days)


@pytest.mark.slow
def test_a_disk_that_hangs_holds_up_no_scrape(days, serve):
    days.write_text("")
    with serve() as daemon:
        os.kill(writer := writer_of(daemon), signal.SIGSTOP)
        fails_as(daemon, "slow")
        days.unlink()
        os.kill(writer, signal.SIGCONT)
        wait_for(lambda: daemon.metrics().get("thpmon_storage_success"))


def test_a_span_and_its_gap(days, serve):
    start = NOW - 3 * DAY
    write_days(days, [minute(start + 60 * at, 120 * (at == 70))
                      for at in [*range(10), *range(60, 90)]])
    since, until = stamp(start + 300), stamp(start + 4800)
    found = stored(days, "--since", since, "--until", until)
    assert (found["host"], len(found["minutes"]), stalls(found)) == (HOST, 25, 120)
    assert found["gaps"] == [{"from": stamp(start + 600), "to": stamp(start + 3600)}]
    text = run("history", "--storage.path", days).stdout
    assert "gap: nothing was recorded for 50 min" in text and "pid 4242 postgres" in text
    with serve() as daemon:
        served = daemon.json(f"/api/v1/history?since={since}&until={until}")
    assert (served["minutes"], served["gaps"]) == (found["minutes"], found["gaps"])


def test_format_1_still_opens():
    directory = SOURCE / "tests/fixtures/history-1"
    found = {key: value for minute in stored(directory)["minutes"] for key, value in minute.items()}
    written = {key for path in directory.iterdir() for line in path.read_text().splitlines()[1:]
               for key in json.loads(line)}
    assert {"start", "stopped", "services", "own_round"} <= written <= set(found)
    assert found["start"]["kernel"] and found["own_round"]["results"][0]["speedup"]["estimate"] > 1


@pytest.mark.parametrize("flags, cause", [
    ([], "holds no history"), (["--since=banana"], "banana"),
    (["--since=1h", "--until=2h"], "before until"), (["--storage.path=/no/such"], "/no/such")])
def test_a_bad_request_names_the_cause(tmp_path, flags, cause):
    assert cause in run("history", "--storage.path", tmp_path, *flags, status=2).stderr


def test_diff_shows_the_settings_of_two_captures(tmp_path):
    make_host(tmp_path / "a")
    make_host(tmp_path / "b", {f"{THP}/enabled": "[always] madvise never\n",
                               "proc/sys/vm/compaction_proactiveness": "0\n"})
    assert run_json("diff", "a", "b", cwd=tmp_path)["differences"] == [
        {"key": "enabled", "before": "madvise", "after": "always"},
        {"key": "sysctl_compaction_proactiveness", "before": "20", "after": "0"}]
    assert "enabled: madvise -> always" in run("diff", "a", "b", cwd=tmp_path).stdout
    assert "No recorded setting differs" in run("diff", "a", "a", cwd=tmp_path).stdout
    assert run("diff", tmp_path / "a", tmp_path, status=1).stderr
    assert "and nope is not" in run("diff", "a", "nope", cwd=tmp_path, status=1).stderr
    write(tmp_path / "b", {f"{THP}/enabled": "garbled\n"})
    assert "b: some settings are unknown" in run("diff", "a", "b", cwd=tmp_path).stderr

"""Flags, help and the configuration file."""
import os
import re

import pytest

from support.harness import Daemon, command_names, run
from support.made_host import make_host

CONFIG = """# Replays a host.
root = {root}

[collector]
vmstat = false

[mthp]
all-sizes = true
"""


def refusal(*arguments):
    done = run(*arguments, status=2)
    assert done.stdout == "" and done.stderr.count("\n") == 1
    return done.stderr


def test_version_and_help():
    assert re.fullmatch(r"thpmon \d+\.\d+\.\d+ \(commit \S+\)\n", run("--version").stdout)
    assert run(status=2).stderr == run("--help").stdout
    for command in command_names():
        text = run(command, "--help").stdout
        assert text.startswith(f"Usage: thpmon {command} ")
        assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("arguments, words", [
    ("sevre", 'unknown command "sevre"'),
    ("serve --jsn", 'unknown option "--jsn"'),
    ("serve --bench.int=5m", "unknown option"),
    ("metrics --size=1G", "unknown option"),
    ("serve now", 'unexpected argument "now"'),
    ("serve --bench.interval", "no value"),
    ("serve --bench.interval=5", "a time with its unit"),
    ("serve --bench.experiments=stream,strem", "strem"),
    ("serve --bench.cpus=3-1", "--bench.cpus=3-1"),
    ("serve --web.listen-address=127.0.0.1:99999", "99999"),
    ("serve --no-collector.vmstats", "unknown option"),
    ("serve --config=/nonexistent", "/nonexistent: No such file"),
    ("bench --size=1X", "a size such as"),
])
def test_wrong_usage_is_one_line(arguments, words):
    assert words in refusal(*arguments.split())


@pytest.mark.parametrize("change", [
    lambda text: text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: "\ufeff" + text,
    lambda text: text.rstrip(),
    lambda text: text.replace("\n", "\n\n \t"),
    lambda text: text.replace("[collector]\nvmstat = false", "[ Collector ]\nVMSTAT=No"),
    lambda text: text.replace("false", '"false"  ; too many').replace("true", "on # all"),
], ids=["plain", "CRLF", "CR", "mark", "no last newline", "indented", "case", "quotes, comments"])
def test_the_file_as_people_save_it(tmp_path, change):
    config = tmp_path / "thpmon.conf"
    config.write_bytes(change(CONFIG).format(root=make_host(tmp_path)).encode())
    with Daemon("--config", config) as daemon:
        metrics = daemon.metrics()
    assert metrics.get("thpmon_mthp_events_total", page_size=65536) == 31
    assert not metrics.find("thpmon_vmstat_pgfault_total")


def test_conf_d_is_read_after_the_file_in_the_order_of_its_names(tmp_path):
    (tmp_path / "conf.d").mkdir()
    for name, text in {"thpmon.conf": "interval = 1h\nbudget = 3s",
                       "conf.d/2.conf": "interval = 3h",
                       "conf.d/1.conf": "interval = 2h", "conf.d/3.conf.bak": "nonsense"}.items():
        (tmp_path / name).write_text(f"[bench]\n{text}\n")
    check = "serve", "--config", tmp_path / "thpmon.conf", "--config.check"
    assert re.search(r"interval = 3 ?h(.|\n)*budget = 3 ?s", run(*check).stdout)
    (tmp_path / "conf.d/1.conf").write_text("[bench]\ninterval = soon\n")
    assert "conf.d/1.conf:2" in refusal(*check)


def test_flags_win_wherever_they_stand(tmp_path):
    config = tmp_path / "thpmon.conf"
    config.write_text(CONFIG.format(root=make_host(tmp_path)))
    with Daemon("--collector.vmstat", "--config", config, "--no-mthp.all-sizes") as daemon:
        metrics = daemon.metrics()
    assert metrics.get("thpmon_vmstat_pgfault_total") == 987654321
    assert not metrics.find("thpmon_mthp_events_total", page_size=65536)


@pytest.mark.parametrize("content, words", [
    (b"[bench]\n\nintervall = 5m\n", ':3: unknown key "intervall" under [bench]: use interval,'),
    (b"[findings]\nstall_rate = 5\n", ':2: "stall_rate" is spelt stall-rate'),
    (b"[findings]\nx = 5\n", ':2: unknown key "x" under [findings]: see thpmon serve --help'),
    (b"[bench]\ninterval = soon\n", ":2: interval = soon: expected a time"),
    (b"[bench]\ninterval =\n", ":2: interval = : expected a time"),
    (b"[bench]\ninterval = 5m\ninterval = 1h\n", ':3: "interval" is already set on line 2'),
    (b"[web]\nbudget = 1s\n", ':2: "budget" belongs under [bench]'),
    (b"[benchmarks]\nx = 1\n", ":1: unknown section [benchmarks]"),
    (b"\n[bnech]\n\nbudget = 1s\n", ':2: unknown section [bnech]: use one of ['),
    (b"[findings]\nmemory-short = 10\n", ":2: memory-short = 10: must be at most 1 or 100%"),
    (b"[bench\n", ":1: expected key = value"),
    (b"trace\n", ":1: expected key = value"),
    (b"[bench] interval = 5m\n", ":1: a [section] must be alone"),
    (b"root = " + b"x" * 300 + b"\n", ":1: longer than the limit"),
    (b"#\n" * 40000, "64 KiB"),
    ("trace = false\n".encode("utf-16"), "UTF-8"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_file_names_its_line_and_what_is_allowed(tmp_path, content, words):
    config = tmp_path / "thpmon.conf"
    config.write_bytes(content)
    message = refusal("serve", "--config", config, "--config.check")
    assert str(config) in message and words in message


def test_a_check_shows_the_settings_as_understood(tmp_path):
    config = tmp_path / "thpmon.conf"
    config.write_text("Trace = OFF\n[bench]\ninterval = 1h30m\n[collector]\nnuma = no\n"
                      "[findings]\nmemory-short = 15 %\nunused-size = 2gb\nhold = 15s\n")
    assert sorted(run("serve", "--config", config, "--config.check").stdout.splitlines()[1:]) == [
        "bench.interval = 90 min", "collector.numa = false", "findings.memory-short = 0.15",
        "findings.unused-size = 2 GiB", "trace = false"]


def test_output_that_cannot_be_written_is_a_failure(tmp_path):
    done = run("metrics", "--root", make_host(tmp_path), status=1,
               preexec_fn=lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), 1))
    assert "No space left" in done.stderr

"""What `thpmon compare` measures and says. Verdicts rest on scripted metrics, never on speed."""
import ctypes
import json
import os
import re
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from programs import build_heap
from programs.marks import under_madvise
from support.harness import MIB, run, run_json

TWINS = ("--backing", "base,base")
METRIC = ("--metric", r"score (\S+)")


def compare(*arguments, **options):
    return run_json("compare", *arguments, **options)["results"]


def scored(heap, base, thp):
    """A program on huge pages whose metric is a shell expression for each backing."""
    return (*METRIC, "--", "sh", "-c", f"{heap} dense 32; "
            f"if [ $THPMON_BACKING = base ]; then echo score {base}; else echo score {thp}; fi")


@under_madvise
def test_malloc_gets_huge_pages(heap):
    base, thp = compare("--runs", 6, "--", heap, "dense", 128)
    assert (base["backing"], base["huge_ratio"], "speedup" in base) == ("base", 0, False)
    assert (thp["backing"], thp["status"], thp["pairs"], thp["unit"]) == ("thp", "ok", 6, "seconds")
    assert thp["huge_ratio"] > 0.9
    assert thp["speedup"]["lower"] <= thp["speedup"]["estimate"] <= thp["speedup"]["upper"]
    assert base["counters"]["page_faults"] > 10 * thp["counters"]["page_faults"]
    assert 128 * MIB <= base["max_rss_bytes"] < 140 * MIB
    assert base["user_seconds"] + base["system_seconds"] > 0


@under_madvise
def test_a_sparse_heap_shows_its_cost(heap):
    base, thp = compare("--runs", 1, "--", heap, "sparse", 128)
    assert thp["max_rss_bytes"] > 120 * MIB > 4 * base["max_rss_bytes"]
    assert re.search(r"thp .* 1\d\d(\.\d)? MiB +[\d.]+x",
                     run("compare", "--runs", 1, "--", heap, "sparse", 128).stdout)


@under_madvise
def test_a_partial_share_is_shown_and_compared(heap):
    _, thp = compare("--runs", 1, "--", heap, "dense", 32, 64)
    assert 0.25 < thp["huge_ratio"] < 0.4 and thp["pairs"] == 1


@under_madvise
def test_the_whole_tree_is_sampled_and_base_binds_all_of_it(heap):
    base, thp = compare("--runs", 1, "--", "sh", "-c", f"sh -c '{heap} advised 64; :'; :")
    assert base["huge_ratio"] == 0 and thp["huge_ratio"] > 0.8


@under_madvise
@pytest.mark.parametrize("kind, flags, advice", [
    ("own", [], "does not come from glibc's malloc"),
    ("own", ["-static"], "static binary"),
    ("shared", [], "shmem_enabled"),
])
def test_no_huge_pages_no_speedup(tmp_path, kind, flags, advice):
    base, thp = compare("--runs", 2, "--", build_heap(tmp_path, *flags), kind, 64)
    assert (base["status"], base["pairs"], thp["status"]) == ("ok", 2, "skipped")
    assert thp["huge_ratio"] < 0.1 and "speedup" not in thp and advice in thp["reason"]


@under_madvise
@pytest.mark.parametrize("flags", [[], ["--env", "thp:MALLOC_CONF=thp:always"]])
def test_jemalloc_gets_its_switch(tmp_path, flags):
    _, thp = compare("--runs", 1, *flags, "--",
                     build_heap(tmp_path, "-l:libjemalloc.so.2"), "dense", 64)
    assert thp["huge_ratio"] > 0.8


@under_madvise
def test_an_inherited_ban_on_thp_is_lifted(heap):
    _, thp = compare("--runs", 1, "--", heap, "dense", 64,
                     preexec_fn=lambda: ctypes.CDLL(None).prctl(41, 1, 0, 0, 0))
    assert thp["huge_ratio"] > 0.9


@under_madvise
def test_a_tiny_program_gets_no_speedup():
    _, thp = compare("--runs", 1, "--", "true")
    assert thp["status"] == "skipped" and "speedup" not in thp
    assert re.search("too short to sample|too little memory", thp["reason"])


@under_madvise
@pytest.mark.parametrize("value, flags, speedup, verdict", [
    (5, [], 2, "faster"), (20, [], 0.5, "slower"), (10, [], 1, "same"),
    (20, ["--higher-is-better"], 2, "faster"),
])
def test_a_clear_verdict_ends_it_at_the_first_look(heap, value, flags, speedup, verdict):
    base, thp = compare(*flags, "--budget", "1h", *scored(heap, 10, value))
    assert (base["value"], thp["value"], thp["unit"], thp["pairs"]) == (10, value, "metric", 9)
    assert thp["speedup"] == {"estimate": speedup, "lower": speedup, "upper": speedup,
                              "verdict": verdict}


@under_madvise
def test_one_odd_pair_puts_the_verdict_off(heap, tmp_path):
    odd = f"$(echo >>{tmp_path}/n; [ $(wc -l <{tmp_path}/n) = 6 ] && echo 20 || echo 5)"
    _, thp = compare("--budget", "1h", *scored(heap, 10, odd))
    assert thp["pairs"] > 9 and thp["speedup"]["verdict"] == "faster"


@under_madvise
def test_timed_runs_that_lose_their_huge_pages_are_counted(heap, tmp_path):
    script = ("echo >>$THPMON_BACKING; case $(wc -l <$THPMON_BACKING) in 6|7) kind=own;; esac; "
              f"exec {heap} ${{kind:-dense}} 32")
    base, thp = compare("--runs", 6, "sh", "-c", script, cwd=tmp_path)
    assert "2 of its timed runs missed" in thp["reason"] and "reason" not in base


def test_the_budget_ends_it():
    _, twin = compare(*TWINS, "--budget", "1ms", "--", "sleep", "0.01")
    assert twin["pairs"] == 1 and "speedup" not in twin  # a single pair tells nothing
    assert "raise --budget" in twin["reason"]


@under_madvise
def test_each_run_is_prepared_and_pairs_are_shuffled(heap, tmp_path):
    compare("--runs", 30, "--prepare", "echo prepare $THPMON_BACKING >>log", "--", "sh", "-c",
            f"echo run $THPMON_BACKING >>log; [ $(wc -l <log) -gt 14 ] || exec {heap} dense 32",
            cwd=tmp_path)
    lines = (tmp_path / "log").read_text().splitlines()
    assert [line.replace("prepare", "run") for line in lines[::2]] == lines[1::2]
    runs = lines[-120:][1::2]
    assert set(zip(runs[::2], runs[1::2])) == {("run base", "run thp"), ("run thp", "run base")}


@pytest.mark.parametrize("backing, inherited, flags, expected", [
    ("base", "", [], ""),
    ("thp", "", [], "glibc.malloc.hugetlb=1"),
    ("thp", "glibc.malloc.check=0", [], "glibc.malloc.check=0:glibc.malloc.hugetlb=1"),
    ("base", "glibc.malloc.hugetlb=2", [], "glibc.malloc.hugetlb=2:glibc.malloc.hugetlb=0"),
    ("hugetlb-1g", "", [], "glibc.malloc.hugetlb=1073741824"),
    ("thp", "", ["--env", "THP:GLIBC_TUNABLES=a=1"], "a=1:glibc.malloc.hugetlb=1"),
    ("thp", "", ["--env", "thp:GLIBC_TUNABLES=glibc.malloc.hugetlb=0"], "glibc.malloc.hugetlb=0"),
])
def test_tunables(backing, inherited, flags, expected):
    done = run("compare", "--backing", backing, "--runs", 1, "--verbose", *flags, "--", "printenv",
               "THPMON_BACKING", "GLIBC_TUNABLES", env={**os.environ, "GLIBC_TUNABLES": inherited})
    assert done.stderr.split("\n")[:2] == [backing, expected]


def test_arguments_arrive_as_given():
    words = ["a b", "$HOME", "*", "", "--json", "{other}", ";"]
    done = run("compare", "--backing", "base", "--runs", 1, "--verbose", "printf", "<%s>", *words)
    assert done.stderr.startswith("".join(f"<{word}>" for word in words))


def test_parameters_give_a_row_each(tmp_path):
    plot = tmp_path / "plot.svg"
    results = compare("--parameter-list", "a", "1,2", "--parameter-list", "b", "3,4", *TWINS,
                      "--env", "base:B={b}", "--runs", 2, "--plot", plot, *METRIC,
                      "--", "sh", "-c", "echo score {a}$B")
    assert [(result["case"], result["value"]) for result in results[1::2]] == [
        ("a=1 b=3", 13), ("a=1 b=4", 14), ("a=2 b=3", 23), ("a=2 b=4", 24)]
    assert "a=2 b=4" in "".join(ElementTree.parse(plot).getroot().itertext())


@under_madvise
def test_a_note_for_every_row_is_given_once(heap):
    text = run("compare", "--parameter-list", "n", "32,34", "--runs", 1,
               heap, "dense", "{n}").stdout
    assert text.count("raise --runs") == 1 and "\n  thp: a verdict takes" in text


def test_standard_input(tmp_path):
    (tmp_path / "in").write_text("score 7\n")
    assert compare(*TWINS, "--runs", 2, "--input", tmp_path / "in", *METRIC, "cat")[1]["value"] == 7
    with open(tmp_path / "in") as file:
        done = run("compare", *TWINS, *METRIC, "cat", stdin=file, status=1)
    assert "use --input" in done.stderr and "did not match" in done.stderr


@pytest.mark.parametrize("script", [
    "echo score 3; head -c 30M /dev/zero; seq 100000 >&2",
    "head -c 30M /dev/urandom | tr -d s; printf '\\nscore 3' >&2",
])
def test_a_metric_amid_huge_output(script):
    assert compare("--backing", "base", "--runs", 1, *METRIC, "sh", "-c", script)[0]["value"] == 3


@pytest.mark.parametrize("arguments, message", [
    (["/no/such"], "cannot run /no/such: No such file"),
    (["sleep 1"], "there is no shell"),
    (["/etc/passwd"], "Permission denied"),
    (["sh", "-c", "echo oops >&2; exit 3"], 'exit status 3; its last line was "oops"'),
    (["sh", "-c", "kill -KILL 0"], "killed by signal 9"),
    (["--prepare", "echo no; false", "true"], '--prepare failed with exit status 1; its last'),
    ([*METRIC, "echo", "rate 1"], 'did not match any line of the output; its last line was "rate'),
    ([*METRIC, "echo", "score 0"], "not above zero"),
    ([*METRIC, "echo", "score high"], '"high", which is not a number'),
    (["--prepare", "echo score 1", *METRIC, "true"], "did not match"),
])
def test_failures_name_their_cause(arguments, message):
    done = run("compare", "--json", *arguments, status=1)
    base, thp = json.loads(done.stdout)["results"]
    assert (base["status"], thp["status"]) == ("failed", "skipped")
    assert message in base["reason"] and message in done.stderr


def test_a_failure_keeps_the_finished_pairs_and_the_other_rows(tmp_path):
    script = "echo >>{n}; echo score 2; [ {n} = good ] || [ $(wc -l <{n}) -lt 20 ]"
    results = compare(*TWINS, "--runs", 12, "--parameter-list", "n", "bad,good", *METRIC,
                      "sh", "-c", script, cwd=tmp_path, status=1)
    assert sorted(result["status"] for result in results[:2]) == ["failed", "ok"]
    assert 4 <= results[1]["pairs"] <= 8 and results[1]["speedup"]["estimate"] == 1
    assert (results[3]["status"], results[3]["pairs"]) == ("ok", 12)


def test_the_title_can_be_pasted_into_a_shell():
    command = ["true", "a;b", "it's $HOME", "", "*", "--size=1"]
    title = run("compare", *TWINS, "--runs=1", "--", *command).stdout.splitlines()[0]
    shown = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {title}"], text=True)
    assert shown.splitlines() == command


def test_foreign_text_stays_text():
    arguments = ["--parameter-list", "n", "<\x1b[2J\udcff>", "sh", "-c", "echo '{n}' >&2; false"]
    for flags in ([], ["--json"]):
        done = run("compare", *flags, *arguments, status=1)
        assert "\x1b" not in done.stdout + done.stderr and "xff" in done.stdout


@pytest.mark.parametrize("arguments, message", [
    (["--backing", "giant"], "unknown backing"),
    (["--env", "A=1"], "BACKING:NAME=VALUE"),
    (["--env", "hugetlb:A=1"], "not in --backing"),
    (["--metric", "took"], "one capture group"),
    (["--higher-is-better"], "needs --metric"),
    (["--runs", "0"], "runs"),
    (["--input", "/no/such"], "No such file"),
    (["--input", "/dev/null"], "plain file"),
    (["--parameter-list", "m", "1,2"], "is not used"),
    (["--parameter-list", "n", "1,,2"], "empty value"),
    (["--parameter-list", "n", "1,2,1"], "a value twice"),
    (["--parameter-list", "n", "x" * 200], "longer than"),
    (["--parameter-list", "n", ",".join(map(str, range(1001)))], "more than 1,000"),
    (["--plot", "/no/such/plot.svg"], "/no/such/plot.svg: No such"),
    (["--plot", "."], "Is a directory"),
])
def test_mistakes_are_found_before_anything_runs(tmp_path, arguments, message):
    done = run("compare", *arguments, "--", "touch", "{n}", cwd=tmp_path, status=2)
    assert message in done.stderr and not list(tmp_path.iterdir())


def test_a_command_is_needed():
    assert "COMMAND" in run("compare", status=2).stderr.upper()

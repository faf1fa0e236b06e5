"""`thpmon diff`. The files in fixtures/saved are a stored format: never regenerate them."""
import gzip
import json
import random

import pytest

from support.harness import SOURCE, run, run_json

SAVED = SOURCE / "tests" / "fixtures" / "saved"


def document(*values, host=None, **keys):
    """One result for each run."""
    return {"schema": 1, "host": host or {}, "results": [
        {"benchmark": "chase", "case": "random", "backing": "thp", "size_bytes": 1 << 28,
         "threads": 1, "status": "ok", "unit": "seconds", "value": value, "run": number, **keys}
        for number, value in enumerate(values, 1)]}


@pytest.fixture
def files(tmp_path):
    def write(*contents):
        paths = [tmp_path / "before.json", tmp_path / "after.json"]
        for path, content in zip(paths, contents):
            path.write_bytes(content if isinstance(content, bytes)
                             else json.dumps(content).encode())
        return paths
    return write


@pytest.mark.parametrize("unit, factor, verdict", [
    ("seconds", 0.5, "faster"), ("seconds", 2, "slower"), ("seconds", 1, "same"),
    ("bytes/s", 2, "faster"), ("ratio", 0.5, "slower"), ("seconds", 1.06, "slower"),
])
def test_verdicts(files, unit, factor, verdict):
    values = [0.99, 1, 1.01]
    paths = files(document(*values, unit=unit), document(*(factor * v for v in values), unit=unit))
    [change] = run_json("diff", *paths)["results"]
    assert change["speedup"]["verdict"] == verdict
    assert change["speedup"]["estimate"] == pytest.approx(1 / factor if unit == "seconds"
                                                          else factor)
    # Student's t for 4 degrees of freedom, times the standard error of a difference of 3 and 3.
    assert change["speedup"]["upper"] / change["speedup"]["estimate"] == pytest.approx(
        1.02293, abs=1e-4)
    assert f"1 {verdict}" in run("diff", *paths).stdout


def test_the_spread_between_runs_counts_and_not_that_within(files):
    def side(factor):
        return {"schema": 1, "results": [
            {**result, "lower": result["value"], "upper": result["value"]}
            for case in range(400) for result in document(
                *(factor * noise.lognormvariate(0, 0.1) for _ in range(5)), case=str(case)
            )["results"]]}

    def verdicts(factor):
        changes = run_json("diff", *files(side(1), side(factor)))["results"]
        assert {change["after"]["runs"] for change in changes} == {5}
        return [change["speedup"]["verdict"] for change in changes]

    noise = random.Random(1)
    unchanged = verdicts(1)
    assert unchanged.count("faster") + unchanged.count("slower") <= 0.05 * 400
    assert verdicts(1.5).count("slower") >= 0.95 * 400


def test_one_run_gives_no_verdict(files):
    twins = document(1, 1.01, run=1)
    for paths in (files(twins, document(2, 2.1)), files(document(1), document(2))):
        [change] = run_json("diff", *paths)["results"]
        assert list(change["speedup"]) == ["estimate"] and "--repeat" in change["reason"]
        text = run("diff", *paths).stdout
        assert "--repeat" in text and "slower" not in text


def test_appended_documents_are_runs(files):
    def appended(*values):
        return b"\n".join(json.dumps(document(v, host={"n": v})).encode() for v in values)

    done = run("diff", "--json", *files(appended(1, 1.01, 1.02), appended(2, 2.01)))
    [change] = json.loads(done.stdout)["results"]
    assert (change["before"]["runs"], change["speedup"]["verdict"]) == (3, "slower")
    assert "had different settings" in done.stderr


def test_settings_that_differ(files):
    paths = files(document(1, host={"kernel": "6.1", "thp": {"a": "x", "b": 1}, "gone": [1, 2]}),
                  document(1, host={"kernel": "6.12", "thp": {"a": "y", "b": 1}, "new": True}))
    assert run_json("diff", *paths)["differences"] == [
        {"key": "kernel", "before": "6.1", "after": "6.12"},
        {"key": "thp.a", "before": "x", "after": "y"},
        {"key": "gone", "before": "1 2"}, {"key": "new", "after": "true"}]
    assert "  kernel: 6.1 -> 6.12\n" in run("diff", *paths).stdout


@pytest.mark.parametrize("later, reason", [
    (document(1, 1, status="skipped", reason="THP policy is never"), "skipped after: THP policy"),
    (document(0, 0), "not above zero"),
])
def test_a_row_without_a_ratio_says_why(files, later, reason):
    later["results"] += document(1, backing="base")["results"]
    change, extra = run_json("diff", *files(document(1, 1), later))["results"]
    assert "speedup" not in change and reason in change["reason"]
    assert extra["reason"] == "not measured before"


def test_runs_that_lack_a_row_are_counted(files):
    later = document(1, 1, 1)
    later["results"][1]["status"] = "skipped"
    text = run("diff", *files(document(1, 1), later)).stdout
    assert "only 2 of the 3 runs after" in text and "runs before" not in text


@pytest.mark.parametrize("spread, lines", [(1.1, 1), (30, 2)])
def test_the_longest_verdict_stays_whole(files, spread, lines):
    noisy = document(1e9, 1e9 * spread, 1e9 / spread)
    row = run("diff", *files(noisy, noisy)).stdout.partition("1.00x")[2].partition("\n\n")[0]
    assert row.split()[-1] == "inconclusive" and len(row.splitlines()) == lines


def test_text_is_fit_for_mail(files):
    odd = "größe \x1b[2J " + "x" * 90
    text = run("diff", *files(document(1e-9, 1e9, case=odd, host={odd: odd * 5}),
                              document(1e-300, 1e300, case=odd))).stdout
    for line in text.splitlines():
        assert len(line) <= 72 and line.isascii() and line.isprintable() and line == line.rstrip()


@pytest.mark.parametrize("content, message", [
    (b"", "holds no results"),
    (b"backing  value\n", "line 1: not JSON"),
    (b'{"schema": 1,\n"results": [{', "line 2: the JSON is damaged or cut off"),
    (json.dumps(document(1)).encode() + b"\ndone", "line 2: not JSON"),
    (json.dumps(document(1)).encode("utf-16"), "save it as UTF-8"),
    (gzip.compress(b"{}", mtime=0), "is binary"),
    (b"[" * 5000, 'lacks "schema"'),
    ([1], 'lacks "schema"'),
    ({"schema": 1, "metrics": {}}, 'lacks "results"'),
    ({**document(1), "schema": 2}, "use a newer one"),
    ({"schema": 1, "results": [7]}, "result 1"),
    (document(1, unit="furlongs"), '"unit"'),
    (document(1, case="other"), "do not match"),
    (document(1, size_bytes=1 << 20), "the same --size"),
    ({**document(1), "program": {"metric": "(.)"}}, "differ in --metric"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_files(files, content, message):
    done = run("diff", *files(document(1), content), status=1)
    assert message in done.stderr and not done.stdout


@pytest.mark.parametrize("paths, status, message", [
    (["/no/such"] * 2, 1, "/no/such: No such file"), (["/", "x"], 1, "is a directory"),
    (["/dev/zero"] * 2, 1, "limit of 64"), (["one.json"], 2, "AFTER.json"),
])
def test_bad_paths(paths, status, message):
    assert message in run("diff", *paths, status=status).stderr


@pytest.mark.parametrize("name, case", [("bench-1.json", "chase"), ("compare-1.json", "compare")])
def test_saved_files_still_open_also_after_windows(files, name, case):
    content = (SAVED / name).read_bytes()
    report = run_json("diff", *files(content, b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n")))
    values = [result["value"] for result in json.loads(content)["results"][1::2]]
    base, thp = report["results"]
    assert (report["differences"], base["benchmark"], thp["backing"]) == ([], case, "thp")
    assert thp["after"] == {"runs": 2, "value": pytest.approx((values[0] * values[1]) ** 0.5)}


@pytest.mark.parametrize("flags, verdict", [([], "slower"), (["--higher-is-better"], "faster")])
def test_a_planted_change_in_compare(files, flags, verdict):
    def record(score):
        return run("compare", "--json", "--backing", "base", "--runs", 1, "--repeat", 2, *flags,
                   "--metric", "(.+)", "echo", score).stdout.encode()

    report = run_json("diff", *files(record(10), record(15)))
    assert report["results"][0]["speedup"]["verdict"] == verdict
    assert {"key": "program.command", "before": "echo 10", "after": "echo 15"} in report[
        "differences"]


def test_todays_bench_opens(files):
    content = run("bench", "chase", "--size", "4M", "--backing", "base", "--repeat", 2,
                  "--json").stdout.encode()
    for change in run_json("diff", *files(content, content))["results"]:
        assert change["before"]["runs"] == 2 and change["speedup"]["estimate"] == 1


def test_a_duplicated_result_is_no_second_run(files):
    def twice(value):
        return 2 * (json.dumps(document(value, time="2026-01-05T10:00:00.123Z")) + "\n").encode()

    paths = files(twice(1), twice(1.05))
    [change] = run_json("diff", *paths)["results"]
    assert "verdict" not in change["speedup"]
    assert change["before"] == {"value": 1, "runs": 1, "duplicates": 1}
    assert "1 duplicate before left out" in run("diff", *paths).stdout


def test_runs_of_another_kernel_are_not_pooled(files):
    mixed = "".join(json.dumps(document(*values, host={"kernel": kernel}))
                    for kernel, values in (("6.1", [1, 1.01]), ("6.12", [5, 5.01, 5.02])))
    paths = files(mixed.encode(), document(1, 1.01, host={"kernel": "6.1"}))
    found = run_json("diff", *paths)
    assert found["before"]["runs_left_out"] == 3
    assert found["results"][0]["before"]["value"] == pytest.approx(1.005, abs=0.001)
    assert "different command or kernel" in " ".join(run("diff", *paths).stdout.split())


@pytest.mark.parametrize("gap, verdict", [("00:0{}", "inconclusive"), ("0{}:00", "slower")])
def test_runs_of_one_sitting_allow_for_drift(files, gap, verdict):
    def side(factor):
        dated = document(*(factor * value for value in (0.99, 1, 1.01, 0.995, 1.005)))
        for number, result in enumerate(dated["results"]):
            result["time"] = f"2026-01-05T{gap.format(number)}:00Z"
        return dated

    [change] = run_json("diff", *files(side(1), side(1.055)))["results"]
    assert change["speedup"]["verdict"] == verdict

"""`thpmon plan` on this host, which it must not change. Applying one is in tests/guest."""
import json
import os
import subprocess

import pytest

from programs.marks import under_madvise
from support.harness import SOURCE, run, run_json
from support.services import launcher_of, service

pytestmark = under_madvise
STORED = SOURCE / "tests/fixtures/plan-1.json"


@pytest.fixture
def name():
    return f"planned-{os.getpid()}"


def state_of(plan, status):
    return run_json("plan", "--check", plan, status=status)["services"][0]["state"]


def test_the_check_follows_a_service_by_its_name(tmp_path, name):
    with service(f"name={name}", "malloc=64"):
        plan = run_json("plan", name, "--write", tmp_path / "plan")
        assert plan["services"][0]["decision"] == "huge"
        assert state_of(tmp_path / "plan/plan.json", 1) == "not_applied"
    assert state_of(tmp_path / "plan", 1) == "not_running"
    with service(f"name={name}", "malloc=64", launcher=launcher_of(plan["steps"])):
        assert state_of(tmp_path / "plan", 0) == "effective"
    with service(f"name={name}", "private=64", "every=1", launcher=launcher_of(plan["steps"])):
        assert state_of(tmp_path / "plan", 1) == "no_effect"


def test_only_evidence_decides_without_a_target(name):
    with service(f"name={name}", "malloc=64") as plain, \
            service(f"name=w{name}", "private=128", "advise=huge", "every=512") as wasteful:
        assert plain.pid != wasteful.pid
        decided = {each["name"]: each for each in run_json("plan", "--rows=200")["services"]}
    assert decided[name]["decision"] == "unmeasured"
    assert decided[f"w{name}"]["decision"] == "base"
    assert decided[f"w{name}"]["memory_change_bytes"] < -120 << 20


def test_a_secret_stays_out_of_what_is_handed_on(tmp_path):
    with service("malloc=64",
                 env={"GLIBC_TUNABLES": "glibc.malloc.perturb=0:glibc.my=s3cret"}) as started:
        assert "s3cret" in run("plan", started.pid).stdout
        run("plan", started.pid, "--write", tmp_path / "plan")
        assert "s3cret" not in run("plan", "--json", started.pid).stdout
    for file in ("plan.json", "plan.html"):
        assert "s3cret" not in (tmp_path / "plan" / file).read_text()


def test_a_name_stays_text(tmp_path):
    with service("name=<u>'$(>pwn)\n\x1b", "malloc=64") as started:
        assert "\x1b" not in run("plan", started.pid, "--write", tmp_path / "plan").stdout
    assert "<u>" not in (tmp_path / "plan/plan.html").read_text()
    for script in ("apply.sh", "undo.sh"):
        subprocess.run(["sh", "-n", tmp_path / "plan" / script], check=True)
    subprocess.run(["sh", "undo.sh"], cwd=tmp_path / "plan", check=True)
    assert not list(tmp_path.rglob("pwn"))


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "mine").write_text("kept")
    with service("malloc=64") as started:
        assert str(tmp_path) in run("plan", started.pid, "--write", tmp_path, status=1).stderr
    assert os.listdir(tmp_path) == ["mine"]


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")],
                         ids=["as written", "with a BOM and CRLF"])
def test_a_stored_plan_opens(tmp_path, save):
    (tmp_path / "plan.json").write_text(save(STORED.read_text()))
    checked = run_json("plan", "--check", tmp_path, status=1)
    assert {each["state"] for each in checked["services"]} == {"not_running"}
    assert len(checked["services"]) == 5 and checked["pools"][0]["state"] == "not_applied"


@pytest.mark.parametrize("damage, cause", [
    (lambda text: text[:len(text) // 2], "JSON"),
    (lambda text: "", "empty|JSON"),
    (lambda text: json.dumps({"schema": 1, "results": []}), "not a plan"),
    (lambda text: json.dumps(json.loads(text) | {"schema": 2}), "newer|version"),
    (lambda text: text.replace('"/sys/kernel', '"/etc/../sys/kernel'), "damaged"),
])
def test_a_damaged_or_foreign_plan_is_refused(tmp_path, damage, cause):
    (tmp_path / "plan.json").write_text(damage(STORED.read_text()))
    error = run("plan", "--check", tmp_path, status=2).stderr
    assert any(words in error for words in cause.split("|")), error

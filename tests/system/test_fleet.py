"""The rules, the dashboard and the manual's queries, on a Prometheus that scrapes a small fleet."""
import contextlib
import itertools
import json
import re
import subprocess

import pytest
import yaml

from support import synthetic
from support.harness import SOURCE, Daemon, wait_for
from support.prometheus import Prometheus
from support.services import service

RULES = SOURCE / "contrib/prometheus"
DASHBOARD = json.loads((SOURCE / "contrib/grafana/thpmon.json").read_text())
PANEL_QUERIES = [target["expr"] for panel in DASHBOARD["panels"]
                 for target in panel.get("targets", [])]

GROUPS = {"canary": "canary", "live": "live", "refused": "live"}

# What a test cannot bring about on this host: a stalled task, and a kernel upgrade.
STAGED = {
    'thpmon_task_stall_seconds_total{job="thpmon", instance="a", kind="compaction", comm="db", '
    'cgroup="/db"}': "0+1x20",
    'thpmon_cgroup_info{job="thpmon", instance="a", cgroup="/db", service="db", workload="db"}':
    "1+0x20",
    'thpmon_compaction_duration_seconds_sum{job="thpmon", instance="a", origin="direct"}': "0+1x20",
    'thpmon_host_info{job="thpmon", instance="a", kernel="old"}': "1+0x5 stale",
    'thpmon_host_info{job="thpmon", instance="a", kernel="new"}': "_x6 1+0x14",
    'thpmon_bench_speedup_ratio{job="thpmon", instance="a", backing="thp"}': "2+0x20",
}


def groups(name):
    return yaml.safe_load((RULES / f"thpmon.{name}.yml").read_text())["groups"]


def promtool(*arguments):
    done = subprocess.run(["promtool", *arguments], cwd=RULES, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def fill(query, instance):
    """As Grafana does."""
    for name, value in {"group": ".*", "service": ".*", "job": "thpmon",
                        "instance": instance,
                        "__rate_interval": "1m", "__range": "1h"}.items():
        query = query.replace(f"${name}", value)
    return query


def needs_staging(query):
    return re.search("stall_seconds|speedup_change", query)


def test_the_rules_pass_their_cases():
    promtool("check", "config", "scrape.yml")
    promtool("test", "rules", "thpmon.test.yml")
    cases = (RULES / "thpmon.test.yml").read_text()
    for group in groups("alerts"):
        for rule in group["rules"]:
            assert f"- alertname: {rule['alert']}\n" in cases


def test_the_operators_rules_are_current():
    component = SOURCE / "contrib/kubernetes/prometheus-operator"
    objects = yaml.safe_load_all((component / "rules.yaml").read_text())
    assert [each["spec"]["groups"] for each in objects] == [groups("rules"), groups("alerts")]


def test_every_metric_and_label_exists():
    """A misspelt name gives no error in Prometheus, only silence."""
    declared = (SOURCE / "docs/metrics.md").read_text()
    known = {*re.findall(r"`(\w+)`", declared), "job", "instance", "group",
             *re.findall(r"\w+", synthetic.vmstat()["proc/vmstat"])}
    rules = [rule for group in groups("rules") + groups("alerts") for rule in group["rules"]]
    known |= {rule.get("record") for rule in rules}
    for query in [rule["expr"] for rule in rules] + PANEL_QUERIES:
        for name in re.findall(r"[\w:]*thpmon_[\w:]+|\w+(?=[=!][~=]?\")", query):
            assert re.sub("^thpmon_vmstat_(.*)_total$|_sum$", r"\1", name) in known, query


def test_runbook_links_lead_to_a_heading():
    ids = [path.stem for path in (SOURCE / "daemon/findings/rules").glob("*.c")]
    assert len(ids) >= 12
    for group in groups("alerts"):
        for rule, finding in itertools.product(group["rules"], ids):
            page, anchor = rule["annotations"]["runbook_url"].split("#")
            headings = re.findall(r"^#+ `?(.*?)`?$", (SOURCE / page).read_text(), re.M)
            assert anchor.replace("{{ $labels.id }}", finding) in [
                heading.lower().replace(" ", "-") for heading in headings]


def test_panels_of_stalls_and_upgrades_show_them(tmp_path):
    queries = [query for query in PANEL_QUERIES if needs_staging(query)]
    assert queries
    (tmp_path / "test.yml").write_text(json.dumps({
        "rule_files": [str(RULES / "thpmon.rules.yml")],
        "tests": [{
            "interval": "1m",
            "input_series": [{"series": key, "values": values} for key, values in STAGED.items()],
            "promql_expr_test": [{"expr": f"count({fill(query, 'a')})", "eval_time": "20m",
                                  "exp_samples": [{"labels": "{}", "value": 1}]}
                                 for query in queries]}]}))
    promtool("test", "rules", tmp_path / "test.yml")


class Fleet(contextlib.ExitStack):
    """Three control hosts, of which one stalls and has another policy; a canary; and this host,
    once with rounds that work and once with rounds that cannot."""

    def __init__(self, directory):
        super().__init__()
        self.directory, self.tick = directory, 0
        hosts = {"calm": {}, "large": {"nodes": 4, "cpu": "Model B"}, "odd": {"enabled": "always"},
                 "canary": {"enabled": "never", "kernel": "6.12.0"}}
        self.flags = {name: ["--findings.interval=200ms", "--findings.hold=0", "--root",
                             synthetic.write(directory / name, synthetic.host(**traits))]
                      for name, traits in hosts.items()}
        self.flags["live"] = ["--bench.experiments=chase", "--bench.interval=1s",
                              "--bench.deadline=15s"]
        self.flags["refused"] = ["--bench.interval=1s", "--bench.cpus=999", "--no-trace",
                                 "--no-collector.cgroups"]

    def start(self):
        self.enter_context(service("name=fleet-sparse", "private=96", "advise=huge", "every=512",
                                   "private=64", "every=1"))
        config, = yaml.safe_load((RULES / "scrape.yml").read_text())["scrape_configs"]
        config |= {"scrape_interval": "1s", "static_configs": [
            {"targets": [f"127.0.0.1:{self.enter_context(Daemon(*flags)).port}"],
             "labels": {"instance": name, "group": GROUPS.get(name, "control")}}
            for name, flags in self.flags.items()]}
        hurried = [group | {"interval": "1s"} for group in groups("rules") + groups("alerts")]
        (self.directory / "rules.yml").write_text(json.dumps({"groups": hurried}))
        self.prometheus = self.enter_context(
            Prometheus(config, rule_files=[self.directory / "rules.yml"]))

    def ask(self, query):
        self.tick += 100
        synthetic.write(self.directory / "odd", synthetic.vmstat(
            compact_stall=self.tick, compact_fail=self.tick, thp_fault_fallback=self.tick))
        return self.prometheus.query(query)

    def instances(self, query):
        return {labels["instance"] for labels, _ in wait_for(lambda: self.ask(query))}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as running:
        running.start()
        wait_for(lambda: running.ask("count(rate(thpmon_build_info[1m])) == 6"))
        yield running


@pytest.mark.slow
def test_the_rules_single_out_the_odd_host(fleet):
    assert fleet.instances('instance:thpmon_compaction_stalls:rate5m{group!="live"} > 1') == {"odd"}
    assert fleet.instances('ALERTS{alertname="ThpmonPolicyDiffers"}') == {"odd"}
    assert fleet.instances('ALERTS{id="allocation_stalls", group!="live"}') == {"odd"}
    assert fleet.instances('instance_reason:thpmon_fruitless_rounds:increase2h{reason="failed"}'
                           ) == {"refused"}
    assert wait_for(lambda: fleet.ask("job:thpmon_policies:count >= 3"))
    assert not [rule for group in fleet.prometheus.api("rules")["groups"]
                for rule in group["rules"] if rule["health"] == "err"]


@pytest.mark.slow
@pytest.mark.parametrize("of_results", [False, True])
def test_every_panel_has_data(fleet, of_results):
    traced = fleet.ask("thpmon_trace_attached == 1")
    if of_results:
        wait_for(lambda: fleet.ask("thpmon_bench_speedup_ratio or thpmon_bench_skips_total > 20"))
        if not fleet.ask("thpmon_bench_speedup_ratio"):
            pytest.skip("this host is too busy or too small for a round")
    for query in PANEL_QUERIES:
        if of_results != bool(re.search("speedup|last_success|untapped", query)):
            continue

        def answered():
            return fleet.ask(fill(query, "odd")) + fleet.ask(fill(query, "live"))

        print(query)
        if needs_staging(query) or "compaction_duration" in query and not traced:
            answered()
        else:
            wait_for(answered, 60)


@pytest.mark.slow
def test_every_variable_has_values(fleet):
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert all(labels[label] for labels, _ in wait_for(
            lambda: fleet.ask(fill(selector, "odd"))))


@pytest.mark.slow
def test_the_manuals_queries_compare_canary_and_control(fleet):
    queries = re.findall(r"```promql\n(.*?)```", (SOURCE / "docs/operations.md").read_text(), re.S)
    assert len(queries) >= 4
    for query in queries:
        print(query)
        if needs_staging(query):
            fleet.ask(query)
        else:
            wait_for(lambda: {"canary", "control"} <= {
                labels.get("group") for labels, _ in fleet.ask(query)})

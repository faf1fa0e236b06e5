"""Reads thpmon's verdict, and finds the steps of its remedies."""
from support.harness import run_json


class Report(dict):
    """The document of `thpmon report --json` or /api/v1/report."""

    @property
    def severities(self):
        """The highest of each rule."""
        highest = {}
        for finding in self["findings"]:
            highest.setdefault(finding["id"], finding["severity"])
        return highest

    def subjects(self, name):
        return [finding["subject"].get("name", "host") for finding in self["findings"]
                if finding["id"] == name]

    @property
    def alarms(self):
        return {name for name, severity in self.severities.items() if severity != "info"}

    @property
    def unknown(self):
        return {rule["id"]: rule["reason"] for rule in self["unknown"]}

    def finding(self, name):
        assert name in self.severities, self
        return next(finding for finding in self["findings"] if finding["id"] == name)

    def step(self, name, words):
        """The first step of that finding's remedy whose command holds these words."""
        steps = [step for step in self.finding(name)["steps"] if words in step.get("command", "")]
        assert steps, self.finding(name)["remedy"]
        return steps[0]

    def is_clear_of(self, name):
        """The rule was judged, and found nothing."""
        return name not in self.severities and name not in self.unknown


def report(*arguments):
    return Report(run_json("report", *arguments))


def verdict_of(daemon):
    return Report(daemon.json("/api/v1/report"))

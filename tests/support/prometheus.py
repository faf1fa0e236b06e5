"""A real Prometheus on a free loopback port."""
import contextlib
import json
import re
import subprocess
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

from support.harness import wait_for


def job(name, *ports, **settings):
    """A scrape config for these loopback ports."""
    targets = [f"127.0.0.1:{port}" for port in ports]
    return {"job_name": name, "static_configs": [{"targets": targets}], **settings}


class Prometheus(contextlib.AbstractContextManager):
    def __init__(self, *jobs, rule_files=()):
        self.directory = tempfile.TemporaryDirectory()
        home = Path(self.directory.name)
        (home / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(path) for path in rule_files],
            "scrape_configs": jobs}))
        with open(home / "log", "w") as log:
            self.process = subprocess.Popen(
                ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                 "--web.listen-address=127.0.0.1:0"], cwd=home, stderr=log)
        wait_for(lambda: "ready to receive" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.port = int(re.search(r'"Listening on" address=\S+:(\d+)', self.log)[1])

    @property
    def log(self):
        return Path(self.directory.name, "log").read_text()

    def api(self, path, **parameters):
        url = f"http://127.0.0.1:{self.port}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return json.load(response)["data"]

    def query(self, expression):
        """The (labels, value) of each series of an instant vector."""
        return [(series["metric"], float(series["value"][1]))
                for series in self.api("query", query=expression)["result"]]

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.directory.cleanup()

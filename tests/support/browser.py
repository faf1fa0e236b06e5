"""Headless Chromium, driven through its DevTools pipe.

`python3 -m support.browser URL FILE.png [WIDTH [light|dark]]`, in tests/, takes a screenshot.
"""
import base64
import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe"]


class Browser(contextlib.AbstractContextManager):
    def __init__(self):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", "chromium", *FLAGS,
             f"--user-data-dir={self.profile.name}", *["--no-sandbox"] * (os.geteuid() == 0)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.ids, self.session, self.events = itertools.count(1), {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Log", "Network":
            self.call(f"{domain}.enable")

    def receive(self):
        data = bytearray()
        while (byte := self.process.stdout.read(1)) != b"\0":
            assert byte, "Chromium ended"
            data += byte
        message = json.loads(data)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        request = {"id": next(self.ids), "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != request["id"]:
            pass
        assert "result" in reply, reply
        return reply["result"]

    def seen(self, method):
        """The parameters of each such event since the page was opened."""
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, url, width=1280, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=600,
                  deviceScaleFactor=1, mobile=width < 600)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=url)
        while self.evaluate("document.readyState + location.protocol") != "completehttp:":
            self.receive()

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression,
                         returnByValue=True)["result"]["value"]

    def screenshot(self):
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        return base64.b64decode(self.call("Page.captureScreenshot", captureBeyondViewport=True,
                                          clip={**size, "scale": 1})["data"])

    def __exit__(self, *_):
        self.process.communicate(timeout=60)
        self.profile.cleanup()


def save_screenshot(url, path, width=1280, scheme="light"):
    with Browser() as browser:
        browser.open(url, int(width), scheme)
        Path(path).write_bytes(browser.screenshot())


if __name__ == "__main__":
    save_screenshot(*sys.argv[1:])

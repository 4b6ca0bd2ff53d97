"""Headless Chromium on a local file, driven over its debugging pipe."""

import base64
import json
import os
import shutil
import subprocess

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
         "--remote-debugging-pipe"]
PROGRAM = shutil.which("chromium")


class Browser:
    def __init__(self, profile):
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads commands on descriptor 3 and answers on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null', "sh", PROGRAM, *FLAGS, *sandbox,
             f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self._unread = b""
        self._session = {}
        self.events = []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Network", "Log":
            self._call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            block = self._process.stdout.read1()
            assert block, "Chromium has ended"
            self._unread += block
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def _call(self, method, **parameters):
        request = {"id": 1, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (message := self._receive()):
            self.events.append(message)
        assert "result" in message, message
        return message["result"]

    def open(self, path, scheme="light", width=1160):
        self._call("Emulation.setDeviceMetricsOverride", width=width, height=800,
                   deviceScaleFactor=1, mobile=False)
        self._call("Emulation.setEmulatedMedia",
                   features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events = []
        self._call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self._receive())

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, script):
        answer = self._call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def screenshot(self, **clip):
        """A PNG of the part that x, y, width and height give."""
        return base64.b64decode(self._call("Page.captureScreenshot", captureBeyondViewport=True,
                                           clip={"scale": 1, **clip})["data"])

    def close(self):
        self._process.terminate()
        self._process.communicate(timeout=60)

"""Headless Chromium, driven through the DevTools protocol on a pipe."""
import base64
import fcntl
import itertools
import json
import os
import select

from .needs import need
from .process import PATIENCE, wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--remote-debugging-pipe"]


class Browser:
    """One tab. `problems` has its script errors, and `requests` every URL that it asked for."""

    def __init__(self, lab):
        their_input, self._commands = os.pipe()
        self._replies, their_output = os.pipe()

        def move_pipes():
            ends = [fcntl.fcntl(fd, fcntl.F_DUPFD, 10) for fd in (their_input, their_output)]
            for number, fd in enumerate(ends, 3):
                os.dup2(fd, number)

        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        self._process = lab.start(
            need("chromium"), *FLAGS, *sandbox, f"--user-data-dir={lab.dir}/chromium",
            "about:blank", ready=None, preexec_fn=move_pipes, close_fds=False)
        os.close(their_input)
        os.close(their_output)
        self._serial = itertools.count(1)
        self._unread = b""
        self._session = {}
        self.problems, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._replies], [], [], 3 * PATIENCE)[0], "Chromium is silent"
            more = os.read(self._replies, 1 << 20)
            assert more, self._process.errors()
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def _send(self, method, params):
        message = dict(id=next(self._serial), method=method, params=params, **self._session)
        os.write(self._commands, json.dumps(message).encode() + b"\0")
        return message["id"]

    def call(self, method, **params):
        serial = self._send(method, params)
        while (message := self._receive()).get("id") != serial:
            is_error = message.get("params", {}).get("entry", {}).get("level") == "error"
            if is_error or message.get("method") == "Runtime.exceptionThrown":
                self.problems.append(message["params"])
            if message.get("method") == "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
        assert "error" not in message, message
        return message["result"]

    def open(self, path, width=1200, height=700, view="", dark=False):
        self.problems, self.requests = [], []
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.call("Page.navigate", url=path.as_uri() + view)
        wait_for(lambda: self.evaluate("location.href + document.readyState")
                 == path.as_uri() + view + "complete")

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r}).innerText")

    def box(self, selector):
        return self.evaluate(
            f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")

    def mouse(self, action, x, y):
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, clickCount=1,
                  button="none" if action == "Moved" else "left")

    def drag(self, start, end):
        self.mouse("Pressed", *start)
        self.mouse("Released", *end)

    def click(self, x, y):
        self.drag((x, y), (x, y))

    def tap(self, x, y):
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[dict(x=x, y=y)])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def press(self, key, shift=False):
        # The browser's own response to a key, such as moving the focus, goes by these.
        extra = {"Enter": dict(text="\r"), "Tab": dict(windowsVirtualKeyCode=9)}.get(key, {})
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=8 * shift, **extra)

    def type(self, text):
        self.call("Input.insertText", text=text)

    def choose(self, selector, label):
        self.evaluate(f"""{{
            const list = document.querySelector({selector!r});
            list.value = [...list.options].find(option => option.text === {label!r}).value;
            list.dispatchEvent(new Event("input"));
        }}""")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def close(self):
        self._session = {}
        self._send("Browser.close", {})
        self._process.wait()
        os.close(self._commands)
        os.close(self._replies)

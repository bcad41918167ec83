"""Background processes, and waiting for conditions."""
import contextlib
import inspect
import os
import re
import socket
import subprocess
import time
from pathlib import Path
from signal import SIGKILL, SIGTERM

# Only a failing test waits this long. Raise it under emulation.
PATIENCE = float(os.environ.get("PMP_TEST_PATIENCE", 60))


def describe(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)


def wait_for(condition, what=None, timeout=None):
    """Polls until `condition()` is true, and returns that value."""
    deadline = time.monotonic() + (timeout or PATIENCE)
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what or describe(condition)}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Process:
    """A child in a process group of its own. Its output goes to files, so it never blocks."""

    def __init__(self, argv, log, **options):
        self.argv = argv
        self._out, self._err = Path(f"{log}.out"), Path(f"{log}.err")
        with open(self._out, "w") as out, open(self._err, "w") as err:
            defaults = dict(stdin=subprocess.PIPE, stdout=out, stderr=err, start_new_session=True)
            self.popen = subprocess.Popen(argv, **{**defaults, **options})
        self.pid = self.popen.pid

    def output(self):
        return self._out.read_text(errors="backslashreplace")

    def errors(self):
        return self._err.read_text(errors="backslashreplace")

    def expect(self, pattern):
        """Waits for output that matches, and returns the match."""
        def seen():
            alive = self.alive()
            match = re.search(pattern, self.output(), re.MULTILINE)
            assert match or alive, f"{self.argv} ended before {pattern!r}:\n{self.errors()}"
            return match
        return wait_for(seen, f"{pattern!r} from {self.argv}")

    def send(self, line=""):
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def signal(self, number):
        self.popen.send_signal(number)

    def alive(self):
        return self.popen.poll() is None

    def thread_states(self):
        """Each thread's state letter, by tid."""
        states = {}
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                states[int(task.name)] = chr((task / "stat").read_bytes().rsplit(b")", 1)[1][1])
        return states

    def wait(self, timeout=None):
        """The exit status."""
        return self.popen.wait(timeout or PATIENCE)

    def stop(self, number=SIGTERM):
        self.signal(number)
        return self.wait()

    def _expects(self, number):
        masks = re.findall(rb"^Sig(?:Blk|Cgt):\t(\w+)",
                           Path(f"/proc/{self.pid}/status").read_bytes(), re.MULTILINE)
        return any(int(mask, 16) >> (number - 1) & 1 for mask in masks)

    def kill(self):
        """Ends the whole group."""
        # An id is reused only once its group is empty, and then it is somebody else's.
        reused = self.popen.returncode is not None and Path(f"/proc/{self.pid}").exists()
        if not reused:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, SIGKILL)
        self.popen.kill()
        if self.popen.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.popen.stdin.close()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if not failure:
            # What a test waits for may have been recorded before, by another.
            wait_for(lambda: not self.alive() or self._expects(SIGTERM))
            status = self.stop()
            assert status == 0, f"{self.argv} exited with {status}:\n{self.errors()}"

"""Idle processes get no ticks, and must lose nothing by it."""
import os
import signal

import pytest

from harness import program, wait_for
from harness.usage import cpu_seconds, family

SCRIPT = """
import time
def crunch():
    end = time.process_time() + 0.7
    while time.process_time() < end:
        pass
print("ready", flush=True)
input()
crunch()
print("done", flush=True)
input()
"""
WORKERS = 300


def test_one_of_many_idle_processes_is_seen_to_wake_and_to_exit(lab):
    crowd = lab.start(program("crowd"), 0, 0, 0, WORKERS)
    sleeper = lab.start("/usr/bin/python3", "-c", SCRIPT)
    doomed = family(crowd.pid)[-1]
    with lab.watch(crowd.pid, sleeper.pid):
        wait_for(lambda: lab.sql("SELECT count(*) FROM span WHERE end_us IS NULL")
                 == [(WORKERS + 2,)])
        before = cpu_seconds(sleeper.pid)
        sleeper.send()
        sleeper.expect("done")
        used = cpu_seconds(sleeper.pid) - before
        os.kill(doomed, signal.SIGKILL)
        wait_for(lambda: lab.sql("SELECT pid FROM process WHERE exited_us") == [(doomed,)])
        wait_for(lambda: lab.sql("SELECT count(*) FROM span WHERE end_us IS NULL")
                 == [(WORKERS + 1,)])
    profile = lab.json("top", sleeper.pid, "--mode", "cpu")
    assert profile["seconds"] == pytest.approx(used, rel=0.05)
    assert lab.recorded("crunch")
    # The rest slept to the very end of the recording.
    assert lab.sql("SELECT count(*) FROM span JOIN run ON run.id = span.run"
                   " WHERE run.id = (SELECT max(id) FROM run) AND end_us = alive_us"
                   ) == [(WORKERS + 1,)]

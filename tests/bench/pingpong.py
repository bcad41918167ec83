"""A pipe ping-pong on one CPU, which is all context switches, watched against not.

kit/paired.py has the method.
"""
import os
import re
from pathlib import Path

from harness import need, program

from .kit import paired


def run(bench, lab):
    def start():
        target = lab.start(need("taskset"), "-c", max(os.sched_getaffinity(0)),
                           program("suspects"), "pingpong")
        counters = Path(f"/proc/{target.pid}/io")
        return paired.Copy([target], [target.pid],
                           lambda: int(re.search(r"syscw: (\d+)", counters.read_text())[1]))

    paired.report(bench, lab, "watched", start, bench.size(60, 2), 0.5, 1.25, at_least=0.98)

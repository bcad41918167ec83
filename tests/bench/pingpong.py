"""A pipe ping-pong on one CPU, which is all context switches, watched against not.

kit/paired.py has the method.
"""
import re
from pathlib import Path

from harness import program

from .kit import paired
from .kit.measure import start_pinned


def run(bench, lab):
    def start():
        target = start_pinned(lab, program("suspects"), "pingpong")
        counters = Path(f"/proc/{target.pid}/io")
        return paired.Copy([target], [target.pid],
                           lambda: int(re.search(r"syscw: (\d+)", counters.read_text())[1]))

    paired.report(bench, lab, "watched", start, bench.size(60, 2), 0.5, 1.25, at_least=0.98)

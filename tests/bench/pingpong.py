"""A pipe ping-pong on one CPU, which is all context switches, watched against not.

kit/paired.py has the method. The kernel keeps an empty context for a thread that has had a perf
event, and visits it at every switch while any event is open anywhere. The floor is that cost
alone: one dummy event that has been closed again, and another on some other process.
"""
import os
import re
from pathlib import Path

from harness import need, program

from .kit import paired
from .kit.measure import start_watching


def run(bench, lab):
    def start():
        target = lab.start(need("taskset"), "-c", max(os.sched_getaffinity(0)),
                           program("suspects"), "pingpong")
        counters = Path(f"/proc/{target.pid}/io")
        return paired.Copy(target, [target.pid],
                           lambda: int(re.search(r"syscw: (\d+)", counters.read_text())[1]))

    def leave_a_context(pids):
        lab.run(need("perf"), "stat", "-e", "dummy", "-p", *pids, "--", "true")
        return lab.start(need("perf"), "stat", "-e", "dummy", "sh", "-c", "echo ready; read line")

    pairs = bench.size(12, 2) * bench.scale
    watched = paired.ratios(start, lambda pids: start_watching(lab, *pids), pairs, 0.5, 1.25)
    bench.interval("watched", watched, at_least=0.98)
    floor = paired.ratios(start, leave_a_context, pairs, 0.25, 1.25)
    bench.interval("the floor for any use of perf on its threads", floor)

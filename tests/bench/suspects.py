"""The speed of loops that pmpd suspects, and so keeps under a call watch.

Each pair is two fresh copies on one CPU, one of them watched. The kernel has them take turns every
few milliseconds, so both meet the same drift. Speed is rounds for each second of a copy's own CPU
time, and the interval is over the pairs.
"""
import itertools
import os
import time

from harness import need, program

from .kit.measure import start_watching

LOOPS = {"copy": "memcpy of 64 KB", "calls": "tiny call loop"}


def measure_pair(lab, name):
    copies = [lab.start(need("taskset"), "-c", max(os.sched_getaffinity(0)), program("suspects"),
                        name) for _ in range(2)]
    lines = itertools.count(1)

    def progress():
        for copy in copies:
            copy.send()
        pattern = rf"^{next(lines)}: (\d+) (\d+)\n"
        return [tuple(map(int, copy.expect(pattern).groups())) for copy in copies]

    with start_watching(lab, copies[0].pid):
        time.sleep(1.5)  # For the watch to settle.
        before = progress()
        time.sleep(1.25)
        watched, other = ((rounds - earlier) / (ns - earlier_ns)
                          for (earlier, earlier_ns), (rounds, ns) in zip(before, progress()))
    for copy in copies:
        copy.stop()
    return watched / other


def run(bench, lab):
    for name, label in LOOPS.items():
        ratios = [measure_pair(lab, name) for _ in range(bench.size(8, 2) * bench.scale)]
        bench.interval(label, ratios, at_least=0.98)

"""The speed of loops that pmpd suspects, and so keeps under a call watch.

kit/twins.py has the method.
"""
import itertools

from harness import program

from .kit import twins
from .kit.measure import start_pinned

LOOPS = {"copy": "memcpy of 64 KB", "calls": "tiny call loop"}


def measure_pair(lab, name):
    copies = [start_pinned(lab, program("suspects"), name) for _ in range(2)]
    lines = itertools.count(1)

    def progress():
        for copy in copies:
            copy.send()
        pattern = rf"^{next(lines)}: (\d+) (\d+)\n"
        return [tuple(map(int, copy.expect(pattern).groups())) for copy in copies]

    return twins.ratio(lab, copies, progress, 1.25)


def run(bench, lab):
    for name, label in LOOPS.items():
        ratios = [measure_pair(lab, name) for _ in range(bench.size(8, 2) * bench.scale)]
        bench.interval(label, ratios, at_least=0.98)

"""Bytes a sample for a busy Python, and growth for 1,000 idle threads, at 19 Hz.

Bytes are those in use on the database's pages, since a short run does not fill a page.
"""
import time

from harness import Lab, program

from .kit.measure import await_warm, perf_record, perf_samples, used_bytes
from .kit.workloads import start_python

DAY = 86400


def run(bench, lab):
    seconds = bench.size(20, 10)
    busy = start_python(lab)
    with Lab() as idle:
        crowd = idle.start(program("crowd"), 1000)
        with lab.watch(busy.pid, "--rate", 19), idle.watch(crowd.pid, "--rate", 19):
            await_warm(idle, 1001)
            time.sleep(3)
            start, idle_before = time.monotonic(), used_bytes(idle)
            before, samples = used_bytes(lab, "sample", "bucket", "span"), lab.samples()
            lab.run(*perf_record(busy.pid, 19, "--call-graph", "dwarf", "--", "sleep", seconds))
            idle_rate = (used_bytes(idle) - idle_before) / (time.monotonic() - start)
    grown = used_bytes(lab, "sample", "bucket", "span") - before
    perf = (lab.dir / "perf.data").stat().st_size / perf_samples(lab)
    bench.row("a sample, once its stack is known", [grown / (lab.samples() - samples)], "bytes",
              {"perf": [perf]}, at_most=20)
    bench.row("a sample, with new stacks and names", [used_bytes(lab) / lab.samples()], "bytes")
    bench.row(f"idle, a day, from {seconds} s", [idle_rate * DAY / 1e6], "MB", at_most=1)

"""`pmp stuck --host-wide` with nothing set up: 1,000 idle processes and one long deadlock.

It runs in a PID namespace. Neither perf nor atop answers this question.
"""
import time

from harness import program

from .kit.hosts import IdleHost
from .kit.measure import metered


def run(bench, lab):
    idle = bench.size(1000, 100) * bench.scale
    host = IdleHost(lab, idle)
    host.work(program("crossed"))
    time.sleep(bench.size(12, 1))

    def ask():
        with metered() as cost:
            answer = host.json("stuck", "--host-wide", status=None, timeout=600)
        assert "DEADLOCK" in {finding["verdict"].upper() for finding in answer["findings"]}, answer
        return cost

    cost = bench.interleave({"pmp": ask})["pmp"]
    bench.row(f"first answer, {idle:,} processes", cost["wall"], "s", at_most=3 * bench.scale)
    bench.row("CPU", cost["cpu"], "s")

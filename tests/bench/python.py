"""A Python program with 100 threads, beside py-spy record --idle, both at 19 Hz.

kit/twins.py has the method for the program's speed, for which pmpd has its default budget. The
copies also get one layout of memory and one hash seed, so that they differ only in being watched.
"""
import signal
import sys

from harness import PROGRAMS, conda, need
from harness.usage import cpu_seconds

from .kit import twins
from .kit.measure import await_warm, forget, start_pinned, steady_cost

RATE = 19
CROWD = "/usr/bin/python3", PROGRAMS / "python_crowd.py"


def with_pmp(lab, pid, seconds):
    forget(lab)
    with lab.watch(pid, "--rate", RATE) as pmpd:
        await_warm(lab, threads=100)
        return steady_cost(pmpd, seconds)


def with_py_spy(lab, pid, seconds):
    spy = lab.start(conda("py-spy") / "bin/py-spy", "record", "--idle", "--rate", RATE,
                    "--format", "raw", "--output", "spy.txt", "--pid", pid,
                    ready="Sampling process")
    cost = steady_cost(spy, seconds)
    spy.stop(signal.SIGINT)
    return cost


def measure_pair(lab):
    counters = lab.dir / "rounds0", lab.dir / "rounds1"
    copies = [start_pinned(lab, need("setarch"), "--addr-no-randomize", *CROWD, counter,
                           env={"PYTHONHASHSEED": "0"}) for counter in counters]

    def progress():
        return [(int.from_bytes(counter.read_bytes(), sys.byteorder), cpu_seconds(copy.pid))
                for counter, copy in zip(counters, copies)]

    return twins.ratio(lab, copies, progress, 3)


def run(bench, lab):
    target = lab.start(*CROWD, lab.dir / "rounds")
    seconds = bench.size(4, 2)
    costs = bench.interleave({"pmp": lambda: with_pmp(lab, target.pid, seconds),
                              "py-spy": lambda: with_py_spy(lab, target.pid, seconds)})
    target.kill()
    bench.row("CPU once warm", costs["pmp"]["percent"], "% of a core",
              {"py-spy": costs["py-spy"]["percent"]}, at_most=0.5, of="py-spy")
    ratios = [measure_pair(lab) for _ in range(bench.size(24, 2) * bench.scale)]
    bench.interval("the program's speed, watched", ratios, at_least=0.99)

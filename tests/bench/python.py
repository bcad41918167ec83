"""A Python program with 100 threads, beside py-spy record --idle, both at 19 Hz.

The noise is what separates two unwatched runs, so a smaller change means nothing.
"""
import re
import signal
import time

from harness import PROGRAMS, conda, wait_for
from harness.usage import cpu_seconds

from .kit.measure import await_warm, forget, steady_cost

RATE = 19


def time_work(target, rounds, meanwhile=lambda: None):
    def times():
        return re.findall(r"took (\S+)\n", target.output())
    before = len(times())
    target.send(str(rounds))
    meanwhile()
    return float(wait_for(lambda: times()[before:])[0])


def with_pmp(lab, target, rounds):
    forget(lab)
    with lab.watch(target.pid, "--rate", RATE) as pmpd:
        await_warm(lab, threads=100)
        start, cpu = time.perf_counter(), cpu_seconds(pmpd.pid)
        seconds = time_work(target, rounds)
        percent = 100 * (cpu_seconds(pmpd.pid) - cpu) / (time.perf_counter() - start)
    (stopped_us,), = lab.sql("SELECT total(value) FROM counter WHERE name = 'stopped_us'")
    return {"seconds": seconds, "percent": percent, "stopped": stopped_us / 1e4 / seconds}


def with_py_spy(lab, target, rounds, seconds):
    """It is ended on time, because on a busy machine it all but halts the program."""
    spy = lab.start(conda("py-spy") / "bin/py-spy", "record", "--idle", "--rate", RATE,
                    "--format", "raw", "--output", "spy.txt", "--pid", target.pid,
                    ready="Sampling process")
    cost = {}

    def measure():
        cost.update(steady_cost(spy, 0.9 * seconds))
        spy.stop(signal.SIGINT)
    time_work(target, rounds, meanwhile=measure)
    return cost


def run(bench, lab):
    target = lab.start("/usr/bin/python3", PROGRAMS / "python_crowd.py")
    seconds = bench.size(4, 2)
    rounds = int(seconds * 3e6 / time_work(target, 3000000))

    def unwatched():
        return {"seconds": time_work(target, rounds)}

    results = bench.interleave({"before": unwatched, "pmp": lambda: with_pmp(lab, target, rounds),
                                "after": unwatched,
                                "py-spy": lambda: with_py_spy(lab, target, rounds, seconds)})
    before, ours, after, theirs = results.values()
    bench.row("CPU once warm", ours["percent"], "% of a core", {"py-spy": theirs["percent"]},
              at_most=0.5, of="py-spy")
    bench.row("time for the program's work", ours["seconds"], "s",
              {"unwatched": before["seconds"] + after["seconds"]}, at_most=1.01, of="unwatched")
    bench.row("  noise", [200 * abs(a - b) / (a + b)
                          for a, b in zip(before["seconds"], after["seconds"])], "%")
    bench.row("  share of it spent stopped", ours["stopped"], "%")

"""Ten times the threads, ten times the rate, and 300 forked workers.

These are the first seconds after the stacks have their names, so the symbol worker is counted.
"""
from harness import program

from .kit.measure import await_warm, forget, steady_cost


def warm_cost(bench, lab, sleepers=0, workers=0, rate=19):
    forget(lab)
    target = lab.start(program("crowd"), sleepers, 1, 0, workers)
    with lab.watch(target.pid, "--rate", rate) as pmpd:
        await_warm(lab, sleepers + workers)
        steady_cost(pmpd, 1)
        results = bench.interleave({"pmp": lambda: steady_cost(pmpd, 2)})
    target.kill()
    return results["pmp"]


def run(bench, lab):
    few = bench.size(1000, 100) * bench.scale
    name = f"{few:,} threads at 19 Hz"
    base = warm_cost(bench, lab, few)
    variants = {f"{10 * few:,} threads": warm_cost(bench, lab, 10 * few),
                "190 Hz": warm_cost(bench, lab, few, rate=190)}
    for label, cost in variants.items():
        for key, what, unit in ("percent", "CPU", "% of a core"), ("mb", "memory", "MB"):
            bench.row(f"{what}, {label}", cost[key], unit, {name: base[key]}, at_most=10, of=name)
    many, workers = f"{10 * few:,} threads", 300 * bench.scale
    for label, cost, percent, mb in (many, variants[many], 0.5, 48), (
            f"{workers:,} workers", warm_cost(bench, lab, workers=workers), 1, 64):
        bench.row(f"CPU, {label}", cost["percent"], "% of a core", at_most=percent * bench.scale)
        bench.row(f"memory, {label}", cost["mb"], "MB", at_most=mb * bench.scale)

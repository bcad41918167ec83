"""Ten times the threads, ten times the rate, and 300 forked workers.

These are the first seconds after the stacks have their names, so the symbol worker is counted.
The most threads are measured again after a minute, by when it has usually exited.
"""
from harness import program
from harness.usage import family

from .kit.measure import BARE, await_warm, bare_cost, forget, steady_cost


def warm_cost(bench, lab, sleepers=0, workers=0, rate=19, settles=False):
    forget(lab)
    target = lab.start(program("crowd"), sleepers, 1, 0, workers)
    with lab.watch(target.pid, "--rate", rate) as pmpd:
        await_warm(lab, sleepers + workers)
        steady_cost(pmpd, 1)
        cost = bench.interleave({"pmp": lambda: steady_cost(pmpd, 2)})["pmp"]
        if settles:
            steady_cost(pmpd, bench.size(45, 10))
            cost["later"] = bench.interleave({"pmp": lambda: steady_cost(pmpd, 3)})["pmp"]
    if settles or workers:
        cost[BARE] = [bare_cost(lab, family(target.pid), 4)]
    target.kill()
    return cost


def run(bench, lab):
    few = bench.size(1000, 100) * bench.scale
    name, many = f"{few:,} threads at 19 Hz", f"{10 * few:,} threads"
    base = warm_cost(bench, lab, few)
    crowd = warm_cost(bench, lab, 10 * few, settles=True)
    for label, cost in (many, crowd), ("190 Hz", warm_cost(bench, lab, few, rate=190)):
        for key, what, unit in ("percent", "CPU", "% of a core"), ("mb", "memory", "MB"):
            bench.row(f"{what}, {label}", cost[key], unit, {name: base[key]}, at_most=10, of=name)
    workers = 300 * bench.scale
    forked = warm_cost(bench, lab, workers=workers)
    for label, cost, bare, percent, mb in ((many, crowd, crowd[BARE], 0.5, 48),
                                           (f"{many}, later", crowd["later"], crowd[BARE], 0.5, 48),
                                           (f"{workers:,} workers", forked, forked[BARE], 1, 64)):
        bench.row(f"CPU, {label}", cost["percent"], "% of a core", {BARE: bare},
                  at_most=percent * bench.scale)
        bench.row(f"memory, {label}", cost["mb"], "MB", at_most=mb * bench.scale)

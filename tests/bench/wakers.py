"""64 threads that all keep waking, so that every sample is a capture.

The cost is all of pmpd's, start-up, storing and naming included. Then 500 threads that each wake
once a second: all that pmpd uses once it is warm, for each wake.
"""
from harness import need, program

from .kit.measure import BARE, await_warm, bare_cost, cost_of, forget, steady_cost

THREADS = 64


def run(bench, lab):
    target = lab.start(program("crowd"), 0, 0, THREADS)

    def with_pmp():
        forget(lab)
        cost = cost_of(lab, lab.pmpd_path, "watch", target.pid, "--rate", 19,
                       "--for", bench.size(5, 2))
        return {"us": 1e6 * cost["cpu"] / lab.samples()}

    def with_eu_stack():
        cost = cost_of(lab, need("eu-stack"), "-p", target.pid)
        return {"us": 1e6 * cost["cpu"] / (THREADS + 1)}

    results = bench.interleave({"pmp": with_pmp, "eu-stack": with_eu_stack})
    bench.row("CPU a sample", results["pmp"]["us"], "us", {"eu-stack": results["eu-stack"]["us"]},
              at_most=100)
    target.kill()

    forget(lab)
    slow = 500 * bench.scale
    target = lab.start(program("crowd"), 0, 0, slow, 0, 1000)
    with lab.watch(target.pid, "--rate", 19) as pmpd:
        await_warm(lab, slow)
        steady_cost(pmpd, bench.size(10, 2))
        cost = bench.interleave({"pmp": lambda: steady_cost(pmpd, 3)})["pmp"]
    # Bare calls keep four files open for each thread, more than a larger crowd leaves room for.
    floor = {BARE: [10 * bare_cost(lab, [target.pid], 3) / slow]} if bench.scale == 1 else {}
    bench.row("CPU a wake, once a second", [10 * percent / slow for percent in cost["percent"]],
              "ms", floor, at_most=0.03)

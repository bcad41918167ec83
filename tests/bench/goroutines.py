"""Dumping and watching 100,000 goroutines."""
from harness import program

from .kit.measure import await_warm, cost_of, steady_cost


def run(bench, lab):
    pid = lab.start(program("goroutines"), "many", bench.size(100000, 1000)).pid
    dumps = bench.interleave({"pmp": lambda: cost_of(lab, lab.pmp_path, "dump", pid)})
    bench.row("dump, elapsed", dumps["pmp"]["wall"], "s", at_most=1)
    with lab.watch(pid) as pmpd:
        await_warm(lab)
        costs = bench.interleave({"pmp": lambda: steady_cost(pmpd, bench.size(20, 2))})
    bench.row("watching, CPU", costs["pmp"]["percent"], "%", at_most=2)
    bench.row("watching, memory", costs["pmp"]["mb"], "MB", at_most=64)

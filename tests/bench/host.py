"""`pmpd watch --all` over 1,000 idle processes and 5 busy ones, beside perf and atop.

All record the same stretch at once, in a PID namespace. perf -a would sample the rest of the
machine too, so it is limited to the workload's cgroup. It runs at 19 Hz, sees only what runs, and
leaves naming for later; its interrupts are charged to the targets. atop takes no stacks, and runs
every 10 s without process accounting. pmpd keeps ten times finer detail in its first minute, so a
day's growth is overstated unless --scale makes the run longer than that. --scale adds idle
processes only: busy ones would just divide the same cores.
"""
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from signal import SIGINT
from types import SimpleNamespace

from harness import need, program, wait_for
from harness.usage import family

from .kit.hosts import IdleHost
from .kit.measure import BARE, bare_cost, steady_cost, used_bytes

DAY = 86400
PERF = "perf record -a -g"
FULL_RATE = "pmp at 19 Hz"
TICKS = """SELECT sum(value), max(alive_us) / 1e6 FROM run JOIN counter ON run = id
    WHERE name = 'ticks'"""


def perf_sample_bytes(lab):
    """Without the mappings of every process, which it writes once."""
    dump = lab.run(need("perf"), "report", "-i", "perf.data", "-D", timeout=600).stdout
    sizes = re.findall(r"\[(0x\w+)\]: PERF_RECORD_SAMPLE", dump)
    assert sizes
    return sum(int(size, 16) for size in sizes)


def run(bench, lab):
    idle = bench.size(1000, 100) * bench.scale
    perf, atop = need("perf"), need("atop")
    host = IdleHost(lab, idle)
    for _ in range(5):
        host.work("nice", program("crowd"), 0, 1)
    others = "--exclude", "perf", "--exclude", "atop", "--exclude", "pmpd"
    recorders = {
        "pmp": host.watch("--all", *others),
        FULL_RATE: host.watch("--all", *others, "--rate", 19, "--db", "full.db"),
        PERF: host.start(perf, "record", "-q", "--no-buildid-cache", "-a", "-g", "-F", 19, "-e",
                         "cpu-clock", "-G", host.cgroup.name, "-o", "perf.data", ready=None),
        # Namespaces keep it from the machine's own daemons for accounting and GPUs.
        "atop": host.start("unshare", "--net", "--ipc", atop, "-w", "atop.raw", 10, ready=None,
                           env={"ATOPACCT": ""}),
    }
    sizes = {"pmp": lambda: used_bytes(lab), "atop": lambda: (lab.dir / "atop.raw").stat().st_size}
    start = time.monotonic()
    # Idle programs get no names, so await_warm() would wait for ever.
    wait_for(lambda: lab.sql("SELECT 1 FROM latest LIMIT 1 OFFSET ?", idle - 1))
    time.sleep(bench.size(30, 2) + 60 * (bench.scale > 1))
    seconds = bench.size(20, 10)

    def measure(name):
        # The first of the family is nsenter.
        inside = SimpleNamespace(pid=wait_for(lambda: family(recorders[name].pid)[1:])[0])
        size = sizes.get(name, lambda: 0)
        before = size()
        return {**steady_cost(inside, seconds), "day": (size() - before) * DAY / seconds / 1e6}

    [before] = lab.sql(TICKS)
    with ThreadPoolExecutor(len(recorders)) as pool:
        costs = dict(zip(recorders, pool.map(measure, recorders)))
    [after] = lab.sql(TICKS)
    bench.row("rate that the default budget leaves",
              [(after[0] - before[0]) / (after[1] - before[1])], "Hz")
    # perf writes only when its buffer fills, and at the end.
    os.kill(family(recorders[PERF].pid)[1], SIGINT)
    recorders[PERF].wait()
    costs[PERF]["day"] = perf_sample_bytes(lab) * DAY / (time.monotonic() - start) / 1e6
    host.pmpd("stop")
    host.pmpd("stop", "--db", "full.db")
    del costs[FULL_RATE]["day"]
    workload = (host.cgroup / "cgroup.procs").read_text().split()
    costs[BARE] = {"percent": bare_cost(lab, workload, seconds / 2)}
    for key, label, unit, most in (("percent", "CPU", "% of a core", 1), ("mb", "memory", "MB", 64),
                                   ("day", "disk, a day", "MB", 100)):
        values = {name: [cost[key]] for name, cost in costs.items() if key in cost}
        bench.row(f"{label}, {idle:,} idle", values.pop("pmp"), unit, values,
                  at_most=most * bench.scale)

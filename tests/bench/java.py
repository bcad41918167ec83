"""A JVM with 500 threads: a dump beside jstack, the cost of watching, and shares beside JFR."""
import re
import time
from collections import Counter

from harness import PROGRAMS, need

from .kit.measure import await_warm, cost_of, forget, steady_cost

SHARES = {"sixty": 60, "thirty": 30, "ten": 10}


def worst_error(counts):
    total = sum(counts[name] for name in SHARES)
    return max(abs(100 * counts[name] / total - share) for name, share in SHARES.items())


def compare_shares(bench, lab, pid):
    forget(lab)
    lab.run(need("jcmd"), pid, "JFR.start", "name=split", "settings=profile")
    with lab.watch(pid, "--rate", 499):
        time.sleep(bench.size(30, 5))
    lab.run(need("jcmd"), pid, "JFR.stop", "name=split", f"filename={lab.dir}/split.jfr")
    events = lab.run(need("jfr"), "print", "--events", "jdk.ExecutionSample", "split.jfr").stdout
    ours = Counter()
    for line in lab.pmp("export", "--mode", "cpu", "--format", "folded").stdout.splitlines():
        for name in re.findall(r";Split\.(\w+);Split\.mix", line):
            ours[name] += int(line.split()[-1])
    bench.row("worst error in a 60/30/10 split", [worst_error(ours)], "points",
              {"JFR": [worst_error(Counter(re.findall(r"Split\.(\w+)\(", events)))]}, at_most=2)


def run(bench, lab):
    lab.run(need("javac"), "-d", ".", PROGRAMS / "java/Crowd.java", PROGRAMS / "java/Split.java")
    pid = lab.start(need("java"), "Crowd").pid
    commands = {"pmp": (lab.pmp_path, "dump", pid), "jstack": (need("jstack"), pid)}
    results = bench.interleave({name: lambda argv=argv: cost_of(lab, *argv)
                                for name, argv in commands.items()})
    bench.row("a cold dump", results["pmp"]["wall"], "s", {"jstack": results["jstack"]["wall"]},
              at_most=1, of="jstack")
    with lab.watch(pid) as pmpd:
        await_warm(lab, threads=500)
        cost = steady_cost(pmpd, bench.size(30, 8))
    bench.row("CPU to watch", [cost["percent"]], "% of a core", at_most=1)
    compare_shares(bench, lab, lab.start(need("java"), "Split").pid)

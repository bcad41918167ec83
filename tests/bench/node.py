"""Node.js: shares beside node --cpu-prof, whole stacks under load, and the cost of watching."""
import json
import time
from collections import Counter

from harness import PROGRAMS, need

from .java import worst_error
from .kit.measure import forget, steady_cost

SCENES = PROGRAMS / "nodes.js"


def own_shares(lab, seconds):
    (lab.dir / "stop.js").write_text(f"setTimeout(process.exit, {1000 * seconds})")
    lab.run(need("node"), "--cpu-prof", "--cpu-prof-name=own.json", "-r", "./stop.js", SCENES,
            "split")
    profile = json.loads((lab.dir / "own.json").read_text())
    parents = {child: node for node in profile["nodes"] for child in node.get("children", [])}
    counts = Counter()
    for node in profile["nodes"]:
        hits = node["hitCount"]
        while node:
            counts[node["callFrame"]["functionName"]] += hits
            node = parents.get(node["id"])
    return counts


def record(lab, pid, seconds):
    """(functions, samples) for each running stack."""
    forget(lab)
    with lab.watch(pid, "--rate", 999, "--max-cpu", 50):
        time.sleep(seconds)
    lines = lab.pmp("export", "--mode", "cpu", "--format", "folded").stdout.splitlines()
    return [(stack.split(";"), int(n)) for stack, n in (line.rsplit(" ", 1) for line in lines)]


def run(bench, lab):
    seconds = bench.size(20, 10)
    ours = Counter()
    target = lab.start(need("node"), SCENES, "split")
    for names, n in record(lab, target.pid, seconds):
        ours.update(dict.fromkeys(names, n))
    target.kill()
    bench.row("worst error in a 60/30/10 split", [worst_error(ours)], "points",
              {"--cpu-prof": [worst_error(own_shares(lab, seconds))]}, at_most=2)

    pid = lab.start(need("node"), SCENES, "busy").pid
    stacks = record(lab, pid, seconds)
    broken = sum(n for names, n in stacks if {"[cut]", "[lost]"} & set(names))
    bench.row("cut or lost under load", [100 * broken / sum(n for _, n in stacks)], "%", at_most=1)
    forget(lab)
    with lab.watch(pid) as pmpd:
        time.sleep(3)
        bench.row("CPU to watch", [steady_cost(pmpd, seconds / 2)["percent"]], "% of a core")

"""200 short processes a second, as in a build: the cost of watching, and whether it adds up.

A shell runs commands of 4 ms, three at a time. The cost is that of the recorder and its workers
once they are warm. perf samples at the lowest rate at which it sees such commands at all.
"""
import re
import time

from harness import need, program, wait_for

from .kit.measure import forget, steady_cost

JOB = """
    read
    for ((i = 0; ; i++)); do
        read -t 0 && read && break
        {brief} command 4000 & {brief} command 4000 & {brief} command 4000 & sleep 0.018
        wait
    done
    LC_ALL=C times; echo "done $i"; read"""


def run(bench, lab):
    seconds = bench.size(4, 3) * bench.scale
    script = "echo ready" + JOB.format(brief=program("brief"))

    def measure(recorder, job):
        start = time.perf_counter()
        job.send("go")
        steady_cost(recorder, 2)
        cost = steady_cost(recorder, seconds)
        job.send("stop")
        rounds = int(job.expect(r"done (\d+)\n")[1])
        return {**cost, "rate": 4 * rounds / (time.perf_counter() - start)}

    def with_pmp():
        forget(lab)
        job = lab.start("bash", "-c", script)
        with lab.watch(job.pid) as pmpd:
            wait_for(lambda: lab.sql("SELECT 1 FROM latest"))
            cost = measure(pmpd, job)
        used = sum(60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", job.output()))
        job.stop()
        [(processes,)] = lab.sql("SELECT count(*) FROM process")
        return {**cost, "processes": processes, "kb": lab.db.stat().st_size / 1024,
                "error": 100 * abs(lab.json("top", "--mode", "cpu")["seconds"] / used - 1)}

    def with_perf():
        job = lab.start("bash", "-c", script)
        perf = lab.start(need("perf"), "record", "-q", "--no-buildid-cache", "-F", 499,
                         "--call-graph", "dwarf", "-o", "perf.data", "-p", job.pid, ready=None)
        wait_for(lambda: (lab.dir / "perf.data").exists())
        cost = measure(perf, job)
        job.stop()
        perf.stop()
        size = (lab.dir / "perf.data").stat().st_size
        (lab.dir / "perf.data").unlink()
        return {**cost, "kb": size / 1024}

    results = bench.interleave({"pmp": with_pmp, "perf": with_perf})
    pmp, perf = results["pmp"], results["perf"]
    bench.row("processes started", pmp["rate"], "a second", {"perf": perf["rate"]})
    bench.row("CPU", pmp["percent"], "% of a core", {"perf": perf["percent"]}, at_most=2)
    bench.row("recording", pmp["kb"], "KB", {"perf": perf["kb"]})
    bench.row("processes with rows of their own", pmp["processes"], "")
    bench.row("CPU time recorded, from getrusage", pmp["error"], "%", at_most=5)

"""What a command costs, from start to end or once it is warm."""
import contextlib
import os
import resource
import time

from harness import need, program, wait_for
from harness.usage import cpu_seconds, resident_mb

BARE = "the bare system calls"


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def metered():
    """Yields a dict that gets the seconds that passed, and the CPU of the children that ended."""
    cost = {}
    wall, cpu = time.perf_counter(), children_cpu()
    yield cost
    cost.update(wall=time.perf_counter() - wall, cpu=children_cpu() - cpu)


def cost_of(lab, *argv, **options):
    with metered() as cost:
        lab.run(*argv, timeout=600, **options)
    return cost


def forget(lab):
    """Deletes the database, so that the next run is cold."""
    for path in lab.dir.glob("pmp.db*"):
        path.unlink()


def await_warm(lab, threads=1):
    """Waits until that many threads are stored, and nearly every address has its name."""
    def warm():
        rows = lab.sql("SELECT (SELECT count(*) FROM latest), (SELECT count(*) FROM location),"
                       "       (SELECT count(*) FROM symbol WHERE inline_depth = 0)")
        return rows and rows[0][0] >= threads and rows[0][2] >= 0.9 * rows[0][1]
    wait_for(warm)


def start_pinned(lab, *argv, **options):
    """Starts a target on one CPU, which is the same one each time."""
    return lab.start(need("taskset"), "-c", max(os.sched_getaffinity(0)), *argv, **options)


def start_watching(lab, *pids):
    """Returns pmpd once it has stored something. Earlier runs' names are kept."""
    pmpd = lab.watch(*pids)
    wait_for(lambda: lab.sql("SELECT 1 FROM run WHERE pid = ?", pmpd.pid))
    await_warm(lab)
    return pmpd


def steady_cost(pmpd, seconds):
    """Percent of a core, and resident MB, of pmpd and its workers."""
    wall, cpu = time.perf_counter(), cpu_seconds(pmpd.pid)
    time.sleep(seconds)
    percent = 100 * (cpu_seconds(pmpd.pid) - cpu) / (time.perf_counter() - wall)
    return {"percent": percent, "mb": resident_mb(pmpd.pid)}


def bare_cost(lab, pids, seconds):
    """The percent of a core that the system calls alone take. See programs/bare_calls.c."""
    calls = lab.start(program("bare_calls"), *pids)
    percent = steady_cost(calls, seconds)["percent"]
    assert calls.alive(), calls.errors()
    calls.kill()
    return percent


def used_bytes(lab, *tables):
    rows = lab.sql("SELECT tbl_name, sum(pgsize - unused) FROM dbstat"
                   " JOIN sqlite_master USING(name) GROUP BY 1")
    return sum(size for table, size in rows if table in tables or not tables)


def perf_record(pid, rate, *options):
    return (need("perf"), "record", "-q", "--no-buildid-cache", "-F", rate, "-o", "perf.data",
            "-p", pid, *options)


def perf_report(*options):
    return need("perf"), "report", "-i", "perf.data", "--stdio", *options


def perf_samples(lab):
    return len(lab.run(need("perf"), "script", "-i", "perf.data", "-F", "tid", "-G").stdout.split())

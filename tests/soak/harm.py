"""Counts harm to a target under heavy capture, while pmpd is killed at random.

Any harm fails the run, but for one kind: under `--capture ptrace` a thread can enter a fragile call
just before its stop lands, and those EINTRs and short writes are reported as measured.
"""
import os
import random
import signal
import sys
import time
from collections import Counter
from pathlib import Path

from harness import PROGRAMS, Lab, program, wait_for
from harness.usage import family, gone

HARMS = ("EINTRs", "short_writes", "lost_signals", "threads_left_stopped", "dead_targets")
RISKS_OF_PTRACE = ("EINTRs", "short_writes")
RATE_HZ = 5000


def counters(lab):
    return Counter(dict(lab.sql("SELECT name, sum(value) FROM counter GROUP BY name")))


def running_captures(lab):
    counts = counters(lab)
    return counts["perf"] + counts["ptrace"] + counts["lost"]


def stopped_threads(target):
    stopped = []
    for pid in family(target.pid):
        with gone:
            stopped += [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()
                        if is_stopped(task)]
    return stopped


def is_stopped(task):
    with gone:
        return (task / "stat").read_text().rsplit(")", 1)[1][1] in "tT"


def release_stopped(target):
    """Continues the threads that stay stopped with pmpd gone, and returns their number."""
    for _ in range(200):
        if not (stopped := stopped_threads(target)):
            break
        time.sleep(0.01)
    for tid in stopped:
        os.kill(tid, signal.SIGCONT)
    return len(stopped)


def all_alive(targets):
    return all(target.alive() for target in targets)


def kill_repeatedly(watch, targets, kills, moments):
    left_stopped = 0
    for _ in range(kills):
        pmpd = watch()
        # Most come early, to keep the run short; some come after the first commits.
        time.sleep(moments.uniform(0, 2 if moments.random() < 0.03 else 0.15))
        if not all_alive(targets):
            break
        assert pmpd.stop(signal.SIGKILL) == -signal.SIGKILL, pmpd.errors()
        left_stopped += sum(map(release_stopped, targets))
        pmpd.kill()
    return left_stopped


def capture_until(lab, watch, targets, captures, deadline):
    """The killed runs may have made enough already. This one still has to add some."""
    so_far = running_captures(lab)
    with watch():
        while True:
            wait_for(lambda: running_captures(lab) > so_far or not all_alive(targets))
            so_far = running_captures(lab)
            if so_far >= captures or not all_alive(targets) or time.monotonic() >= deadline:
                break
            time.sleep(1)


def report_of(target):
    if target.alive():
        target.send()
    if target.wait() != 0:
        return Counter(dead_targets=1)
    return Counter({name: int(n) for name, n in map(str.split, target.output().splitlines()[1:])})


def soak(lab, route, options):
    targets = [lab.start(program("victim"), options.seed),
               lab.start(sys.executable, PROGRAMS / "victim.py")]
    deadline = time.monotonic() + 60 * options.limit
    capture, without_perf, _ = route.partition("-without-perf")

    def watch():
        return lab.start(*[program("without_perf")] * bool(without_perf), lab.pmpd_path, "watch",
                         *(target.pid for target in targets), "--children", "--rate", RATE_HZ,
                         "--capture", capture, ready=None)

    stopped = kill_repeatedly(watch, targets, options.kills, random.Random(options.seed))
    capture_until(lab, watch, targets, options.captures, deadline)
    stopped += sum(map(release_stopped, targets))
    return sum(map(report_of, targets), Counter(threads_left_stopped=stopped))


def listing(counts, names):
    return ", ".join(f"{counts[name]:,} {name.replace('_', ' ')}" for name in names)


def run_route(lab, route, options):
    has_perf = lab.run(program("perf_allowed"), status=None).returncode == 0
    if route in ("auto", "no-stop") and not has_perf:
        print(f"  {route}: skipped, since perf events are refused here")
        return
    start = time.monotonic()
    seen = soak(lab, route, options)
    counts = counters(lab)
    [(pause_us,)] = lab.sql("SELECT ifnull(max(value), 0) FROM counter"
                            " WHERE name = 'longest_stop_us'")
    print(f"  {route}: {options.kills:,} kills in {time.monotonic() - start:.0f} s\n"
          f"    captures: {listing(counts, ('perf', 'ptrace', 'lost', 'asleep', 'cut'))}\n"
          f"    stops:    {counts['ptrace']:,}, the longest for {pause_us / 1000:.2f} ms\n"
          f"    against:  {listing(seen, ('fragile_calls', 'signals', 'children'))}\n"
          f"    harm:     {listing(seen, HARMS)}")
    if route == "auto-without-perf" and not counts["ptrace"]:
        yield f"{route}: the thread that only computes was never stopped"
    excused = RISKS_OF_PTRACE if route == "ptrace" else ()
    yield from (f"{route}: {listing(seen, [harm])}" for harm in HARMS
                if seen[harm] and harm not in excused)
    if lab.sql("PRAGMA integrity_check") != [("ok",)]:
        yield f"{route}: the database is damaged"


def run(options):
    for route in options.route:
        with Lab() as lab:
            yield from run_route(lab, route, options)

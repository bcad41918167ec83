"""What being watched costs a target, to within a percent on a machine whose speed drifts.

Each pair is two fresh copies of the work, one of them watched. They take turns every eighth of a
second, so that both meet the same drift. The watcher is stopped whenever its copy is, so the other
pays nothing for it. Its ticks and batches still fall due meanwhile, which about doubles its own
share of the loss. The interval is over the pairs, so it takes in whatever makes one copy faster
than another. Pairs are added until it is within half a percent, or they run out.

The kernel keeps an empty context for a thread that has had a perf event, and visits it at every
switch while any event is open anywhere. The floor is that cost alone: one dummy event that has been
closed again, and another on some other process.
"""
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from signal import SIGCONT, SIGSTOP

from harness import Process, need

from .measure import start_watching
from .report import margin_of

TURN = 0.125
FEWEST_PAIRS, MARGIN = 10, 0.005


@dataclass
class Copy:
    drivers: list[Process]  # The work pauses while these are stopped.
    pids: list[int]  # To watch.
    done: Callable[[], int]  # How much work there has been. It must answer while stopped.
    watchers: list[Process] = field(default_factory=list)

    def pause(self):
        for process in *self.watchers, *self.drivers:
            os.kill(process.pid, SIGSTOP)

    def resume(self):
        for process in *self.drivers, *self.watchers:
            os.kill(process.pid, SIGCONT)

    def take_turn(self):
        start = time.perf_counter()
        self.resume()
        time.sleep(TURN)
        self.pause()
        return time.perf_counter() - start


def rates(copies, seconds):
    before = [copy.done() for copy in copies]
    turns = [[copy.take_turn() for copy in copies] for _ in range(round(seconds / TURN / 2))]
    return [(copy.done() - earlier) / sum(times)
            for copy, earlier, times in zip(copies, before, zip(*turns))]


def ratios(start, watch, most_pairs, warm, seconds):
    """Watched over unwatched, for each pair. `watch(pids)` gives a process that is under way."""
    results = []
    for pair in range(most_pairs):
        copies = []
        for _ in range(2):
            copies.append(start())
            copies[-1].pause()
        watched, other = reversed(copies) if pair % 2 else copies
        watched.resume()
        watched.watchers.append(watch(watched.pids))
        watched.pause()
        rates(copies, warm)
        ours, theirs = rates((watched, other), seconds)
        results.append(ours / theirs)
        for process in *watched.drivers, *other.drivers, *watched.watchers:
            process.kill()
            process.wait()
        if len(results) >= FEWEST_PAIRS and margin_of(results) <= MARGIN:
            break
    return results


def report(bench, lab, label, start, most_pairs, warm, seconds, at_least):
    def leave_a_context(pids):
        lab.run(need("perf"), "stat", "-e", "dummy", "-p", ",".join(map(str, pids)), "--", "true")
        return lab.start(need("perf"), "stat", "-e", "dummy", "sh", "-c", "echo ready; read line")

    most_pairs *= bench.scale
    watched = ratios(start, lambda pids: start_watching(lab, *pids), most_pairs, warm, seconds)
    bench.interval(label, watched, at_least=at_least)
    floor = ratios(start, leave_a_context, most_pairs, 2 * TURN, seconds)
    bench.interval("the floor for any use of perf on its threads", floor)

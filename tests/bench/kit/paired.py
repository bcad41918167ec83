"""What being watched costs a target, to within a percent on a machine whose speed drifts.

Each pair is two fresh copies of the work, one of them watched. They take turns every eighth of a
second, so that both meet the same drift. The watcher is stopped whenever its copy is, so the other
pays nothing for it. Its ticks and batches still fall due meanwhile, which overstates its own share
of the loss by about a fifth. The interval is over the pairs, so it takes in whatever makes one
copy faster than another.
"""
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from signal import SIGCONT, SIGSTOP

from harness import Process

TURN = 0.125


@dataclass
class Copy:
    driver: Process  # The work pauses while this is stopped.
    pids: list[int]  # To watch.
    done: Callable[[], int]  # How much work there has been. It must answer while stopped.
    watchers: list[Process] = field(default_factory=list)

    def pause(self):
        for process in *self.watchers, self.driver:
            os.kill(process.pid, SIGSTOP)

    def resume(self):
        for process in self.driver, *self.watchers:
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


def ratios(start, watch, pairs, warm, seconds):
    """Watched over unwatched, for each pair. `watch(pids)` gives a process that is under way."""
    results = []
    for pair in range(pairs):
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
        for process in watched.driver, other.driver, *watched.watchers:
            process.kill()
            process.wait()
    return results

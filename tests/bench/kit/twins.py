"""How much being watched slows a loop that never sleeps, apart from pmpd's own CPU.

Each pair is two fresh copies on one CPU, one of them watched. The kernel has them take turns every
few milliseconds, so both meet the same drift. Speed is rounds for each second of a copy's own CPU
time, and the interval is over the pairs. Unlike paired.py it sends no signal, which would wake
every sleeping thread and make pmpd read it again.
"""
import time

from .measure import start_watching


def ratio(lab, copies, progress, seconds):
    """The first copy, watched, over the second. `progress()` gives each one's rounds and CPU."""
    with start_watching(lab, copies[0].pid):
        time.sleep(1.5)  # For the watch to settle.
        before = progress()
        time.sleep(seconds)
        watched, other = ((rounds - earlier) / (cpu - earlier_cpu)
                          for (earlier, earlier_cpu), (rounds, cpu) in zip(before, progress()))
    for copy in copies:
        copy.stop()
    return watched / other

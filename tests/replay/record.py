"""Records the scenarios of tests/programs/hangs for the replay test.

    /usr/bin/python3 tests/replay/record.py [PROGRAM/SCENARIO...]

It needs a build with tests, and perf events. Each scenario takes six seconds.

A recording is a model, and not a script: it has each thread's looks, of which the last seconds can
be repeated for ever, and what a breakpoint at each address would see. So it still fits when the
progress step asks other questions, or asks them at other times.
"""
import gzip
import json
import sys
import time
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "e2e"))
from harness import BUILD, Lab, wait_for  # noqa: E402
from harness.hangs import BUILDS, CASES, start  # noqa: E402

CUE_S, SETTLE_S, LOOP_S = 1.2, 2, 2.5
COUNTERS = ("cpu_ns", "switches", "sleeps", "io_bytes")
NAMES = """SELECT raw_name FROM module JOIN location ON location.module = module.id
    JOIN symbol ON symbol.location = location.id JOIN function ON function.id = symbol.function
    WHERE path = ? AND address = ? ORDER BY inline_depth"""
THREADS = """SELECT thread.id, pid, tid, thread.name FROM thread
    JOIN process ON process.id = process WHERE thread.exited_us IS NULL"""
ENDS = """SELECT kind, flags, holder_pid, holder_tid, unread_bytes, unsent_bytes,
    sent_us, received_us, start_us, checked_us, steady_us, moved_us
    FROM other_end WHERE thread = ?1 AND ifnull(end_us, ?2) >= ?2
    AND start_us = (SELECT max(start_us) FROM other_end WHERE thread = ?1) ORDER BY position"""


class Numbering(dict):
    """Gives each key the next number."""

    def __missing__(self, key):
        return self.setdefault(key, len(self))


def observe(lab, case):
    target = start(lab, case, BUILDS[list(CASES).index(case) % len(BUILDS)])
    pmpd = lab.start(BUILD / "tests/replay/pmpd-tapped", "watch", target.pid, "--children",
                     "--max-cpu", "50%", ready=None)
    with pmpd:
        wait_for(pmpd.output)
        time.sleep(CUE_S)
        target.send()
        time.sleep(SETTLE_S + LOOP_S)
    return [json.loads(line) for line in pmpd.output().splitlines()]


def pattern(hashes):
    """Small numbers for those that came up again, and 0 for those that never did."""
    numbers = Numbering()
    return [numbers[value] + 1 if hashes.count(value) > 1 else 0 for value in hashes]


def model_breakpoints(looks):
    """For each use and address: after how many looks it fires (0: never, -1: it cannot be set),
    and the values that it then gives."""
    outcomes = defaultdict(list)
    for look in looks:
        for use, address, outcome, value in look["breakpoints"]:
            assert outcome != "refused", "recording needs perf events"
            outcomes[use, address].append((outcome, value))
    model = {}
    for (use, address), seen in outcomes.items():
        values = [value for outcome, value in seen if outcome == "fired"]
        if ("no place", 0) in seen:
            model[use, address] = [-1]
        elif use in ("call", "wake", "socket"):
            model[use, address] = [round(len(seen) / len(values)), *values[:8]] if values else [0]
    # A call in one that recurs does too, and one around a call that lasts does not.
    for look in looks:
        sites = [("call", frame[0]) for frame in look["frames"][1:]]
        for index, site in enumerate(sites):
            every = model.get(site, [-1])[0]
            for other in sites[:index] if every > 0 else sites[index:] if every == 0 else []:
                model.setdefault(other, [min(every, 1), 0])
    return {f"{use} {address}": answer for (use, address), answer in model.items()}


def model_rounds(looks):
    """What each place gave when its system calls were last looked at, and what the stores did."""
    def fired(wanted):
        return [(address, look) for look in looks
                for use, address, outcome, _ in look["breakpoints"]
                if (use, outcome) == (wanted, "fired")]

    return {
        "sampled_sites": list({site: 0 for look in looks for site in look["sampled_sites"]}),
        "attempt_sites": max(look["attempt_sites"] for look in looks),
        "connect_result_site": max(look["connect_result_site"] for look in looks),
        "attempts": {address: look["attempts"] for address, look in fired("attempts")},
        "movements": [look["movement"] for _, look in fired("state")][-4:],
    }


def model_thread(looks, frames, states, start_us):
    rows, before = [], dict.fromkeys(COUNTERS, 0)
    for look in looks:
        frame = -1
        for fields in reversed(look["frames"]):
            frame = frames[(frame, *fields)]
        rows.append([look["at_us"] - start_us, *(look[name] - before[name] for name in COUNTERS),
                     frame, look["complete"], states[tuple(look["state"])], *look["socket_call"]])
        before = look
    return {
        "looks": rows,
        "breakpoints": model_breakpoints(looks),
        "states": pattern([value for look in looks for use, _, outcome, value in look["breakpoints"]
                           if (use, outcome) == ("state", "fired")]),
        "hidden": pattern([look["hidden"] for look in looks if look["hidden"]]),
        "socket_sites": max(look["socket_sites"] for look in looks),
        "rounds": model_rounds(looks),
    }


def model(lab, looks):
    (start_us, start_utc_us, end_utc_us), = lab.sql(
        "SELECT start_mono_us, start_us, alive_us FROM run")
    start_us, start_utc_us = start_us - 1000000, start_utc_us - 1000000  # 0 is no time.
    end_us = end_utc_us - start_utc_us
    loop_us = end_us - int(LOOP_S * 1e6)
    frames, states, threads = Numbering(), Numbering(), []
    for row_id, pid, tid, name in lab.sql(THREADS):
        own = [look for look in looks if look["tid"] == tid]
        if not own or own[0]["at_us"] - start_us >= loop_us:
            continue  # Repeating its short life would make it a long one.
        ends = [[*end[:6], *(at_us - start_utc_us if at_us else 0 for at_us in end[6:])]
                for end in lab.sql(ENDS, row_id, end_utc_us - 200000)]
        threads.append({"pid": pid, "tid": tid, "name": name, "ends": ends,
                        **model_thread(own, frames, states, start_us)})
    names = {place: [name for name, in lab.sql(NAMES, *place)] or [""]
             for place in {frame[-2:] for frame in frames}}
    return {
        "loop_us": loop_us, "end_us": end_us, "threads": threads, "states": list(states),
        "frames": [[*frame[:-2], Path(frame[-2]).name, frame[-1], names[frame[-2:]]]
                   for frame in frames],
    }


def main():
    for case in sys.argv[1:] or CASES:
        with Lab() as lab:
            recording = model(lab, observe(lab, case))
        text = json.dumps(recording, separators=(",", ":"))
        path = HERE / "recordings" / f"{case.replace('/', '-')}.json.gz"
        path.write_bytes(gzip.compress(text.encode(), mtime=0))
        print(case, flush=True)


if __name__ == "__main__":
    main()

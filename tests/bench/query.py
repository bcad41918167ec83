"""Reports over an hour, ten hours and a week of 8 busy threads.

The history is made from a short real recording of 8 Pythons: its stacks are drawn again, at 19 Hz,
into the buckets that retention would leave, and `pmpd prune` adds up each hour as pmpd does.
"""
import contextlib
import random
import sqlite3
from collections import Counter

from .kit.measure import cost_of, perf_record, perf_report, perf_samples
from .kit.workloads import start_python

SECOND = 10**6
HOUR = 3600 * SECOND
DAY = 24 * HOUR
RATE = 19
DETAIL, MERGED = 10 * SECOND, 600 * SECOND
VARIANTS = 16


def make_patterns(db):
    """A few different fillings for a bucket of each length."""
    draws = random.Random(1)
    db.execute("CREATE TEMP TABLE pattern(length_us INTEGER, variant INTEGER, thread, stack,"
               " state, n, PRIMARY KEY(length_us, variant, thread, stack, state)) WITHOUT ROWID")
    seen = db.execute("SELECT stack, state, sum(n) FROM sample GROUP BY 1, 2").fetchall()
    weights = [n for *_, n in seen]
    for thread, in db.execute("SELECT id FROM thread").fetchall():
        for length in DETAIL, MERGED, HOUR:
            for variant in range(VARIANTS):
                drawn = Counter(draws.choices(seen, weights, k=RATE * length // SECOND))
                db.executemany("INSERT INTO pattern VALUES(?, ?, ?, ?, ?, ?)",
                               [(length, variant, thread, stack, state, n)
                                for (stack, state, _), n in drawn.items()])


def lengthen_history(db, length):
    make_patterns(db)
    [(run, end)] = db.execute("SELECT id, alive_us FROM run ORDER BY id DESC LIMIT 1")
    start = (end - length) // MERGED * MERGED
    hourly_until = max(start, (end - 4 * DAY) // HOUR * HOUR)
    merged_until = max(start, (end - 2 * DAY) // MERGED * MERGED)
    db.executescript(f"""
        DELETE FROM sample; DELETE FROM bucket; DELETE FROM watch WHERE run != {run};
        UPDATE run SET rate_hz = {RATE}, start_us = {start} WHERE id = {run};
        UPDATE watch SET start_us = {start};""")
    db.executemany("INSERT INTO bucket(run, start_us, length_us) VALUES(?, ?, ?)",
                   [(run, at, HOUR) for at in range(start, hourly_until - HOUR + 1, HOUR)]
                   + [(run, at, MERGED) for at in range(hourly_until, merged_until, MERGED)]
                   + [(run, at, DETAIL) for at in range(merged_until, end - DETAIL, DETAIL)])
    db.execute(f"""
        INSERT INTO sample(bucket, thread, stack, state, n, wall_us, cpu_us)
        SELECT id, thread, stack, state, n, n * {SECOND // RATE}, n * {SECOND // RATE}
        FROM bucket CROSS JOIN pattern USING(length_us) WHERE variant = id % {VARIANTS}""")
    db.commit()


def record(lab):
    targets = [start_python(lab) for _ in range(8)]
    lab.run(*perf_record(targets[0].pid, 199, "--call-graph", "dwarf", "--", "sleep", 3))
    lab.record(*[target.pid for target in targets], "--rate", 499,
               until=lambda: lab.samples() >= 8000)
    for target in targets:
        target.kill()


def milliseconds(bench, lab, *argv, rounds=None, **options):
    results = bench.interleave({"only": lambda: cost_of(lab, *argv, **options)}, rounds)
    return [1000 * seconds for seconds in results["only"]["wall"]]


def run(bench, lab):
    record(lab)
    with contextlib.closing(sqlite3.connect(lab.db)) as db:
        db.execute("PRAGMA synchronous = OFF")
        lengthen_history(db, bench.size(7 * DAY, 10 * HOUR))
    lab.pmpd("prune")
    perf = {f"perf report, {perf_samples(lab)} samples": milliseconds(bench, lab, *perf_report())}
    bench.row("size of the database", [lab.db.stat().st_size / 2**20], "MB")
    windows = [("1h", 150, None), ("10h", None, 1), *bench.size([("7d", 200, None)], [])]
    for window, target, rounds in windows:
        ours = milliseconds(bench, lab, lab.pmp_path, "top", "--once", "--since", window,
                            rounds=rounds)
        bench.row(f"pmp top over {window}", ours, "ms", perf, at_most=target)
    assert lab.json("stuck", status=None)["status"] != 3
    bench.row("pmp stuck", milliseconds(bench, lab, lab.pmp_path, "stuck", status=None), "ms",
              at_most=50)

"""Merging and deleting old history."""
import json
import random
import time

import pytest
from harness import program, wait_for
from recording import assert_whole, await_heartbeats, connect, disk_bytes, watched

SECOND, HOUR, DAY = 10**6, 3600 * 10**6, 86400 * 10**6


def insert(db, table, **row):
    marks = ", ".join("?" * len(row))
    return db.execute(f"INSERT INTO {table}({', '.join(row)}) VALUES({marks})",
                      list(row.values())).lastrowid


def add_stacks(db, name, count):
    module = insert(db, "module", build_id=name, owner_uid=0, path=f"/bin/{name}", is_elf=1)
    stacks = []
    for address in range(count):
        location = insert(db, "location", module=module, address=address, symbol_quality=3)
        function = insert(db, "function", module=module, raw_name=f"{name}_{address}", file="",
                          start=0)
        insert(db, "symbol", location=location, inline_depth=0, function=function)
        stacks.append(insert(db, "stack", hash=-location, cut=0, locations=json.dumps([location])))
    return stacks


def add_history(lab, name, age_us, length_us, run_us=None, period_us=None, stacks=20):
    """A process with a busy thread, one that naps and one that sleeps. Runs may be bursts."""
    if not lab.db.exists():
        lab.db.touch()
        lab.pmpd("prune")
    dice = random.Random(name)
    begin = (int(time.time() * SECOND) - age_us) // (10 * SECOND) * 10 * SECOND
    with connect(lab) as db:
        db.execute("BEGIN")
        state = insert(db, "state", kind="running", syscall="", wchan=name, object="")
        ids = add_stacks(db, name, stacks)
        process = insert(db, "process", boot_id=name, pid=1, start_ticks=1, image=1, name=name)
        busy, napper, sleeper = (
            insert(db, "thread", process=process, tid=tid, start_ticks=1, name=name)
            for tid in (1, 2, 3))
        for start in range(begin, begin + length_us, period_us or length_us):
            end = start + (run_us or length_us)
            run = insert(db, "run", host="h", boot_id=name, pid=1, kind="watch", capture="auto",
                         rate_hz=19, start_us=start, start_mono_us=1, alive_us=end, ended=1)
            insert(db, "watch", run=run, process=process, start_us=start)
            insert(db, "span", run=run, start_us=start, thread=sleeper, stack=ids[0], state=state)
            for at in range(start, end, 10 * SECOND):
                size = min(10 * SECOND, end - at)
                bucket = insert(db, "bucket", run=run, start_us=at, length_us=size)
                insert(db, "span", run=run, start_us=at, thread=napper, stack=dice.choice(ids),
                       state=state, end_us=at + dice.randrange(1, size))
                db.executemany("INSERT INTO sample VALUES(?, ?, ?, ?, 3, ?, ?)", [
                    (bucket, busy, stack, state, dice.randrange(SECOND), dice.randrange(SECOND))
                    for stack in dice.sample(ids, stacks // 2)])
        db.execute("COMMIT")


def totals(lab, *args):
    reports = [lab.json("top", *args, "--since", "100d", "-n", 0, "--mode", mode)
               for mode in ("cpu", "wall")]
    return [(report["samples"], {row["function"]: row["self_seconds"] for row in report["rows"]})
            for report in reports]


def processes(lab):
    return {name for name, in lab.sql("SELECT name FROM process")}


def count(lab, table):
    return lab.sql(f"SELECT count(*) FROM {table}")[0][0]


def test_a_long_window_counts_every_bucket_once_and_shares_out_those_at_its_edges(lab):
    add_history(lab, "a", DAY, 4 * HOUR)
    lab.pmpd("prune")
    [(first, last)] = lab.sql("SELECT min(start_us), max(start_us) FROM bucket")
    [(cpu_us,)] = lab.sql("""SELECT total(cpu_us * iif(start_us IN (?, ?), 0.5, 1))
                             FROM sample JOIN bucket ON id = bucket""", first, last)
    report = lab.json("top", "--mode", "cpu", "--by", "process",
                      "--since", f"@{first // SECOND + 5}", "--until", f"@{last // SECOND + 5}")
    assert report["rows"][0]["self_seconds"] == pytest.approx(cpu_us / SECOND, abs=0.001)


@pytest.mark.parametrize("change, is_read", [
    ("SELECT 1", True),
    ("DELETE FROM bucket WHERE id IN (SELECT bucket - 1 FROM digest)", False),
    ("UPDATE bucket SET length_us = 1 WHERE id IN (SELECT bucket FROM digest)", False),
    ("INSERT INTO bucket SELECT NULL, run, start_us, 1 FROM bucket", False)])
def test_a_digest_is_read_only_while_its_hour_is_unchanged(lab, change, is_read):
    add_history(lab, "a", DAY, 2 * HOUR)
    lab.pmpd("prune")
    with connect(lab) as db:
        db.execute("UPDATE digest SET cpu_us = 0")
        db.execute(change)
    [(cpu_us,)] = lab.sql("""SELECT total(cpu_us) FROM sample JOIN bucket ON id = bucket
        WHERE NOT ?1 OR start_us / ?2 NOT IN (SELECT start_us / ?2 FROM digest
                                             JOIN bucket ON id = bucket)""", is_read, HOUR)
    report = lab.json("top", "--mode", "cpu", "--by", "process", "--since", "2d")
    assert count(lab, "digest") > 0
    assert sum(row["self_seconds"] for row in report["rows"]) == pytest.approx(
        cpu_us / SECOND, abs=0.001)


def test_merging_keeps_totals_exact_and_two_days_in_detail(lab):
    add_history(lab, "daemon", 3 * DAY, 2 * HOUR)
    add_history(lab, "brief", 3 * DAY - HOUR, 30 * SECOND)
    add_history(lab, "cron", 5 * DAY, 2 * HOUR, 2 * SECOND, 60 * SECOND)
    add_history(lab, "recent", DAY, HOUR)
    targets = [(), ("daemon",), ("brief",), ("cron",)]
    before, size = [totals(lab, *target) for target in targets], disk_bytes(lab)
    lab.pmpd("prune")
    assert [totals(lab, *target) for target in targets] == before
    assert 360 < count(lab, "bucket") < 360 + 30
    assert disk_bytes(lab) < size * 0.8
    assert_whole(lab)


@pytest.mark.parametrize("verb", ["prune", "sample"])
def test_old_history_goes_with_its_stacks_and_names(lab, verb):
    add_history(lab, "expired", 15 * DAY, HOUR)
    add_history(lab, "kept", 13 * DAY, HOUR)
    before = totals(lab, "kept")
    lab.pmpd(verb, *([lab.start(program("family")).pid, "--for", 0] if verb == "sample" else []))
    assert totals(lab, "kept") == before
    assert [line for line in lab.sql("SELECT name FROM process UNION SELECT name FROM thread UNION"
                                     " SELECT path FROM module UNION SELECT raw_name FROM function")
            if "expired" in line[0]] == []
    assert lab.sql("SELECT count(*) FROM stack WHERE hash BETWEEN -40 AND 0") == [(20,)]
    assert_whole(lab)


def test_a_run_across_the_cutoff_claims_only_what_is_left(lab):
    add_history(lab, "long", 4 * HOUR, 3 * HOUR)
    lab.pmpd("prune", "--keep", "2h")
    report = lab.json("top", "--since", "5h", "--by", "thread", "--mode", "wall", "--tid", 3)
    assert report["coverage_percent"] == pytest.approx(25, abs=0.5)
    assert report["rows"][0]["self_seconds"] == pytest.approx(3600, abs=20)


def test_a_sleep_counts_in_a_window_however_long_before_it_began(lab):
    add_history(lab, "long", 2 * HOUR, HOUR)
    for closed in (False, True):
        with connect(lab) as db:
            db.execute("UPDATE span SET end_us = start_us + ? WHERE end_us IS NULL AND ?",
                       [HOUR, closed])
        for since in ("119m", "90m"):
            report = lab.json("top", "--since", since, "--mode", "wall", "--tid", 3)
            assert report["rows"][0]["self_seconds"] == pytest.approx(
                (int(since[:-1]) - 60) * 60, abs=30)


def test_the_cap_gives_up_detail_before_history(lab):
    add_history(lab, "a", DAY, 3 * HOUR, stacks=100)
    before, cap = totals(lab), disk_bytes(lab) * 2 // 3
    lab.pmpd("prune", "--max-size", f"{cap}B")
    assert cap * 0.7 < disk_bytes(lab) <= cap
    assert totals(lab) == before
    assert lab.sql("SELECT length_us FROM bucket ORDER BY start_us DESC LIMIT 1") == [(10**7,)]


# Under so small a cap, a pmpd that records sets over half of it aside for the log.
@pytest.mark.parametrize("verb, least_used", [("prune", 0.4), ("sample", 0.25)])
def test_the_cap_then_takes_the_oldest_history(lab, verb, least_used):
    for day in range(9, 2, -1):
        add_history(lab, f"day{day}", day * DAY, 60 * SECOND, stacks=2000)
    cap = disk_bytes(lab) // 2
    target = [lab.start(program("family")).pid, "--for", 0] if verb == "sample" else []
    lab.pmpd(verb, *target, "--max-size", f"{cap}B")
    assert cap * least_used < disk_bytes(lab) <= cap
    assert "day3" in processes(lab) and "day9" not in processes(lab)
    assert_whole(lab)


def test_a_cap_that_cannot_be_met_is_an_error(lab):
    add_history(lab, "a", DAY, 60 * SECOND)
    before = totals(lab)
    assert "cannot be made smaller" in lab.pmpd("prune", "--max-size", "64K", status=1).stderr
    assert totals(lab) == before


def test_a_pmpd_that_was_told_nothing_keeps_what_another_was_told_to_keep(lab):
    add_history(lab, "old", 30 * DAY, 60 * SECOND)
    target = lab.start(program("family")).pid
    lab.pmpd("sample", target, "--for", 0, "--keep", "90d")
    lab.pmpd("sample", target, "--for", 0)
    lab.pmpd("prune")
    assert "old" in processes(lab)
    lab.pmpd("prune", "--keep", "20d")
    assert "old" not in processes(lab)


def test_pruning_under_a_live_recording_breaks_nothing(lab):
    sleeper, busy = lab.start(program("family")), lab.start(program("split"))
    with lab.watch(sleeper.pid, busy.pid, "--keep", "2s", "--rate", 200) as pmpd:
        await_heartbeats(lab, 1)
        start = lab.sql("SELECT min(start_us) FROM run")
        await_heartbeats(lab, 2)
        wait_for(lambda: lab.pmpd("prune", "--keep", "1ms")
                 and lab.sql("SELECT min(start_us) FROM run") > start)
        await_heartbeats(lab, 1)
        assert watched(lab) == {thread["pid"] for thread in lab.threads()} != set()
    assert pmpd.errors() == ""
    assert not watched(lab) and lab.sql("SELECT * FROM span WHERE end_us IS NULL") == []
    assert_whole(lab)


def test_facts_go_with_its_run(lab):
    lab.record(lab.start(program("split")).pid, until=lambda: lab.sql("SELECT 1 FROM call_fact"))
    lab.pmpd("prune", "--keep", "1ms")
    tables = ("call_fact", "awake_fact", "latency", "stack", "thread", "symbol")
    assert [count(lab, table) for table in tables] == [0] * len(tables)


def add_details(lab, name):
    """Gives a history a task, a peer, time in the run queue, and durations of calls."""
    with connect(lab) as db:
        [(process,)] = db.execute("SELECT id FROM process WHERE name = ?", [name])
        creator, called, waiting = add_stacks(db, f"{name}_only", 3)
        [(location,)] = db.execute("SELECT locations ->> 0 FROM stack WHERE id = ?", [called])
        task = insert(db, "thread", process=process, tid=0, start_ticks=7, name=name)
        blank = dict(syscall="", wchan="", object="")
        peer = insert(db, "state", kind="sleeping", peer=":5432", peer_name=name, **blank)
        queued = insert(db, "state", kind="running", queued=name, **blank)
        [(run, start)] = db.execute(
            "SELECT run, start_us FROM watch WHERE process = ? ORDER BY run DESC LIMIT 1",
            [process])
        zeros = dict.fromkeys("end_us key oldest progress timed growth_first_count growth_rises"
                              " call_depth tests matches".split(), 0)
        insert(db, "task", process=process, run=run, start_us=start, checked_us=start, noun=name,
               stack=waiting, state=peer, creator=creator, carrier_tid=1, count=412, awaited="",
               **zeros)
        for bucket, run, start in db.execute(
                "SELECT id, run, start_us FROM bucket WHERE run IN"
                " (SELECT run FROM watch WHERE process = ?)", [process]).fetchall():
            for state, wall_us in (peer, 500), (queued, 30):
                insert(db, "sample", bucket=bucket, thread=task, stack=waiting, state=state, n=1,
                       wall_us=wall_us, cpu_us=0)
            insert(db, "span", run=run, start_us=start, thread=task, stack=waiting, state=peer,
                   end_us=start + 200)
        for under_us in 1000, 2000:
            insert(db, "duration", day_us=start - start % DAY, program=name, location=location,
                   stack=0, under_us=under_us, n=1080, total_us=720 * under_us, last_us=start)


def details(lab):
    name = ("(SELECT raw_name FROM symbol JOIN function f ON f.id = function"
            " WHERE symbol.location = {})")
    return [lab.sql(query) for query in (
        f"SELECT noun, carrier_tid, count, {name.format('locations ->> 0')}"
        " FROM task LEFT JOIN stack ON id = creator",
        "SELECT peer_name, peer, queued, sum(wall_us) FROM state LEFT JOIN (SELECT state, wall_us"
        " FROM sample UNION ALL SELECT state, end_us - start_us FROM span) ON state = id"
        " WHERE peer || queued != '' GROUP BY id",
        f"SELECT {name.format('duration.location')}, under_us, sum(n), sum(total_us)"
        " FROM duration GROUP BY 1, 2")]


def test_tasks_peers_queues_and_durations_are_merged_exported_and_expired(lab):
    for name, days in ("expired", 15), ("kept", 3):
        add_history(lab, name, days * DAY, HOUR)
        add_details(lab, name)
    expected = [[("kept", 1, 412, "kept_only_0")],
                [("kept", ":5432", "", 360 * 700), ("", "", "kept", 360 * 30)],
                [("kept_only_1", 1000, 1080, 720_000), ("kept_only_1", 2000, 1080, 1_440_000)]]
    lab.pmpd("prune")
    assert count(lab, "bucket") <= 7
    assert details(lab) == expected
    assert_whole(lab)

    lab.pmp("export", "--since", "4d", "--format", "sqlite", "-o", "copy.db")
    lab.pmpd("prune", "--keep", "1d")
    tables = [name for name, in lab.sql("SELECT name FROM sqlite_schema WHERE type = 'table'")]
    assert {name for name in tables if count(lab, name)} == {"origin", "setting", "sqlite_sequence"}

    lab.db = lab.dir / "copy.db"
    assert details(lab) == expected
    assert_whole(lab)


def test_prune_creates_no_database(lab):
    assert "No such file" in lab.pmpd("prune", status=1).stderr
    assert not lab.db.exists()

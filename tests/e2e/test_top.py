"""pmp top, and the options that all reports share, on databases with known contents."""
import math

import pytest

from harness import functions
from harness.handmade import Handmade, at

MUTEX = "libc.so.6!pthread_mutex_lock < lookup:31 < serve:5"
POLL = "libc.so.6!poll < await_work:8 < serve:6"


@pytest.fixture
def server(lab):
    """Ten seconds: one thread runs, one waits for a lock, and one is idle."""
    with Handmade(lab.db) as db:
        db.watch(0, 10, command="app --serve")
        db.sample(0, "climb:88 < climb:90 < climb:90 < main:3", seconds=4)
        db.sample(0, "climb:89 < main:3", seconds=2)
        db.sample(0, "libc.so.6!0x1a20 < parse:12 < main:4", seconds=4)
        db.sample(0, MUTEX, thread="worker", syscall="futex", wchan="futex_wait_queue")
        db.sleep(0, None, POLL, thread="idler", syscall="poll")
    return lab


def seconds(report, key="function", kind="self"):
    return {row[key]: row[f"{kind}_seconds"] for row in report["rows"] if row[f"{kind}_seconds"]}


def test_each_mode_counts_its_own_time(server):
    running = {"climb": 6, "libc.so.6+0x1a20": 4}
    assert seconds(server.json("top", "--mode", "cpu")) == running
    assert seconds(server.json("top")) == {**running, "pthread_mutex_lock": 10}
    assert "partly computing (50%) and partly waiting for locks (50%)" in server.pmp("top").stdout
    wall = server.json("top", "--mode", "wall")
    assert seconds(wall) == {**running, "pthread_mutex_lock": 10, "poll": 10}
    assert wall["samples"] == 600


def test_a_recursive_function_counts_once_in_total(server):
    rows = server.json("top", "--mode", "cpu", "--sort", "total")["rows"]
    assert [(row["function"], row["total_percent"]) for row in rows[:2]] == [
        ("main", 100), ("climb", 60)]


def test_the_margin_reaches_the_farther_end_of_the_wilson_interval(server):
    row = server.json("top", "--mode", "cpu")["rows"][0]
    n, p, z = 200, 0.6, 1.96
    half = z * math.sqrt(p * (1 - p) / n + z * z / (4 * n * n)) / (1 + z * z / n)
    middle = (p + z * z / (2 * n)) / (1 + z * z / n)
    assert row["self_margin"] == pytest.approx(100 * (p - (middle - half)), abs=0.001)


@pytest.mark.parametrize("by, key, expected", [
    ("line", "line", {88: 4, 89: 2, None: 4}),
    ("module", "module", {"libc.so.6": 14, "app": 6}),
    ("thread", "name", {"main": 10, "worker": 10}),
    ("process", "pid", {100: 20}),
    ("wait", "wchan", {None: 10, "futex_wait_queue": 10}),
])
def test_rows_can_be_something_other_than_functions(server, by, key, expected):
    report = server.json("top", "--by", by)
    assert seconds(report, key) == expected
    assert all({"function", "module", "file", "line"} <= set(row) for row in report["rows"])


def test_by_stack_counts_whole_stacks(server):
    row = server.json("top", "--by", "stack")["rows"][0]
    assert (functions(row["stack"]), row["samples"]) == (
        ["pthread_mutex_lock", "lookup", "serve"], 200)
    assert "200 samples" in server.pmp("top", "--by", "stack").stdout


@pytest.mark.parametrize("option, value, expected", [
    ("--thread", "^work", {"pthread_mutex_lock": 10}),
    ("--tid", 101, {"pthread_mutex_lock": 10}),
    ("--focus", "pars.", {"libc.so.6+0x1a20": 4}),
    ("--thread", "nobody", {}),
])
def test_filters_narrow_the_samples(server, option, value, expected):
    assert seconds(server.json("top", option, value)) == expected


def test_targets_choose_among_the_recorded_processes(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 10, pid=1, name="web", command="web --port 80", cgroups="/system/web.service")
        db.sample(0, "serve")
        db.watch(0, 10, pid=2, name="cron", command="cron -f")
        db.sample(0, "tick")
    assert "cron 2 and web 1" in lab.pmp("top", "--db", lab.db).stdout
    (lab.dir / "web.pid").write_text("1\n")
    for target in (["1"], ["-p", "1"], ["web"], ["--match", "port 8"], ["--unit", "web"],
                   ["--cgroup", "/system"], ["--pidfile", "web.pid"]):
        assert seconds(lab.json("top", "--db", lab.db, *target)) == {"serve": 10}, target
    assert seconds(lab.json("top")) == {"serve": 10, "tick": 10}
    assert "matches 'mail'" in lab.pmp("top", "--db", lab.db, "mail", status=1).stderr


@pytest.fixture
def history(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 20)
        db.sample(0, "first")
        db.sample(10, "second")
        db.watch(1000, 1030)
        db.sleep(1000, None, MUTEX, syscall="futex")
    return lab


def test_the_default_window_is_the_five_minutes_up_to_the_newest_sample(history):
    report = history.json("top")
    assert report["window"] == {"since": "2023-11-14T22:32:10.000Z",
                                "until": "2023-11-14T22:37:10.000Z"}
    assert (report["coverage_percent"], seconds(report)) == (10, {"pthread_mutex_lock": 30})


def test_a_window_takes_its_part_of_buckets_and_sleeps(history):
    report = history.json("top", "--since", at(5), "--until", at(1005))
    assert seconds(report) == {"first": 5, "second": 10, "pthread_mutex_lock": 5}
    assert report["coverage_percent"] == 2
    assert seconds(history.json("top", "--at", at(13))) == {"second": 10}


def test_a_sleep_ends_at_its_runs_heartbeat(history):
    assert history.json("top", "--since", at(1000), "--until", "now")["seconds"] == 30


def test_an_unsampled_window_is_not_reported_as_idle(history):
    report = history.json("top", "--at", at(500))
    assert (report["coverage_percent"], report["rows"]) == (0, [])
    assert "Nothing was sampled" in history.pmp("top", "--at", at(500)).stdout


def test_an_idle_process_is_said_to_be_idle_and_where(server):
    text = server.pmp("top", "--thread", "idler").stdout
    assert "Every thread was idle" in text and "await_work" in text


def test_few_samples_come_with_how_long_to_record(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 1)
        db.sample(0, "main", seconds=1, length=1)
    assert "record for about 20s" in lab.pmp("top").stdout


def test_lost_and_cut_stacks_are_shown_as_such(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 10)
        db.sample(0, "", seconds=2)
        db.sample(0, "deep", seconds=8, cut=True)
    assert seconds(lab.json("top"), kind="total") == {"deep": 8, "[lost]": 2}
    row = lab.json("top", "--by", "stack")["rows"][0]
    assert (functions(row["stack"]), row["truncated"]) == (["deep"], True)
    text = lab.pmp("top", "--by", "stack").stdout
    assert "[cut]" in text and "20% of the time is [lost]" in text


def test_overloads_are_one_function_until_full_names_are_asked_for(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 10)
        db.sample(0, "_ZN5Queue4pushEi", seconds=7)
        db.sample(0, "_ZN5Queue4pushEd", seconds=3)
    assert seconds(lab.json("top")) == {"Queue::push": 10}
    assert seconds(lab.json("top", "--full-names")) == {
        "Queue::push(int)": 7, "Queue::push(double)": 3}


def test_a_wait_is_one_row_even_where_the_kernel_did_not_say_where(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 10)
        for wchan, length in ("", 5), ("nfs_wait", 3), ("folio_wait", 2):
            db.sample(0, "load < main", seconds=length, syscall="read", wchan=wchan)
    rows = lab.json("top", "--by", "wait", "--mode", "wall")["rows"]
    assert [(row["wchan"], row["self_seconds"]) for row in rows] == [
        ("nfs_wait", 8), ("folio_wait", 2)]

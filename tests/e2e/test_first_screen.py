"""What a report says at first glance: its sentences, its waits and its width."""
import pytest

from harness.handmade import Handmade, at

LOCK = "libc.so.6!__lll_lock_wait < libc.so.6!pthread_mutex_lock < count:{} < serve:40 < main:50"


def add_load(db, since, until, locked, line=21):
    """One thread computes, and `locked` threads wait for a mutex."""
    for when in range(since, until, 10):
        db.sample(when, "libc.so.6!memcpy < parse:12 < serve:41 < main:50")
        for thread in range(locked):
            db.sample(when, LOCK.format(line), thread=f"worker{thread}", syscall="futex")


def record(path, *stretches, **how):
    with Handmade(path) as db:
        for since, until, locked in stretches:
            db.watch(since, until, pid=100 + since)
            add_load(db, since, until, locked, **how)


def lines(lab, *args):
    return lab.pmp(*args).stdout.splitlines()


def test_top_opens_with_what_and_where(lab):
    record(lab.db, (0, 30, 3))
    assert lines(lab, "top")[:2] == [
        "app 100 is mostly waiting for locks (75%) and partly computing (25%), "
        "with 4.00 active threads on average.",
        "75% of the time is waiting for a lock in count app.c:21, "
        "and 25% is computing in parse app.c:12."]


def test_the_lines_of_one_function_take_no_time_from_another(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 10)
        db.sample(0, "parse:8 < main:50", seconds=6)
        for line in range(8, 16):
            db.sample(0, f"render:{line} < main:51", seconds=0.5)
    assert lines(lab, "top")[1] == (
        "60% of the time is computing in parse app.c:8, and 40% is computing in render.")


@pytest.mark.parametrize("report", [["top"], ["timeline"], ["diff", "--baseline", "10s"]])
def test_a_wait_is_shown_at_the_line_that_made_it(lab, report):
    record(lab.db, (0, 30, 3))
    text = lab.pmp(*report, env={"COLUMNS": 80}).stdout
    assert "* lock in count app.c:21" in text and "__lll_lock_wait" not in text


def test_a_wait_of_the_runtime_is_not_shown_in_the_c_library(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 10)
        db.sample(0, "libc.so.6!__lll_lock_wait < libc.so.6!pthread_mutex_lock"
                  " < libjvm.so!Mutex::lock < libc.so.6!start_thread", syscall="futex")
    assert "  lock in Mutex::lock" in lab.pmp("top").stdout


def test_a_process_with_next_to_no_time_is_not_named(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 10, pid=1, name="timeout")
        db.sample(0, "main", seconds=0.05)
        db.watch(0, 10)
        db.sample(0, "main")
    assert lines(lab, "top")[0].startswith("app 100 is mostly computing")


def test_only_the_users_code_is_marked(lab):
    record(lab.db, (0, 30, 3))
    for by in ("place", "function", "stack"):
        text = lab.pmp("top", "--by", by).stdout
        assert "* parse" in text and "  memcpy" in text and "* is your own code" in text


def test_json_keeps_a_wait_in_its_innermost_function(lab):
    record(lab.db, (0, 30, 3))
    assert lab.json("top")["rows"][0]["function"] == "__lll_lock_wait"
    assert lab.json("diff", "--baseline", "10s")["by"] == "function"
    rows = {row["place"]: (row["self_percent"], row["total_percent"])
            for row in lab.json("top", "--by", "place")["rows"]}
    assert rows == {"lock in count app.c:21": (75, 75), "memcpy": (25, 25), "count": (0, 75),
                    "parse": (0, 25), "serve": (0, 100), "main": (0, 100)}


@pytest.mark.parametrize("target", ["app", "700"])
def test_top_says_what_is_unusual_also_across_a_restart(lab, target):
    record(lab.db, (0, 600, 1), (600, 900, 3))
    assert lines(lab, "top", target)[2] == (
        "Against the 10m before, waiting for a lock in count app.c:21 rose from 1.00 to 3.00 "
        "threads.")


def test_a_change_within_the_margin_is_not_unusual(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 20)
        db.sample(0, "parse < main", seconds=0.5)
        db.sample(10, "parse < main", seconds=1.2)
    assert lines(lab, "top", "--since", at(10))[2] == "Against the 10s before, nothing is unusual."
    assert not any("Against" in line for line in lines(lab, "top"))


def test_diff_opens_with_what_changed_though_lines_have_moved(lab):
    record(lab.dir / "old.db", (0, 100, 1), line=17)
    record(lab.dir / "new.db", (0, 100, 3))
    assert lines(lab, "diff", "old.db", "new.db")[:2] == [
        "The load of app 100 rose from 2.00 to 4.00 threads, and 75% of it is now waiting for "
        "locks (50% before).",
        "Waiting for a lock in count app.c:21 rose from 1.00 to 3.00 threads."]
    assert "app.c:17" not in lab.pmp("diff", "old.db", "new.db").stdout
    assert lines(lab, "diff", "new.db", "new.db")[1].startswith("No function or wait changed")


def test_a_short_recording_is_headed_by_its_own_length(lab):
    record(lab.db, (0, 30, 0))
    for report in ("top", "dump", "calls", "timeline"):
        text = lab.pmp(report).stdout
        assert "(30s)" in text and "5m" not in text and "gap" not in text
    record(lab.dir / "gap.db", (0, 30, 0), (90, 120, 0))
    assert "(1m sampled of 2m)" in lab.pmp("top", "--db", "gap.db").stdout


@pytest.mark.parametrize("columns", [{"COLUMNS": 80}, {}], ids=["terminal", "pipe"])
def test_tables_lose_detail_and_keep_the_place(lab, columns):
    waiter = "libc.so.6!read < Stock::reserve:1021 < main:50"
    with Handmade(lab.db, source="/src/inventory.cc") as db:
        db.watch(0, 20, command="app " + "--option " * 20)
        for when in (0, 10):
            db.sample(when, waiter, kind="disk", syscall="read")
            db.sample(when, "libsomething-long.so.1.2.3!compute < main:51", 2, thread="a")
            db.sample(when, LOCK.format(1), 2, thread="b", syscall="futex")
            db.sample(when, "main:52", 2, thread="c", kind="stopped")
    for report in (["top"], ["timeline"], ["diff", "--baseline", "10s"],
                   ["status"] if columns else ["top", "--by", "wait"]):
        table = lab.pmp(*report, env=columns).stdout.split("\n\n")[1]
        assert max(map(len, table.splitlines())) <= 80
        if report[-1] not in ("status", "wait"):
            assert "disk in Stock::reserve inventory.cc:1021" in table


def test_unknown_frames_are_no_recursion(lab):
    def show(*names):
        frames = "".join(f"#{i}  0x{0x1010 * (i + 1):016x} in {name} ()\n"
                         for i, name in enumerate([*names, "main"]))
        (lab.dir / "gdb.txt").write_text(f"Thread 1 (Thread 0x7f00 (LWP 5)):\n{frames}")
        return lab.pmp("dump", "gdb.txt").stdout + lab.pmp("calls", "gdb.txt").stdout
    text = show(*["??"] * 4)
    assert "recurs" not in text and text.count("[unknown]") >= 8
    assert "4 times in all (recursion)" in show(*["??", "walk"] * 4)

"""Reports on other tools' dumps, given directly: what pmp stuck finds, and how they are counted."""
import json
import os
import re
import shutil

import pytest

from formats import DUMPS
from harness import program

DEADLOCK = (DUMPS / "jstack-deadlock.txt").read_text()


def findings(lab, *args, status, **options):
    report = json.loads(lab.pmp("stuck", "--json", *args, status=status, **options).stdout)
    return report["findings"]


def summarise(found):
    return sorted((one["verdict"], one["function"], one["line"], one["certainty"])
                  for one in found)


def save(lab, **texts):
    for name, text in texts.items():
        (lab.dir / f"{name}.txt").write_text(text)
    return [lab.dir / f"{name}.txt" for name in texts]


def java(second, *threads):
    """A dump of threads that are each a state, the CPU that it has used, and its functions."""
    return f"2025-01-31 03:00:{second:02}\n" + "".join(
        f'"t{tid}" #{tid} prio=5 cpu={cpu}.00ms nid={tid} x\n   java.lang.Thread.State: {state}\n'
        + "".join(f"\tat App.{name}(App.java:1)\n" for name in names) + "\n"
        for tid, (state, cpu, *names) in enumerate(threads, 1))


def test_one_jstack_shows_a_deadlock_and_who_is_behind_it(lab):
    assert summarise(findings(lab, DUMPS / "jstack-deadlock.txt", status=2)) == [
        ("blocked", "Transfers.balance", 26, "observed"),
        ("deadlock", "Transfers.balance", 26, "observed"),
        ("deadlock", "Transfers.deposit", 14, "observed")]


def test_the_jvms_summary_of_a_deadlock_is_enough(lab):
    summary = DEADLOCK[DEADLOCK.index("Found one"):]
    assert summarise(findings(lab, "-", input=summary, status=2)) == [
        ("deadlock", "Transfers.balance", 26, "observed"),
        ("deadlock", "Transfers.deposit", 14, "observed")]
    text = lab.pmp("stuck", "-", input=summary.split("Java stack")[0], status=2).stdout
    assert "2 in deadlock" in text and 'held by thread 2 "withdraw"' in text


@pytest.mark.parametrize("name, status", [("jstack-deadlock", 2), ("go-pprof", 1),
                                          ("ruby-deadlock", 2)])
def test_a_dump_in_a_string_of_a_structured_log_is_read(lab, name, status):
    entry = json.dumps({"level": "info", "msg": (DUMPS / f"{name}.txt").read_text(), "n": 1})
    assert summarise(findings(lab, "-", input=entry, status=status)) == summarise(
        findings(lab, DUMPS / f"{name}.txt", status=status))


def test_backtraces_after_gdbs_thread_command_are_of_one_moment(lab):
    def backtrace(tid, function):
        frame = "#0  0x1 in __lll_lock_wait () from libc.so.6\n"
        return (f"(gdb) thread {tid}\n[Switching to thread {tid} (Thread 0x7f (LWP {tid}))]\n"
                f"{frame}(gdb) bt\n{frame}#1  0x2 in {function} () at a.c:1\n")
    text = backtrace(8, "a") + backtrace(9, "b") + backtrace(8, "a")
    assert "among 2 threads" in lab.pmp("stuck", "-", input=text, status=3).stdout
    text += "(gdb) c\nContinuing.\n" + backtrace(8, "a") + backtrace(9, "c")
    assert [one["tid"] for one in findings(lab, "-", input=text, status=1)] == [8]


def test_fences_of_markdown_may_touch_a_dump(lab):
    text = '```Thread 0x7f (most recent call first):\r\n  File "a.py", line 5 in f```\r\n'
    assert lab.pmp("export", "--format", "folded", "-", input=text).stdout == "f 1\n"


def test_the_monitor_that_a_thread_waits_on_is_not_held_by_it(lab):
    checking, = set(re.findall(r"waiting to lock <(\w+)>", DEADLOCK))
    bell, = re.findall(r"Transfers.listen.*\n\t- locked <(\w+)>", DEADLOCK)
    text = lab.pmp("stuck", "-", input=DEADLOCK.replace(bell, checking), status=2).stdout
    assert "pool-1" not in text


def test_gdb_shows_a_deadlock_if_the_owners_were_printed(lab):
    assert summarise(findings(lab, DUMPS / "gdb-deadlock.txt", status=2)) == [
        ("deadlock", "transfer", 13, "observed")] * 2
    stacks = (DUMPS / "gdb-deadlock.txt").read_text().split("(gdb) p checking")[0]
    assert "2 waiting for a lock" in lab.pmp("stuck", "-", input=stacks, status=3).stdout


@pytest.mark.parametrize("name", ["go-sigquit", "go-pprof"])
def test_gos_minutes_are_a_long_wait_if_it_is_not_for_work(lab, name):
    one, = findings(lab, DUMPS / f"{name}.txt", status=1)
    assert summarise([one]) == [("blocked", "main.(*Bank).Deposit", 20, "suspected")]
    assert (one["seconds"], one["task"]["count"]) == (120, 3)
    assert findings(lab, DUMPS / f"{name}.txt", "--threshold", "3m", status=3) == []
    text = lab.pmp("stuck", DUMPS / f"{name}.txt", "--threshold", "3m", status=3).stdout
    assert "3 waiting for a lock" in text and "3 goroutines" in text and "stall" not in text
    assert "for 2m by the dump's own count" in text


def test_a_deadlock_that_the_runtime_declared_is_reported(lab):
    found = findings(lab, DUMPS / "ruby-deadlock.txt", status=2)
    assert sorted(one["line"] for one in found) == [12, 12, 14, 17]


@pytest.mark.parametrize("name", ["jcmd-file", "jcmd-json"])
def test_dump_to_file_names_the_holder_of_a_monitor(lab, name):
    text = lab.pmp("stuck", DUMPS / f"{name}.txt", status=3).stdout
    assert "4 waiting for a lock" in text and 'held by thread 22 "deposit"' in text


def test_several_dumps_show_what_has_not_moved(lab):
    files = save(lab, **{f"d{second}": java(
        second,
        ("BLOCKED", 5, "stuck", "run"),
        ("BLOCKED", 5 + 100 * second, "contended", "run"),
        ("RUNNABLE", 1000 * second, "spin", "run"),
        ("RUNNABLE", 1000 * second, f"job{second}", "run"),
        ("RUNNABLE", 5, "unknownNativeWait", "run"),
        ("WAITING", 5, "idle", "run")) for second in (20, 0, 10)})
    found = findings(lab, *files, status=1)
    assert summarise(found) == [("blocked", "App.stuck", 1, "suspected"),
                                ("long-call", "App.spin", 1, "suspected")]
    assert {one["seconds"] for one in found} == {20}
    lab.pmp("import", *files, "--db", lab.db)
    assert summarise(findings(lab, "--db", lab.db, status=1)) == summarise(found)


@pytest.mark.parametrize("heading", ['"t{0}" Id={0} BLOCKED', '"t{0}" id={0} state=BLOCKED',
                                     '"t{0}" - Thread t@{0}'])
def test_tools_built_on_the_mxbean_show_a_deadlock_too(lab, heading):
    text = "".join(f"{heading.format(tid)}\n\tat App.f(App.java:{tid})\n"
                   f"\t- waiting to lock <a{tid}> (a A)\n\t- locked <a{3 - tid}> (a A)\n\n"
                   for tid in (1, 2))
    assert {one["tid"] for one in findings(lab, "-", input=text, status=2)} == {1, 2}


def test_an_unknown_native_method_is_not_taken_to_compute(lab):
    dump = '"t" prio=5 nid=1 runnable\n\tat App.listen(Native Method)\n\n'
    assert findings(lab, "-", input=dump * 3, status=0) == []


def test_dumps_in_which_all_moves_are_ok(lab):
    text = java(0, ("BLOCKED", 1, "a", "run")) + java(30, ("BLOCKED", 1, "b", "run"))
    assert "in 2 dumps over 30s" in lab.pmp("stuck", "-", input=text).stdout


def test_dumps_of_different_processes_are_not_compared(lab):
    text = java(0, ("BLOCKED", 1, "a")) + java(30, ("BLOCKED", 1, "a")).replace("nid=1", "nid=9")
    assert "no thread in common" in lab.pmp("stuck", "-", input=text, status=3).stdout


def test_undated_files_follow_each_other_and_say_so(lab):
    text = (DUMPS / "puma.txt").read_text()
    result = lab.pmp("stuck", *save(lab, a=text, b=text), status=1)
    assert "2 blocked" in result.stdout and "do not say when" in result.stdout


def test_a_log_dates_its_dumps_and_tells_its_processes_apart(lab):
    def logged(minute, pid, text):
        return [f"2025-01-31T03:{minute:02}:00+0000 db1 app[{pid}]: {line}\n"
                for line in text.splitlines()[1:]]
    text = "".join("".join(pair) for minute in (0, 2) for pair in zip(
        logged(minute, 7, java(0, ("BLOCKED", 1, "stuck"))),
        logged(minute, 8, java(0, ("BLOCKED", 1, f"moved{minute}")))))
    one, = findings(lab, "-", input=text, status=1)
    assert (one["pid"], one["function"], one["seconds"]) == (7, "App.stuck", 120)


def test_one_dump_is_counted_in_threads(lab):
    text = lab.pmp("top", DUMPS / "go-pprof.txt").stdout
    assert "3 active threads" in text and "THREADS" in text
    assert not re.search(r"TIME|\ds |samples|±|\+-", text)
    assert "3 goroutines, 2m" in lab.pmp("dump", DUMPS / "go-pprof.txt").stdout


def test_the_other_reports_take_dumps_too(lab):
    old, new = save(lab, old=java(0, ("RUNNABLE", 1, "a", "run")),
                    new=java(0, ("RUNNABLE", 1, "b", "run")))
    assert {row["name"]: row["change_percent"] for row in json.loads(
        lab.pmp("diff", old, new, "--json").stdout)["rows"]} == {"App.a": -100, "App.b": 100}
    assert "App.a" in lab.pmp("calls", "App.run", old).stdout
    assert lab.pmp("export", "--format", "folded", new).stdout == "App.run;App.b 1\n"


@pytest.mark.parametrize("text, cause", [
    ("goroutine profile: total 4\n1 @ 0x43 0x44\n", "debug=2"),
    ('Traceback (most recent call last):\n  File "a.py", line 1, in f\n', "an exception"),
    ((DUMPS / "jcmd-json.txt").read_text()[:900], "JSON is damaged"),
    ("Content-Transfer-Encoding: quoted-printable\n\n" + DEADLOCK, "quoted-printable"),
    ("main;work 5\n", "has a profile"),
], ids=["debug=1", "traceback", "cut json", "mail", "profile"])
def test_what_cannot_be_judged_is_refused_with_the_cause(lab, text, cause):
    result = lab.pmp("stuck", "-", input=text, status=3)
    assert cause in result.stdout + result.stderr


def test_a_word_is_a_dump_only_if_there_is_such_a_file(lab):
    assert "no file absent.txt" in lab.pmp("top", "absent.txt", status=1).stderr
    name = f"{os.getpid()}.out"
    shutil.copy(program("crowd"), lab.dir / name)
    server = lab.start(lab.dir / name, 1)
    assert lab.json("dump", name)["threads"][0]["pid"] == server.pid
    (lab.dir / name).unlink()
    assert lab.json("dump", name)["threads"][0]["pid"] == server.pid
    profile, = save(lab, profile="main;math.log 5\n")
    assert "100.0%  math.log" in lab.pmp("calls", "math.log", profile).stdout

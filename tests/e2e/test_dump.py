"""pmp dump and status, and running pmpd for a user who has set nothing up."""
import json
import shutil
from signal import SIGINT, SIGTERM

import pytest

from harness import functions, program, wait_for
from harness.handmade import Handmade, at
from recording import named, unique_name


def test_dump_groups_equal_stacks_and_puts_idle_ones_last(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 60)
        for thread in "abc":
            db.sleep(0, None, "await_work", thread=thread, syscall="poll")
        db.sleep(30, None, "lock_table", thread="d", syscall="flock")
    text = lab.pmp("dump").stdout
    assert text.count("await_work") == 1
    assert text.index("1 thread  lock: file lock for 30s") < text.index("3 threads  idle")


def test_dump_can_show_a_past_moment(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 60)
        db.sample(0, "brief", seconds=1)
        db.sample(0, "usual", seconds=9)
        db.sleep(10, 20, "nap", syscall="poll")
        db.sleep(20, None, "final", syscall="poll")
    shown = [functions(lab.threads(*when)[0]["stack"])
             for when in (["--at", at(5)], ["--until", at(15)], [])]
    assert shown == [["usual"], ["nap"], ["final"]]


def test_dump_dates_a_process_whose_recording_ended_earlier(lab):
    with Handmade(lab.db) as db:
        for pid, since in ((1, 0), (2, 100)):
            db.watch(since, since + 10, pid=pid)
            db.sleep(since, None, "nap", syscall="poll")
    assert [thread["at"][14:19] for thread in lab.threads()] == ["20:10", "21:50"]
    assert lab.pmp("dump").stdout.count("when its recording ended") == 1


@pytest.fixture
def scratch(lab):
    lab.env["TMPDIR"] = folder = lab.dir / "scratch"
    folder.mkdir()
    return folder


def test_dump_needs_no_set_up_and_folds_recursion_only_in_text(lab, scratch):
    target = lab.start(program("known"))

    def deepest():
        return max(functions(thread["stack"]).count("recurse")
                   for thread in lab.json("dump", target.pid)["threads"])
    wait_for(lambda: deepest() == 40)
    result = lab.pmp("dump", target.pid)
    assert "nothing is recording" in result.stderr
    assert result.stdout.count("recurse ") == 1 and "40 times" in result.stdout
    assert not lab.db.exists() and not list(scratch.iterdir())


def test_top_needs_no_set_up(user_lab):
    target = user_lab.start(program("known"))
    report = user_lab.json("top", target.pid, "--for", "1s")
    assert (report["rows"][0]["function"], report["coverage_percent"]) == ("spin", 100)


def start_long_top(lab, scratch, target):
    top = lab.start(lab.pmp_path, "top", target.pid, "--for", "1h", "--json", ready=None)
    wait_for(lambda: any("spin" in lab.pmp("top", "--db", db, status=None).stdout
                         for db in scratch.glob("*/pmp.db")))
    return top


def test_ctrl_c_shows_what_there_is_so_far(lab, scratch):
    top = start_long_top(lab, scratch, lab.start(program("known")))
    assert top.stop(SIGINT) == 0
    assert json.loads(top.output())["rows"][0]["function"] == "spin"
    assert not list(scratch.iterdir())


def test_a_terminated_pmp_leaves_nothing_behind(lab, scratch):
    top = start_long_top(lab, scratch, lab.start(program("known")))
    assert top.stop(SIGTERM) == -SIGTERM
    assert not top.output() and not list(scratch.iterdir())


def test_the_errors_of_pmpd_pass_through(lab, scratch):
    stderr = lab.pmp("dump", 2**22 - 1, status=1).stderr
    assert stderr.lower().count("no such process") == 1 and "\n  " in stderr
    assert not list(scratch.iterdir())


def test_pmpd_is_sought_beside_pmp_and_then_on_the_path(lab):
    target = lab.start(program("known"))
    alone = shutil.copy(lab.pmp_path, lab.dir)
    assert "cannot run pmpd" in lab.run(alone, "dump", target.pid, env={"PATH": lab.dir},
                                        status=1).stderr
    assert "runner" in lab.run(alone, "dump", target.pid, env={"PATH": lab.pmpd_path.parent}).stdout


def test_a_running_recorder_is_used_and_shown_in_the_status(lab):
    target = lab.start(program("known"))
    with lab.watch(target.pid, "--capture", "ptrace") as pmpd:
        wait_for(lambda: lab.samples() > 10)
        assert not lab.pmp("dump", target.pid).stderr
        status = lab.json("status")
        assert [recorder["pid"] for recorder in status["recorders"]] == [pmpd.pid]
        assert [(p["pid"], p["state"]) for p in status["processes"]] == [(target.pid, "recording")]
        assert status["samples"] >= status["routes"]["ptrace"] > 0 == status["routes"]["perf"]
        assert status["stopped_seconds"] > 0 and status["pmpd_cpu_seconds"] > 0
    assert "none is running" in lab.pmp("status").stdout


def test_a_process_that_has_gone_is_answered_from_its_recording(lab):
    target = lab.start(program("known"))
    with lab.watch(target.pid) as pmpd:
        wait_for(lambda: lab.samples() > 10)
        target.stop()
        pmpd.wait()
    assert lab.json("top", target.pid)["rows"][0]["function"] == "spin"
    text = lab.pmp("dump", target.pid).stdout
    assert "has exited" in text and "runner" in text and "sleeper" in text


def test_a_users_own_database_is_found_without_being_named(user_lab):
    user_lab.env["PMP_DB"] = None
    user_lab.pmpd("watch", user_lab.start(program("known")).pid, "--for", "0")
    assert user_lab.json("status")["database"] == str(user_lab.dir / "state/pmp/pmp.db")


def test_pmp_db_means_what_db_does(lab):
    name = unique_name()
    path = named(lab, name)
    exited = lab.start(path)
    lab.pmpd("sample", exited.pid, "--for", 0)
    exited.stop()
    unrelated = lab.start(path)
    assert {thread["pid"] for thread in lab.json("dump", name)["threads"]} == {exited.pid}
    assert "unset PMP_DB" in lab.pmp("dump", unrelated.pid, status=1).stderr

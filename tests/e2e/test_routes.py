"""What the default route stops, what it has no stack for, and what it says about that."""
import math
import os
import signal
import sys
from pathlib import Path

import pytest

from harness import (PROGRAMS, functions, need, need_perf, need_root, program, skip, sysctl,
                     wait_for)
from harness.stuck import ask_until


def counter(lab, name):
    return sum(value for value, in lab.sql("SELECT value FROM counter WHERE name = ?", name))


def watch_without_perf(lab, *args):
    return lab.start(program("without_perf"), lab.pmpd_path, "watch", *args, ready=None)


def shares(report):
    return {row["function"]: row["self_percent"] for row in report["rows"]}


def test_without_perf_a_command_that_computes_is_profiled(user_lab):
    watch_without_perf(user_lab, "--rate", 499, "--", program("split"))
    wait_for(lambda: user_lab.samples() >= 600)
    report = user_lab.json("top", "--mode", "cpu")
    tolerance = 1.3 * 5 * 50 / math.sqrt(600)
    for name, share in {"sixty": 60, "thirty": 30, "ten": 10}.items():
        assert shares(report)[name] == pytest.approx(share, abs=tolerance)


@pytest.mark.parametrize("call", ["write", "send", "write_that_never_blocks", "epoll_wait"])
def test_without_perf_a_thread_that_computes_between_calls_is_not_stopped(user_lab, call):
    target = user_lab.start(program("alternates"), call)
    with watch_without_perf(user_lab, target.pid, "--rate", 499):
        wait_for(lambda: counter(user_lab, "lost") >= 200)
    assert target.alive() and counter(user_lab, "ptrace") == 0
    report = user_lab.json("top", "--mode", "cpu")
    assert shares(report)["[lost]"] > 95 and report["lost_percent"] > 95
    assert any("`sudo pmpd watch alternates`" in note for note in report["notes"])
    text = " ".join(user_lab.pmp("top").stdout.split())
    assert "of the time is [lost]" in text and "sudo pmpd watch alternates" in text


def test_without_perf_root_is_told_of_the_other_route(lab):
    need_root()
    target = lab.start(program("alternates"), "write")
    with watch_without_perf(lab, target.pid, "--rate", 499):
        wait_for(lambda: counter(lab, "lost") >= 20)
    assert any("`pmpd watch --capture ptrace alternates`" in note
               for note in lab.json("top")["notes"])


def test_without_perf_python_keeps_its_frames_and_its_writes(lab):
    target = lab.start(sys.executable, PROGRAMS / "victim.py")
    with watch_without_perf(lab, target.pid, "--rate", 499):
        wait_for(lambda: lab.samples() >= 300)
    target.send()
    target.expect("short_writes 0")
    assert counter(lab, "ptrace") == 0
    assert any("<genexpr>" in name for name in shares(lab.json("top", "--mode", "cpu")))


def test_time_in_the_kernel_is_never_given_to_another_function(user_lab):
    need_perf(user_lab)
    if sysctl("kernel.perf_event_paranoid") != 2:
        skip("needs a perf_event_paranoid of 2")
    target = user_lab.start(need("dd"), "if=/dev/urandom", "of=/dev/null", "bs=1M", ready=None)
    user_lab.record(target.pid, "--rate", 99, until=lambda: user_lab.samples() >= 10)
    report = user_lab.json("top", "--mode", "cpu")
    assert shares(report)["[lost]"] > 85
    assert any("kernel" in note and "`sudo pmpd watch dd`" in note for note in report["notes"])
    checks = user_lab.json("doctor", status=None)["checks"]
    [perf] = [check for check in checks if check["name"] == "perf"]
    assert perf["status"] == "limited" and "kernel" in perf["detail"]


@pytest.mark.parametrize("rounds", [1000, 300_000, 100_000_000])
def test_a_stack_beyond_perf_is_right_or_cut(lab, rounds):
    need_perf(lab)
    target = lab.start(program("two_callers"), rounds)
    lab.record(target.pid, "--rate", 999, "--capture", "no-stop",
               until=lambda: lab.samples() >= 500)
    rows = lab.json("top", "--by", "stack", "-n", 0)["rows"]
    stacks = {(*functions(row["stack"])[:3], row["truncated"]) for row in rows
              if row["stack"][0]["function"].endswith("_leaf")}
    whole = {("left_leaf", "roomy", "left", False), ("right_leaf", "roomy", "right", False)}
    cut = {("left_leaf", "roomy", True), ("right_leaf", "roomy", True)}
    assert stacks and stacks <= whole | cut
    assert stacks & whole or rounds < 100_000_000


def test_stops_that_were_asked_for_are_made_though_pmpd_keeps_losing_the_cpu(lab):
    target = lab.start(program("split"))
    lab.run(need("strace"), "-f", "-o", os.devnull, "-E", "ASAN_OPTIONS=detect_leaks=0",
            lab.pmpd_path, "sample", target.pid, "--capture", "ptrace", "--for", 1)
    assert counter(lab, "ptrace") > 0 and lab.recorded("main")


@pytest.mark.parametrize("call, status", [("read", 3), ("nanosleep", 0)])
def test_a_thread_that_may_be_spinning_and_has_no_stack_is_not_called_healthy(lab, call, status):
    target = lab.start(program("retries"), call)
    with watch_without_perf(lab, target.pid):
        # Its facts begin a moment after the watch does.
        answer = ask_until(lab, lambda answer: answer["watched_seconds"] >= 3, "--threshold", 1)
    assert answer["status"] == status
    assert ("has no stack" in answer["reason"]) == (status == 3)
    text = lab.pmp("stuck", "--db", lab.db, "--threshold", "1s", status=status).stdout
    assert ("pmp doctor" in text) == (status == 3)


def test_stopping_pmpd_leaves_no_thread_stopped(lab):
    target = lab.start(program("storm"), "busy")
    with lab.watch(target.pid, "--rate", 10000, "--capture", "ptrace") as pmpd:
        wait_for(lab.samples)
        for attempt in range(60):
            pmpd.signal(signal.SIGSTOP)
            target.send(attempt)
            target.expect(f"alive {attempt}$")
            wait_for(lambda: "t" not in target.thread_states().values())
            pmpd.signal(signal.SIGCONT)


@pytest.mark.parametrize("recovers", [False, True])
def test_a_target_that_blocks_a_read_stalls_only_itself(lab, recovers):
    def open_rows(table):
        return lab.sql(f"SELECT start_us FROM {table} JOIN process ON process.id = process"
                       " WHERE pid = ? AND end_us IS NULL", hung.pid)

    def watches():
        return open_rows("watch")

    def spans():
        return open_rows("span JOIN thread ON thread.id = thread")

    hung = lab.start(program("unreadable"), ready="ready|refused")
    busy = lab.start(program("split"))
    if "refused" in hung.output():
        skip("userfaultfd is refused")
    lab.expect_blocked_threads()
    with lab.watch(hung.pid, busy.pid, "--rate", 99):
        first = wait_for(lambda: spans() and watches())
        hung.send()
        wait_for(lambda: not watches())
        assert not spans()
        before = lab.samples()
        wait_for(lambda: lab.samples() > before + 20)
        if recovers:
            hung.send()
            assert wait_for(watches) > first
    assert any("blocked" in note for note in lab.json("top", hung.pid, "--mode", "wall")["notes"])


def is_closing_a_file(process):
    return "fuse_flush" in Path(f"/proc/{process.pid}/stack").read_text()


@pytest.mark.parametrize("when", ["before", pytest.param("during", marks=pytest.mark.large)])
def test_a_binary_on_a_hung_file_system_stalls_only_its_process(lab, when):
    def hang():
        server.send()
        server.expect("hung")

    need_root()
    if not os.path.exists("/dev/fuse"):
        skip("no FUSE")
    server = lab.start(sys.executable, PROGRAMS / "hung_fs.py", program("split"),
                       ready="ready|refused")
    if "refused" in server.output():
        skip("cannot mount in a namespace")
    pid, other = int(server.expect(r"pid (\d+)")[1]), lab.start(program("known"))
    lab.expect_blocked_threads()
    if when == "before":
        hang()
    pmpd = lab.watch(pid, other.pid, "--rate", 99)
    if when == "during":
        wait_for(lambda: lab.recorded("sixty", "spin"))
        hang()
    before = lab.samples()
    wait_for(lambda: lab.samples() > before + 100 and lab.recorded("spin"))
    pmpd.signal(signal.SIGTERM)
    # If the symbol worker was reading there at the time, pmpd first has to give up on it.
    wait_for(lambda: pmpd.thread_states()[pmpd.pid] == "Z" or is_closing_a_file(pmpd), timeout=180)
    assert lab.sql("SELECT min(ended) FROM run") == [(1,)]
    if when == "during":  # The kernel lets nobody close a file there until the server is gone.
        server.kill()
    assert pmpd.wait() == 0

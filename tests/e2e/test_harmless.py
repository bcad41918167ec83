"""The target does not notice, on each route, for root and for an ordinary user."""
import random
import re
import signal
import time
from pathlib import Path

import pytest

from harness import functions, program, sysctl, wait_for

FRAGILE_CALLS = ("epoll_wait", "sigtimedwait", "semop", "recv", "write")


def switches(target, names):
    """How often each thread of these names has left the CPU."""
    counts = {}
    for task in Path(f"/proc/{target.pid}/task").iterdir():
        status = (task / "status").read_text()
        name = (task / "comm").read_text().strip()
        if name in names:
            counts[name] = sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", status)))
    return counts


def assert_answers(target, word):
    target.send(word)
    target.expect(f"alive {word}$")


def is_capturing(pmpd):
    """Whether pmpd has got as far as the target's threads, which is long before it commits."""
    try:
        links = [str(fd.readlink()) for fd in Path(f"/proc/{pmpd.pid}/fd").iterdir()]
    except FileNotFoundError:
        return False
    return any(re.match(r"/proc/\d+/task/\d+", link) or "perf_event" in link for link in links)


def test_sleepers_in_fragile_calls_are_never_woken(any_lab, route):
    target = any_lab.start(program("fragile"))
    wait_for(lambda: list(target.thread_states().values()).count("S") == 6)
    before = switches(target, FRAGILE_CALLS)
    with any_lab.watch(target.pid, "--rate", 499, "--capture", route):
        wait_for(lambda: any_lab.recorded("keep_busy", "sleep_in_call"))
        target.send("start the timeouts")
        target.expect("ten timeouts")
    assert switches(target, FRAGILE_CALLS) == before
    target.send("report")
    assert target.wait() == 0
    for call in FRAGILE_CALLS:
        assert f"{call} returned 0\n" in target.output()
    assert "timeouts spoiled 0\n" in target.output()


def test_ten_thousand_queued_signals_all_arrive(any_lab, route):
    target = any_lab.start(program("queued_signals"))
    pmpd = any_lab.watch(target.pid, "--rate", 999, "--capture", route)
    wait_for(any_lab.samples)
    target.send()
    assert target.wait() == 0
    assert "received 10000, out of turn 0" in target.output()
    assert pmpd.wait() == 0


def test_killing_pmpd_at_random_leaves_the_target_running(any_lab, route):
    target = any_lab.start(program("storm"), "busy")
    moments = random.Random(1)
    for kill in range(15):
        pmpd = any_lab.watch(target.pid, "--rate", 999, "--capture", route)
        wait_for(lambda: is_capturing(pmpd) or not pmpd.alive())
        time.sleep(moments.uniform(0, 0.05))
        assert pmpd.stop(signal.SIGKILL) == -signal.SIGKILL, pmpd.errors()
        assert_answers(target, kill)
    any_lab.record(target.pid, until=any_lab.threads)
    assert any_lab.sql("PRAGMA integrity_check") == [("ok",)]


def test_a_stopped_target_stays_stopped(any_lab, route):
    target = any_lab.start(program("split"))
    target.signal(signal.SIGSTOP)
    wait_for(lambda: target.thread_states() == {target.pid: "T"})
    any_lab.record(target.pid, "--rate", 99, "--capture", route, until=any_lab.threads)
    assert target.thread_states() == {target.pid: "T"}
    [thread] = any_lab.threads()
    assert thread["state"] == "stopped"
    assert "main" in functions(thread["stack"])


@pytest.mark.parametrize("storm", ["vfork", "exec", "threads"])
def test_a_storm_hangs_neither_side(any_lab, route, storm):
    if storm == "exec" and any_lab.user and sysctl("kernel.yama.ptrace_scope"):
        pytest.skip("Yama forgets a target's consent when a thread other than its leader execs")
    target = any_lab.start(program("storm"), storm)
    with any_lab.watch(target.pid, "--rate", 499, "--capture", route) as pmpd:
        wait_for(lambda: any_lab.samples() >= 100)
        assert_answers(target, "during")
        assert pmpd.alive()
    assert_answers(target, "after")


def test_probes_of_a_loop_of_system_calls_raise_no_signal(lab):
    target = lab.start(program("storm"), "calls")
    with lab.watch(target.pid, "--rate", 99):
        wait_for(lambda: lab.samples() >= 300 or not target.alive())
        assert_answers(target, "during")


def test_stop_and_continue_from_outside_keep_their_meaning(any_lab, route):
    target = any_lab.start(program("storm"), "busy")
    with any_lab.watch(target.pid, "--rate", 999, "--capture", route):
        wait_for(any_lab.samples)
        for turn in range(40):
            target.signal(signal.SIGSTOP)
            wait_for(lambda: target.thread_states() == {target.pid: "T"})
            target.signal(signal.SIGCONT)
            assert_answers(target, turn)
        target.signal(signal.SIGSTOP)
    wait_for(lambda: target.thread_states() == {target.pid: "T"})
    target.signal(signal.SIGCONT)
    assert_answers(target, "after")


def test_the_soaks_target_does_notice_being_stopped(lab):
    """Otherwise the soak's zeros would mean nothing."""
    target = lab.start(program("victim"))
    for _ in range(30):
        target.signal(signal.SIGSTOP)
        wait_for(lambda: set(target.thread_states().values()) == {"T"})
        target.signal(signal.SIGCONT)
        wait_for(lambda: list(target.thread_states().values()).count("S") > 4)
    target.send()
    assert int(target.expect(r"^EINTRs (\d+)")[1]) > 0
    assert int(target.expect(r"^short_writes (\d+)")[1]) > 0

"""`pmp stuck` when nothing was recording as the hang began."""
import json
import os
import shutil
import time
from pathlib import Path

import pytest

from harness import PROGRAMS, need, program, skip, wait_for
from harness.stuck import THRESHOLD, arrive_until, ask, describe

PYTHON = ["/usr/bin/python3", PROGRAMS / "late/results.py"]
LATE = 2 * THRESHOLD


@pytest.fixture
def stamps():
    if not Path("/proc/self/sched").exists():
        skip("this kernel has no /proc/PID/sched")


def leave_alone(target, seconds):
    """Returns once the main thread has slept for so long."""
    def switches():
        return Path(f"/proc/{target.pid}/schedstat").read_text()
    seen, since = None, 0

    def has_slept():
        nonlocal seen, since
        if seen != switches():
            seen, since = switches(), time.time()
        return time.time() - since > seconds
    wait_for(has_slept)


def ask_now(lab, target, *args):
    result = lab.pmp("stuck", target.pid, "--threshold", THRESHOLD, "--json", *args, status=None)
    return json.loads(result.stdout)


def verdicts(answer):
    return {(finding["verdict"], finding["function"]) for finding in answer["findings"]}


def test_one_burst_gives_a_waits_true_age_on_any_cpu(lab, stamps):
    born = time.time()
    cpus = os.sched_getaffinity(0)
    targets = [lab.start("taskset", "-c", cpu, program("hangs/sleeps"), "outlive_owner")
               for cpu in {min(cpus), max(cpus)}]
    leave_alone(targets[-1], LATE)
    lab.pmpd("sample", *(target.pid for target in targets))
    life = time.time() - born
    findings = ask(lab)["findings"]
    assert len(findings) == len(targets)
    for finding in findings:
        assert finding["certainty"] == "observed" and THRESHOLD < finding["seconds"] <= life
        assert "at least" not in finding["evidence"][0]


@pytest.mark.large
def test_a_past_that_settles_the_answer_is_not_waited_out(lab, stamps):
    hung = lab.start(program("hangs/sleeps"), "outlive_owner")
    idle = lab.start(program("hangs/healthy"), "idle_pool")
    leave_alone(idle, 12)
    for target, status in (hung, 1), (idle, 0):
        answer = ask_now(lab, target, "--threshold", "10s")
        assert answer["status"] == status and answer["watched_seconds"] < 10, describe(answer)


@pytest.mark.large
def test_an_old_wait_does_not_hide_one_whose_timeouts_keep_it_young(lab, stamps):
    target = lab.start(*PYTHON, "two_locks")
    leave_alone(target, 2 * LATE)
    arrive_until(lab, target.pid, lambda answer: {"two_locks", "try_again"} == {
        finding["function"] for finding in answer["findings"]}, 2 * LATE - 1)


def test_one_burst_does_not_call_a_writer_blocked_whose_reader_takes_a_trickle(lab, stamps):
    shell = lab.start("bash", "-c", "echo ready; yes | while read -rn1; do sleep 0.2; done")
    leave_alone(shell, LATE)
    lab.pmpd("sample", shell.pid, "--for", "4s")  # A crowded machine needs that for two looks.
    assert ask(lab)["findings"] == []


def check(lab, cases):
    """Starts them all, and then asks about each."""
    targets = [lab.start(*command) for command, _ in cases]
    leave_alone(targets[-1], LATE)
    for target, (command, expected) in zip(targets, cases):
        answer = ask_now(lab, target)
        assert verdicts(answer) == expected and answer["status"] != 3, (command, describe(answer))


def test_python_results_are_told_from_work(lab):
    check(lab, [
        ([*PYTHON, "starve_pool"], {("blocked", "fetch_part")}),
        ([*PYTHON, "drain_queue"], {("blocked", "drain_queue")}),
        ([*PYTHON, "serve_from_pool"], set()),
        ([*PYTHON, "relock"], {("deadlock", "relock")})])


@pytest.mark.large
def test_a_wait_is_stranded_only_if_no_timer_descriptor_or_signal_can_end_it(lab):
    check(lab, [([*PYTHON, "await_event"], {("blocked", "wait_until_set")}),
                ([*PYTHON, "open_fifo"], {("blocked", "open_fifo")}),
                ([*PYTHON, "await_timer"], set()), ([*PYTHON, "await_descriptor"], set()),
                ([*PYTHON, "await_signal"], set())])


@pytest.mark.large
def test_a_pool_of_processes_is_followed_to_its_workers(lab):
    check(lab, [([*PYTHON, "lose_worker"], {("blocked", "map_in_pool")}),
                ([*PYTHON, "wait_for_worker"], set())])


@pytest.mark.large
def test_a_tickers_channel_is_told_from_one_that_nobody_will_close(lab):
    groups = program("late/groups")
    check(lab, [([groups, "unclosed"], {("blocked", "main.main")}), ([groups, "ticker"], set()),
                ([groups, "beside_sleeper"], {("blocked", "main.flush")}),
                ([groups, "sleeper"], set()), ([groups, "signal"], set())])


@pytest.mark.large
def test_java_results_are_told_from_work(lab):
    lab.run(need("javac"), "-d", lab.dir, PROGRAMS / "late/Results.java")
    java = [need("java"), "-cp", lab.dir, "Results"]
    main = ("blocked", "Results.main")
    check(lab, [([*java, "starve"], {main, ("blocked", "Results.loadPart")}),
                ([*java, "latch"], {main}), ([*java, "serve"], set()), ([*java, "child"], set())])


def test_a_pmpd_that_is_slow_to_begin_still_watches_for_the_threshold(lab):
    pmp = shutil.copy(lab.pmp_path, lab.dir)
    (lab.dir / "pmpd").write_text(f'#!/bin/sh\nsleep 3\nexec {lab.pmpd_path} "$@"\n')
    (lab.dir / "pmpd").chmod(0o755)
    target = lab.start("perl", "-e", '$| = 1; print "ready\\n"; sleep 1 while 1')
    answer = json.loads(lab.run(pmp, "stuck", target.pid, "--threshold", "2s", "--json").stdout)
    assert answer["watched_seconds"] >= 2

"""Programs whose health is known get the right verdict from `pmp stuck`.

Each case is built in one of six ways, in turn. With PMP_TEST_EVERY_BUILD=1 it is built in all.
tests/replay plays every case from a recording, so only a few are run live unless --all is given.
"""
import contextlib
import json
import os
import platform
import re
import signal
import socket
import sys
import time
from datetime import datetime, timezone

import pytest

from harness import PROGRAMS, free_port, functions, need, need_perf, program, wait_for
from harness.hangs import BUILDS, CASES, start
from harness.lab import EMULATED
from harness.stuck import THRESHOLD, ask, ask_until, assert_stays_silent, describe, watch_for

STUCK = {case: findings for case, findings in CASES.items() if findings}
# That one has a test of its own.
HEALTHY = [case for case in CASES if case not in STUCK and case != "healthy/compute_then_send"]
# Those that are also recorded in bursts, as from cron, and without perf.
SAMPLED_STUCK = ["loops/find_root", "loops/miss_bound", "loops/spin_in_request",
                 "sleeps/cross_plain", "sleeps/behind_spinner", "sleeps/suspend"]
SAMPLED_HEALTHY = ["healthy/idle_pool", "healthy/quick_jobs", "healthy/contended",
                   "healthy/saturated"]
CUE_SECONDS = 1
# On aarch64, gcc's helpers for atomics link only with glibc.
MUSL = "musl-gcc", "-O2 -mno-outline-atomics" if platform.machine() == "aarch64" else "-O2"


def with_builds(cases, quick):
    """All but the `quick` cases are large."""
    every = os.environ.get("PMP_TEST_EVERY_BUILD")
    return pytest.mark.parametrize("case, build", [
        pytest.param(case, build, id=f"{case}-{''.join(build).replace(' ', '')}",
                     marks=[] if case in quick else [pytest.mark.large])
        for index, case in enumerate(cases)
        for build in (BUILDS if every else [BUILDS[index % len(BUILDS)]])])


def is_right(answer, case, anywhere=False):
    """Bursts cannot watch a call between runs, so there the function may be `anywhere`."""
    left = list(answer["findings"])
    for verdicts, function, threads in re.findall(r"(\S+)@([^*\s]+)\*?(\d*)", STUCK[case]):
        alike = [finding for finding in left if finding["verdict"] in verdicts.split("|")
                 and function in functions(finding["stack"] if anywhere else [finding])]
        if len(alike) != int(threads or 1):
            return False
        left = [finding for finding in left if finding not in alike]
    return not left


def cue(lab, target):
    watch_for(lab, CUE_SECONDS)
    target.send()


# Between them, these use every kind of probe.
@with_builds(STUCK, quick=["loops/iterate", "loops/spin_in_handler", "loops/sum_widely",
                           "sleeps/cross_plain", "sleeps/woken_through_a_pipe",
                           "rounds/count_in_memory"])
def test_a_hang_is_observed_and_blamed_on_the_right_call(lab, case, build):
    need_perf(lab)
    target = start(lab, case, build)
    with lab.watch(target.pid):
        cue(lab, target)
        ask_until(lab, lambda answer: is_right(answer, case) and all(
            finding["certainty"] == "observed" for finding in answer["findings"]),
            timeout=10 * THRESHOLD)
    assert target.alive()


@with_builds(HEALTHY, quick=["healthy/datagrams"])
def test_a_healthy_program_never_has_a_finding(lab, case, build):
    need_perf(lab)
    target = start(lab, case, build)
    with lab.watch(target.pid, "--children"):
        cue(lab, target)
        # On a crowded machine it takes seconds to find the store that shows a poller's work.
        # Under emulation, a few of the jobs that `rejecting` does between sleeps take as long.
        is_slow = "busy_poller" in case or (EMULATED and "rejecting" in case)
        assert_stays_silent(lab, threshold=6 if is_slow else THRESHOLD)
    assert target.alive()


@pytest.mark.large
@pytest.mark.parametrize("case", ["rounds/reconnect", "rounds/take_marker",
                                  "rounds/run_out_of_files", "rounds/flush_until_told",
                                  "rounds/stream_in_request"])
def test_calls_that_share_one_instruction_are_told_apart(lab, case):
    if case in STUCK:
        test_a_hang_is_observed_and_blamed_on_the_right_call(lab, case, MUSL)
    else:
        test_a_healthy_program_never_has_a_finding(lab, case, MUSL)


@pytest.mark.large
@pytest.mark.parametrize("build", [BUILDS[0], MUSL], ids=["glibc", "musl"])
def test_a_loop_that_computes_and_then_sends_is_busy_once_its_socket_call_is_found(lab, build):
    need_perf(lab)
    target = start(lab, "healthy/compute_then_send", build)
    with lab.watch(target.pid):
        watch_for(lab, 2 * THRESHOLD)
        ask_until(lab, lambda answer: answer["status"] == 0)
        assert watch_for(lab, THRESHOLD + 1)["status"] == 0


@pytest.mark.large
def test_a_goroutine_is_not_a_request_of_the_scheduler(lab):
    target = lab.start(program("hangs/scheduled"))
    with lab.watch(target.pid):
        wait_for(lambda: any("os/exec.(*Cmd).Wait" in functions(t["stack"]) for t in lab.threads()))
        assert_stays_silent(lab)


@contextlib.contextmanager
def backlog(lab, scenario):
    """Yields the options that ask about its worker."""
    need_perf(lab)
    target = lab.start(sys.executable, PROGRAMS / "hangs/backlog.py", scenario)
    with lab.watch(target.pid):
        cue(lab, target)
        yield "--threshold", 6, "--tid", target.pid


@pytest.mark.large
@pytest.mark.parametrize("scenario", ["accepting", "restless", "computing", "kept_alive"])
def test_interpreted_requests_back_to_back_are_not_one_long_request(lab, scenario):
    with backlog(lab, scenario) as options:
        answer = watch_for(lab, 8, *options)
    assert (answer["status"], answer["findings"]) == (0, []), describe(answer)


@pytest.mark.large
@pytest.mark.parametrize("function", ["await_job", "await_callback"])
def test_an_interpreted_request_that_polls_for_ever_is_one(lab, function):
    with backlog(lab, function) as options:
        finding, = ask_until(lab, lambda answer: answer["findings"], *options)["findings"]
    assert finding["function"] == function


@pytest.mark.large
def test_an_accept_that_fails_is_no_new_request(lab):
    with backlog(lab, "hoarding") as options:
        ask_until(lab, lambda answer: functions(answer["findings"]) == ["next_client"], *options)


@pytest.mark.large
def test_a_job_hangs_in_a_worker_whose_earlier_ones_were_too_brief_to_sample(lab):
    (lab.dir / "app.py").write_text("import time\ndef app(*_):\n    while True: time.sleep(0.1)\n")
    address = "127.0.0.1", free_port()
    server = lab.start(need("gunicorn"), "--bind", "%s:%d" % address, "--timeout", 600, "app:app",
                       ready=None)
    with lab.watch(server.pid, "--children"):
        wait_for(lambda: any("run_for_one" in functions(it["stack"]) for it in lab.threads()))
        for _ in range(5):
            socket.create_connection(address).close()
            watch_for(lab, 0.5)
        with socket.create_connection(address) as client:
            client.send(b"GET / HTTP/1.0\r\n\r\n")
            ask_until(lab, lambda answer: functions(answer["findings"]) == ["app"])


def burst(lab, target):
    lab.pmpd("sample", target.pid, "--for", "700ms")
    return ask(lab)


def start_in_bursts(lab, case, build):
    target = start(lab, case, build)
    for _ in range(2):
        burst(lab, target)
    target.send()
    return target


@with_builds(SAMPLED_STUCK, quick=["sleeps/suspend"])
def test_the_age_of_a_hang_carries_across_bursts(lab, case, build):
    target = start_in_bursts(lab, case, build)
    wait_for(lambda: is_right(burst(lab, target), case, anywhere=True), timeout=10 * THRESHOLD)


@with_builds(SAMPLED_HEALTHY, quick=[])
def test_bursts_leave_a_healthy_program_alone(lab, case, build):
    target = start_in_bursts(lab, case, build)
    # Longer than a repeat may take to show. Otherwise the last instant of a burst would decide.
    threshold = 2 * THRESHOLD
    wait_for(lambda: burst(lab, target)["watched_seconds"] > 2 * threshold)
    answer = ask(lab, "--threshold", threshold)
    assert (answer["status"], answer["findings"]) == (0, []), describe(answer)


@pytest.mark.parametrize("case", ["loops/sum_series", "rounds/count_in_memory",
                                  "sleeps/woken_by_timeouts", "sleeps/woken_by_signals"])
def test_a_verdict_that_takes_many_probes_is_reached_in_bursts(lab, case):
    need_perf(lab)
    target = start_in_bursts(lab, case, BUILDS[0])

    def lasts():
        lab.pmpd("sample", target.pid)
        answer = ask(lab, "--threshold", 3 * THRESHOLD)
        return is_right(answer, case, anywhere=True)
    wait_for(lasts)


def test_a_thread_that_ends_between_bursts_is_gone(lab):
    target = lab.start(sys.executable, "-c", """if True:
        import threading
        lock = threading.Lock()
        lock.acquire()
        waiter = threading.Thread(target=lock.acquire)
        waiter.start()
        print("ready", flush=True)
        input()
        lock.release()
        input()""")
    tasks = f"/proc/{target.pid}/task"
    tid, = {int(name) for name in os.listdir(tasks)} - {target.pid}
    wait_for(lambda: [finding["tid"] for finding in burst(lab, target)["findings"]] == [tid])
    target.send()
    wait_for(lambda: len(os.listdir(tasks)) == 1)
    assert burst(lab, target)["findings"] == []
    assert lab.sql("SELECT tid FROM pmp_threads WHERE exited") == [(tid,)]
    episode, = ask(lab, "--since", "1h")["findings"]
    assert episode["tid"] == tid and episode["until"]


def test_a_spin_that_only_bursts_have_seen_is_a_suspicion_and_a_warning(lab):
    target = start(lab, "loops/find_root", BUILDS[0])
    finding, = wait_for(lambda: burst(lab, target)["findings"])
    assert (finding["certainty"], finding["severity"]) == ("suspected", "warning")
    assert ask(lab, "--critical", THRESHOLD)["status"] == 2


def evidence_of(lab, case):
    need_perf(lab)
    target = start(lab, case, BUILDS[0])
    with lab.watch(target.pid):
        finding, = ask_until(lab, lambda answer: is_right(answer, case))["findings"]
    return "\n".join(finding["evidence"])


def test_a_loop_is_reported_with_its_lines_and_callees(lab):
    evidence = evidence_of(lab, "loops/find_root")
    assert re.search(r"loop covers loops\.c:\d+.* calls .*(parent_of|was_seen)", evidence)


def test_runaway_recursion_is_named_with_its_depth(lab):
    assert re.search(r"recursion.*\d+", evidence_of(lab, "loops/recurse"))


def test_without_a_stop_a_spin_is_only_suspected(lab):
    need_perf(lab)
    target = start(lab, "loops/sum_series", BUILDS[0])
    with lab.watch(target.pid, "--capture", "no-stop"):
        watch_for(lab, THRESHOLD + 1)
        finding, = ask_until(lab, lambda answer: answer["findings"])["findings"]
    assert (finding["verdict"], finding["certainty"], finding["severity"]) == (
        "spinning", "suspected", "warning")


def test_breakpoints_that_never_fire_are_no_evidence(lab):
    need_perf(lab)
    env = lab.preloading("deaf_breakpoints")
    checks = json.loads(lab.pmp("doctor", "--json", env=env).stdout)["checks"]
    assert any(check["status"] == "limited" and "never fire" in check["detail"] for check in checks)
    target = start(lab, "loops/find_root", BUILDS[0])
    with lab.watch(target.pid, env=env):
        answer = ask_until(lab, lambda answer: answer["findings"])
    assert [finding["certainty"] for finding in answer["findings"]] == ["suspected"]


def watch_without_perf(lab, target):
    return lab.start(program("without_perf"), lab.pmpd_path, "watch", target.pid, ready=None)


@with_builds(SAMPLED_STUCK[:3], quick=["loops/find_root"])
def test_without_perf_a_loop_is_suspected_and_the_remedy_is_named(lab, case, build):
    target = start(lab, case, build)
    with watch_without_perf(lab, target):
        cue(lab, target)
        answer = ask_until(lab, lambda answer: is_right(answer, case, anywhere=True))
    finding, = answer["findings"]
    assert (answer["status"], finding["certainty"]) == (1, "suspected")
    assert "perf_event_paranoid" in "\n".join(finding["evidence"])


@with_builds(SAMPLED_HEALTHY[:3], quick=[])
def test_without_perf_a_healthy_program_is_left_alone(lab, case, build):
    target = start(lab, case, build)
    with watch_without_perf(lab, target):
        cue(lab, target)
        assert_stays_silent(lab)


@pytest.mark.large
def test_a_gap_in_which_pmpd_was_stopped_is_not_observed(lab):
    need_perf(lab)
    target = start(lab, "loops/poll_flag", BUILDS[0])
    with lab.watch(target.pid) as pmpd:
        watch_for(lab, CUE_SECONDS)
        pmpd.signal(signal.SIGSTOP)
        time.sleep(2 * THRESHOLD)  # The gap itself.
        pmpd.signal(signal.SIGCONT)
        resumed = datetime.now(timezone.utc)
        answer = ask_until(lab, lambda answer: datetime.fromisoformat(answer["at"]) > resumed)
    across = (datetime.fromisoformat(answer["at"]) - resumed).total_seconds() + THRESHOLD
    findings = ask(lab, "--threshold", across, "--at", answer["at"])["findings"]
    assert "observed" not in [finding["certainty"] for finding in findings]


@pytest.mark.parametrize("case, sentence", [
    ("reconnect", r"connect\(127\.0\.0\.1:\d+\) has failed with ECONNREFUSED "),
    pytest.param("await_file",
                 r'(access|faccessat)\("/nonexistent/pmp/ready"\) has failed with ENOENT ',
                 marks=pytest.mark.large)])
def test_a_retry_names_the_call_its_subject_and_the_error(any_lab, case, sentence):
    need_perf(any_lab)
    target = start(any_lab, f"rounds/{case}", BUILDS[0])
    with any_lab.watch(target.pid):
        ask_until(any_lab, lambda answer: any(re.match(sentence, finding["evidence"][0])
                                              for finding in answer["findings"]))


@pytest.mark.large
def test_a_retry_is_not_blamed_on_a_path_that_has_taken_the_place_of_its_own(lab):
    need_perf(lab)
    target = lab.start("bash", "-c", "echo ready; until test -e flag; do sleep 0.1; done")
    with lab.watch(target.pid, "--no-children"):
        answer = ask_until(lab, lambda answer: "ENOENT" in describe(answer))
    assert f'"{lab.dir}"' not in describe(answer)


@pytest.mark.large
@pytest.mark.parametrize("scenario, function", [("vfork", "start_helper"), ("handler", "on_signal"),
                                                ("inlined", "await_flag")])
def test_blame_goes_to_the_frame_that_the_user_would_fix(lab, scenario, function):
    need_perf(lab)
    target = lab.start(program("hangs/blame", flags="-O2 -g"), scenario)
    with lab.watch(target.pid, "--no-children"):
        ask_until(lab, lambda answer: [f["function"] for f in answer["findings"]] == [function])


@pytest.mark.large
def test_an_endless_loop_of_shell_builtins_is_a_long_call(lab):
    target = lab.start("bash", "-c", "f() { while [ $# -gt 0 ]; do :; done; }; echo ready; f x")
    with lab.watch(target.pid):
        ask_until(lab, lambda answer: [(f["verdict"], f["function"])
                                       for f in answer["findings"]] == [("long-call", "f")])

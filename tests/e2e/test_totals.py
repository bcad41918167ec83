"""Time adds up to what the kernel counted: on a CPU, and waiting for one."""
import os
import re
import time
from collections import namedtuple

import pytest
from pytest import approx

from harness import need, need_perf, need_root, program, wait_for

Truth = namedtuple("Truth", "cpu slept queued")


def record(lab, target, prefix=()):
    """Records one run of brief.c from start to end, and returns what it measured itself."""
    with lab.start(*prefix, lab.pmpd_path, "watch", target.pid, ready=None):
        wait_for(lambda: lab.sql("SELECT 1 FROM latest"))
        target.send("go")
        target.expect("done")
        done_us = time.time() * 1e6
        wait_for(lambda: lab.sql("SELECT 1 FROM run WHERE alive_us > ?", done_us))
    return Truth(*map(float, target.output().splitlines()[1].split()))


@pytest.fixture(params=["perf", pytest.param("no perf", marks=pytest.mark.large)])
def prefix(request, any_lab):
    """What pmpd is to be run under. It is empty if perf works."""
    if request.param == "no perf":
        return [program("without_perf")]
    need_perf(any_lab)
    return []


def cpu_seconds(lab):
    return lab.json("top", "--mode", "cpu")["seconds"]


def share_of(lab, function):
    rows = lab.json("top", "--mode", "cpu")["rows"]
    return sum(row["total_percent"] for row in rows if row["function"] == function) / 100


def run_job(lab, script, prefix=()):
    """Returns the CPU time of the script and all that it ran, from getrusage."""
    (lab.dir / "job.sh").write_text(f"brief={lab.reachable(program('brief'))}\n{script}\ntimes\n")
    times = lab.run(*prefix, lab.pmpd_path, "watch", "--", "bash", "job.sh", env={"LC_ALL": "C"})
    return sum(60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", times.stdout))


def test_the_time_of_short_commands_adds_up(any_lab, prefix):
    used = run_job(any_lab, "for i in {1..200}; do $brief command 10000; done", prefix)
    assert cpu_seconds(any_lab) == approx(used, rel=0.05)
    assert any_lab.json("top")["activity_seconds"]["running"] == approx(used, rel=0.2)
    assert share_of(any_lab, "[short processes]" if prefix else "work") > 0.6
    names = [row["name"] for row in any_lab.json("top", "--mode", "cpu", "--by", "thread")["rows"]]
    assert prefix or names[0] == "brief"
    [(processes, threads)] = any_lab.sql("SELECT count(DISTINCT process), count(*) FROM thread")
    assert processes <= threads < 60


def test_the_time_of_short_threads_adds_up(any_lab, prefix):
    target = any_lab.start(program("brief"), "threads", 2000, 700)
    truth = record(any_lab, target, prefix)
    assert cpu_seconds(any_lab) == approx(truth.cpu, rel=0.05)
    assert share_of(any_lab, "[short threads]" if prefix else "work") > 0.6
    assert all(thread["tid"] for thread in any_lab.threads())


@pytest.mark.large
def test_with_many_cpus_short_threads_are_spared_the_cost_of_inherited_events(lab):
    def has_inherited_events():
        """Only their rings have this size."""
        maps = open(f"/proc/{recorder.pid}/maps").read()
        return any(int(end, 16) - int(start, 16) == 132 << 10
                   for start, end in re.findall(r"^(\w+)-(\w+) .*perf_event", maps, re.M))

    need_root()
    need_perf(lab)
    (lab.dir / "online").write_text("0-511\n")
    pretend = 'mount --bind online /sys/devices/system/cpu/online && exec "$@"'
    target = lab.start(program("brief"), "threads", 1000, 10**6)
    target.send("go")
    with lab.start(need("unshare"), "--mount", "sh", "-c", pretend, "sh",
                   lab.pmpd_path, "watch", target.pid, ready=None) as recorder:
        wait_for(has_inherited_events)
        wait_for(lambda: not has_inherited_events())


def test_children_that_are_watched_are_not_counted_again_in_their_parents(lab):
    used = run_job(lab, """
        (for i in {1..40}; do $brief command 10000; done; $brief command 400000; true) &
        bash -c "$brief command 500000; exec $brief command 300000"
        wait""")
    assert cpu_seconds(lab) == approx(used, rel=0.05)


def test_a_process_that_is_not_reaped_at_once_is_counted_once(lab):
    target = lab.start("sh", "-c", 'echo ready; read go; exec "$0" command 300000',
                       program("brief"))
    with lab.start(lab.pmpd_path, "watch", target.pid, ready=None) as recorder:
        wait_for(lambda: lab.sql("SELECT 1 FROM latest"))
        target.send("go")
        recorder.wait()
    assert cpu_seconds(lab) == approx(0.3, rel=0.05)


@pytest.mark.large
def test_a_burst_of_children_adds_up_and_those_that_last_are_recorded(lab):
    used = run_job(lab, """
        for i in {1..40}; do (sh -c "$brief command 30000; exec sleep 8"; true) & done
        wait""")
    assert cpu_seconds(lab) == approx(used, rel=0.05)
    assert lab.sql("SELECT count(DISTINCT pid) FROM process WHERE name = 'sleep'") == [(40,)]


@pytest.mark.large
def test_a_thread_for_each_request_is_counted_once(lab):
    target = lab.start(program("brief"), "requests", 3000, 200)
    truth = record(lab, target)
    assert cpu_seconds(lab) == approx(truth.cpu, rel=0.05)
    [(slept,)] = lab.sql("SELECT sum(wall_seconds) FROM pmp_samples JOIN pmp_stacks USING (stack)"
                         " WHERE state = 'sleeping' AND folded LIKE '%await_reply%'")
    # A thread that exits takes with it the count of how long it waited for a CPU after its sleep.
    assert 0.9 * truth.slept < slept < 1.1 * (truth.slept + truth.queued)


@pytest.mark.large
def test_short_threads_of_an_interpreter_keep_their_lines(lab):
    script = """if True:
        import threading, time
        def handle():
            end = time.thread_time() + 0.004
            while time.thread_time() < end:
                sum(range(1000))
        for _ in range(1000):
            thread = threading.Thread(target=handle)
            thread.start()
            thread.join()
        print(time.process_time())"""
    used = float(lab.pmpd("watch", "--", "/usr/bin/python3", "-c", script).stdout)
    assert cpu_seconds(lab) == approx(used, rel=0.05)
    assert share_of(lab, "handle") > 0.6


def test_a_thread_over_its_quota_is_throttled_in_every_report(quota, lab):
    target = lab.start(program("brief"), "spinners", 300_000, 1)
    (quota / "cgroup.procs").write_text(str(target.pid))
    truth = record(lab, target)
    top = lab.json("top", "--by", "wait")
    seconds = top["activity_seconds"]
    assert top["rows"][0]["activity"] == "throttled"
    assert seconds["throttled"] + seconds["crowded"] == approx(truth.queued, rel=0.15)
    assert seconds["running"] == approx(truth.cpu, abs=0.2)
    cpu = lab.json("top", "--mode", "cpu")
    assert cpu["seconds"] == approx(truth.cpu, rel=0.05)
    assert cpu["activity_seconds"]["throttled"] == 0
    assert lab.sql("SELECT state, round(sum(wall_seconds), 1), sum(cpu_seconds) FROM pmp_samples"
                   " WHERE queued = 'throttled'") == [
        ("running", approx(seconds["throttled"], abs=0.06), 0)]
    assert "work" in [row["function"] for row in lab.json("top")["rows"][:2]]
    assert "CPU quota" in " ".join(top["notes"])
    assert "is waiting for a CPU or computing in" in " ".join(lab.pmp("top").stdout.split())
    assert "T throttled" in lab.pmp("timeline").stdout
    assert "% of the time is throttled" in lab.pmp("diff", lab.db, lab.db).stdout


def test_an_interpreter_is_throttled_in_its_work_and_not_in_the_sleep_after_it(quota, lab):
    script = """if True:
        import time
        def handle():
            end = time.thread_time() + 0.025
            while time.thread_time() < end:
                pass
        def rest():
            time.sleep(0.25)
        print("ready", flush=True)
        while True:
            handle()
            rest()"""
    need_perf(lab)
    target = lab.start("/usr/bin/python3", "-c", script)
    (quota / "cgroup.procs").write_text(str(target.pid))

    def throttled(function):
        return sum(seconds for seconds, in lab.sql(
            "SELECT wall_seconds FROM pmp_samples JOIN pmp_stacks USING (stack)"
            " WHERE queued = 'throttled' AND folded LIKE ?", f"%{function}%"))
    lab.record(target.pid, until=lambda: throttled("") > 2)
    # On a busy machine it also waits for a CPU at the end of the sleep.
    assert throttled("handle") > 2 * throttled("rest")


def test_threads_that_share_one_cpu_are_crowded(lab):
    target = lab.start(program("brief"), "spinners", 300_000, 4)
    os.sched_setaffinity(target.pid, [min(os.sched_getaffinity(0))])
    truth = record(lab, target)
    seconds = lab.json("top")["activity_seconds"]
    # The tests themselves may be under a quota.
    assert seconds["crowded"] + seconds["throttled"] == approx(truth.queued, rel=0.2)
    assert seconds["running"] == approx(truth.cpu, rel=0.3)


@pytest.mark.large
def test_a_sleeper_that_wakes_and_gets_no_cpu_is_not_idle(quota, lab):
    target = lab.start(program("brief"), "server", 2000, 25)
    for member in target, lab.start(program("brief"), "command", 60_000_000, ready=None):
        (quota / "cgroup.procs").write_text(str(member.pid))
    truth = record(lab, target)
    seconds = lab.json("top")["activity_seconds"]
    assert seconds["throttled"] + seconds["crowded"] == approx(truth.queued, rel=0.35)

"""Stacks and shares come out right, on each route, for root and for an ordinary user."""
import math
import os
import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, functions, need_perf, program, wait_for
from harness.binaries import PROTECTED
from harness.usage import gone


def line_of(mark):
    lines = (PROGRAMS / "known.c").read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))


def own_frames(thread):
    return [frame for frame in thread["stack"] if frame["module"].endswith("known")]


def record_known(lab, target, *options):
    def in_position():
        threads = {thread["name"]: thread for thread in lab.threads()}
        leaves = {"runner": "spin", "sleeper": "doze", "recursive": "doze"}
        return all(name in threads and leaf in functions(threads[name]["stack"])
                   for name, leaf in leaves.items())
    lab.record(target.pid, *options, until=in_position)
    return {thread["name"]: thread for thread in lab.threads()}


def assert_known_stacks(threads):
    for name, leaf in ("runner", "spin"), ("sleeper", "doze"):
        frames = own_frames(threads[name])
        assert functions(frames) == [leaf, "inlined", "middle", "outer"]
        assert [frame["inlined"] for frame in frames] == [False, True, False, False]
        assert all(frame["file"].endswith("known.c") for frame in frames)
        assert [f["line"] for f in frames] == [line_of(mark) for mark in functions(frames)]
    assert functions(own_frames(threads["recursive"])) == ["doze"] + 40 * ["recurse"] + ["descend"]
    assert [name for name, thread in threads.items() if thread["truncated"]] == []


def counters(lab):
    return dict(lab.sql("SELECT name, sum(value) FROM counter GROUP BY name"))


def test_a_known_split_is_reported(any_lab, route):
    target = any_lab.start(program("split"))
    any_lab.record(target.pid, "--rate", 499, "--capture", route,
                   until=lambda: any_lab.samples() >= 600)
    report = any_lab.json("top", "--mode", "cpu")
    rows = {row["function"]: row for row in report["rows"]}
    # Five standard errors, with room for samples of unequal weight on a loaded machine.
    tolerance = 1.3 * 5 * 50 / math.sqrt(any_lab.samples())
    for name, share in {"sixty": 60, "thirty": 30, "ten": 10}.items():
        assert rows[name]["self_percent"] == pytest.approx(share, abs=tolerance)
    assert rows["forty"]["total_percent"] == pytest.approx(40, abs=tolerance)
    assert rows["forty"]["self_percent"] < 1
    # An ordinary user loses the samples that fall in the kernel, as around a preemption.
    lost = report["lost_percent"] if any_lab.user else 0
    assert rows["main"]["total_percent"] > 98 - min(lost, 15)


def test_known_stacks_come_out_frame_for_frame(any_lab, route):
    target = any_lab.start(program("known"))
    assert_known_stacks(record_known(any_lab, target, "--capture", route))


@pytest.mark.parametrize("cc, flags", [
    ("gcc", "-O0 -g"),
    ("gcc", "-O2 -g -fno-omit-frame-pointer"),
    ("gcc", f"-O2 -g -fno-omit-frame-pointer -fstack-clash-protection {PROTECTED}"),
    ("gcc", "-O2 -g -no-pie"),
    ("gcc", "-O2 -g -fno-asynchronous-unwind-tables"),
    ("clang", "-O2 -g"),
    ("clang", "-O2 -g -fno-omit-frame-pointer"),
])
def test_stacks_are_whole_however_the_program_was_built(lab, cc, flags):
    target = lab.start(program("known", cc=cc, flags=flags))
    assert_known_stacks(record_known(lab, target))


@pytest.mark.parametrize("route", ["no-stop", "ptrace"])
def test_the_route_asked_for_is_the_one_taken(lab, route):
    if route == "no-stop":
        need_perf(lab)
    target = lab.start(program("split"))
    lab.record(target.pid, "--rate", 99, "--capture", route, until=lambda: lab.samples() >= 20)
    taken, other = ("ptrace", "perf") if route == "ptrace" else ("perf", "ptrace")
    assert counters(lab)[taken] >= 10
    assert counters(lab).get(other, 0) == 0


@pytest.mark.parametrize("capture", ["auto", "no-stop"])
def test_no_timer_is_set_on_a_kernel_that_it_would_freeze(lab, capture):
    need_perf(lab)
    target = lab.start(program("split"))
    lab.record(target.pid, "--rate", 99, "--capture", capture, env=lab.on_kernel("6.16.9"),
               until=lambda: lab.samples() >= 20)
    assert counters(lab).get("perf", 0) == 0
    assert lab.recorded("sixty") == (capture == "auto")


def test_the_database_answers_after_the_program_is_gone(lab):
    binary = shutil.copy(program("known"), lab.dir)
    target = lab.start(binary)
    record_known(lab, target)
    target.stop()
    (lab.dir / "known").unlink()
    assert_known_stacks({thread["name"]: thread for thread in lab.threads()})


def test_a_recursive_function_counts_once_in_a_stack(lab):
    record_known(lab, lab.start(program("known")))
    rows = lab.json("top", "--mode", "wall", "--thread", "recursive", "--sort", "total")["rows"]
    recurse = next(row for row in rows if row["function"] == "recurse")
    assert 50 < recurse["total_percent"] <= 100


def test_equal_stacks_are_stored_once(lab):
    target = lab.start(program("crowd"), 200)
    wait_for(lambda: set(target.thread_states().values()) == {"S"})
    lab.record(target.pid, until=lambda: len(lab.threads()) == 201)
    assert lab.sql("SELECT count(*) FROM stack")[0][0] < 10


def test_sleepers_that_look_alike_each_get_their_own_callers(lab):
    target = lab.start(program("lookalikes"))
    wait_for(lambda: set(target.thread_states().values()) == {"S"})
    lab.record(target.pid, until=lambda: len(lab.threads()) == 13)
    for thread in lab.threads():
        if thread["tid"] != target.pid:
            assert thread["name"] in functions(thread["stack"]) and not thread["truncated"]


def test_pmpd_holds_no_perf_event_while_its_target_is_idle(lab):
    def events():
        links = []
        for fd in Path(f"/proc/{pmpd.pid}/fd").iterdir():
            with gone:
                links.append(os.readlink(fd))
        return links.count("anon_inode:[perf_event]")

    need_perf(lab)
    target = lab.start(program("changeling"))
    with lab.watch(target.pid) as pmpd:
        wait_for(lab.threads)
        wait_for(lambda: not events())
        target.send("exit")
        wait_for(lambda: counters(lab).get("perf", 0) > 5 and events())


def test_several_processes_are_watched_at_once(lab):
    pids = {lab.start(program("crowd"), 1).pid for _ in range(3)}
    lab.record(*pids, until=lambda: len(lab.threads()) == 6)
    assert {thread["pid"] for thread in lab.threads()} == pids

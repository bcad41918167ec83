"""Stacks that are hard to unwind reach main, asleep and on both routes for running threads."""
import platform
import signal
import time

import pytest

from harness import functions, need, need_perf, program, wait_for
from harness.binaries import record_once, start_asleep

DEEPEST_STACK = 8192
HARDENED_PLT = {"x86_64": "-fcf-protection -Wl,-z,ibtplt",
                "aarch64": "-no-pie -mbranch-protection=standard"}


@pytest.fixture(params=["asleep", "auto", "ptrace"])
def thread_of(request, lab):
    def capture(kind, depth=0, **build):
        binary = program("odd_stacks", **build)
        if request.param == "asleep":
            return record_once(lab, start_asleep(lab, binary, kind, 0, depth).pid)
        target = lab.start(binary, kind, 1, depth)
        lab.record(target.pid, "--capture", request.param, "--rate", 99,
                   until=lambda: lab.samples() >= 5)
        return lab.threads()[0]
    return capture


def own(thread):
    return [frame["function"] for frame in thread["stack"] if frame["module"] == "odd_stacks"]


@pytest.mark.parametrize("flags", ["-O2 -g", "-O2 -g -fno-omit-frame-pointer"])
@pytest.mark.parametrize("kind, between", [
    ("raises", ["handler"]),
    ("raises_on_other_stack", ["handler"]),
    ("traps", ["handler", "traps_at_once"]),
    ("calls_null", ["handler"]),
    ("has_big_frame", []),
    ("maps_libc_again", []),
])
def test_the_stack_is_whole(thread_of, kind, between, flags):
    thread = thread_of(kind, flags=flags)
    assert own(thread) == ["bottom", *between, kind, "main", "_start"]
    assert not thread["truncated"]


@pytest.mark.parametrize("kind", ["raises", "raises_on_other_stack"])
def test_a_handler_is_unwound_in_musl_which_has_no_tables(thread_of, kind):
    thread = thread_of(kind, cc="musl-gcc")
    assert own(thread) == ["bottom", "handler", kind, "main"] and not thread["truncated"]


def test_an_entry_point_with_no_table_ends_the_stack(lab):
    lab.run(need("objcopy"), "--remove-section=.eh_frame*", program("odd_stacks"), "odd_stacks")
    thread = record_once(lab, start_asleep(lab, lab.dir / "odd_stacks", "recurses", 0, 1).pid)
    assert own(thread) == ["bottom", "recurses", "main", "_start"] and not thread["truncated"]


def test_the_threads_of_a_musl_program_are_whole(lab):
    target = lab.start(program("crowd", cc="musl-gcc"), 3, 1)
    threads = lab.record(target.pid, until=lambda: lab.recorded("stay_asleep") and lab.threads())
    assert not [functions(thread["stack"]) for thread in threads if thread["truncated"]]


def test_five_thousand_frames_reach_main(thread_of):
    thread = thread_of("recurses", 5000)
    assert own(thread) == ["bottom", *["recurses"] * 5000, "main", "_start"]
    assert not thread["truncated"]


def test_past_the_limit_both_ends_are_kept(thread_of):
    thread = thread_of("recurses", 3 * DEEPEST_STACK)
    assert own(thread)[0] == "bottom" and own(thread)[-2:] == ["main", "_start"]
    assert thread["truncated"] and functions(thread["stack"]).count("[cut]") == 1
    assert sum(not frame["inlined"] for frame in thread["stack"]) == DEEPEST_STACK


def test_a_circular_unwind_rule_ends_in_a_cut(thread_of):
    thread = thread_of("has_circular_rule")
    assert own(thread) == ["bottom", "has_circular_rule"] and thread["truncated"]


def test_a_wait_outside_any_system_call_cuts_no_stack(lab):
    def caught_waiting():
        target.signal(signal.SIGSTOP)  # It stands in for a page fault.
        time.sleep(0.05)
        target.signal(signal.SIGCONT)
        before = lab.samples()
        wait_for(lambda: lab.samples() > before)
        return lab.json("status")["routes"]["asleep"]

    target = lab.start(program("odd_stacks"), "raises_on_other_stack", 1)
    with lab.watch(target.pid, "--rate", 99):
        wait_for(lab.samples)
        wait_for(caught_waiting)
    assert lab.json("status")["cut"] == 0


def test_a_thread_that_sleeps_in_calls_is_whole_without_a_stop(lab):
    need_perf(lab)
    target = lab.start(program("odd_stacks"), "has_big_frame", 2, 30)
    lab.record(target.pid, "--rate", 99, until=lambda: lab.sql(
        "SELECT sum(value) n FROM counter WHERE name IN ('perf', 'ptrace') HAVING n >= 40"))
    status = lab.json("status")
    assert status["routes"]["ptrace"] == status["cut"] == 0


def stacks(lab):
    return [row["stack"] for row in lab.json("top", "--by", "stack", "-n", 0)["rows"]]


@pytest.mark.parametrize("flags", ["-fno-omit-frame-pointer", "-fomit-frame-pointer"])
def test_prologues_and_epilogues_have_the_right_callers(lab, flags):
    need_perf(lab)
    target = lab.start(program("odd_stacks", cc="clang", flags=f"-O2 -g {flags}"), "calls_briefly")
    lab.record(target.pid, "--rate", 199, until=lambda: lab.samples() >= 400)
    chain = ["inner", "middle", "outer", "calls_briefly", "main", "_start"]
    found = {tuple(own({"stack": stack})) for stack in stacks(lab)}
    assert tuple(chain[1:]) in found and found <= {tuple(chain[i:]) for i in range(4)}


def test_the_vdso_is_unwound(lab, route):
    target = lab.start(program("odd_stacks"), "reads_clock")
    lab.record(target.pid, "--capture", route, "--rate", 499, until=lambda: lab.sql(
        "SELECT 1 FROM module WHERE path = '[vdso]'"))
    inside = [functions(stack) for stack in stacks(lab) if stack[0]["module"] == "[vdso]"]
    assert inside and all("clock_gettime" in names and "main" in names for names in inside)


@pytest.mark.parametrize("flags", ["", HARDENED_PLT[platform.machine()], "-static", "-fuse-ld=gold",
                                   "-fuse-ld=lld", "-fuse-ld=mold"])
def test_a_plt_stub_is_named_and_unwound(lab, flags):
    need_perf(lab)
    if "-fuse-ld" in flags:
        need("ld." + flags.partition("=")[2])
    target = lab.start(program("odd_stacks", flags=f"-O2 -g {flags}"), "calls_through_plt")
    lab.record(target.pid, "--rate", 99, until=lambda: lab.samples() >= 20)
    inside = [functions(stack)[:3] for stack in stacks(lab) if "@plt" in stack[0]["function"]]
    assert set(map(tuple, inside)) == {("strlen@plt", "calls_through_plt", "main")}

"""The stacks of a Go program's threads, and goroutines that a signal has stopped."""
import re

import pytest

from harness import PROGRAMS, conda, functions, need_perf, program, wait_for

pytestmark = pytest.mark.large


@pytest.fixture(params=["go1.18", "system", "go1.26"])
def gophers(request):
    compiler = None if request.param == "system" else str(conda(request.param) / "bin/go")
    return program("gophers", cc=compiler, flags="-ldflags=-s")


def whole_stacks(lab):
    """Outermost first, once all their frames have names."""
    return [stack for stack, in lab.sql("SELECT folded FROM pmp_stacks WHERE NOT cut")
            if "gophers+0x" not in stack]


def task_in(lab, pid, function):
    return wait_for(lambda: next((
        functions(task["stack"]) for task in lab.json("dump", pid)["tasks"]
        if function in functions(task["stack"])), None))


def test_sleeping_threads_and_a_goroutine_that_has_faulted_are_whole(lab, gophers):
    pid = lab.start(gophers, "fault").pid
    names = task_in(lab, pid, "main.linger")
    assert names[names.index("runtime.sigpanic"):] == [
        "runtime.sigpanic", "main.follow", "main.fault", "runtime.goexit"]

    def asleep():
        threads = lab.json("dump", pid)["threads"]
        return all(thread["state"] != "running" for thread in threads) and threads
    threads = wait_for(asleep)
    stacks = [";".join(reversed(functions(thread["stack"]))) for thread in threads]
    assert not any(thread["truncated"] for thread in threads), stacks
    assert any("runtime.main;main.main;main.awaitByte;syscall.Read;" in it for it in stacks), stacks
    parked = [stack for stack in stacks if stack.endswith("runtime.futex")]
    assert parked and all(re.search(r"sleep\w*;runtime.futexsleep;runtime.futex$", stack)
                          for stack in parked), stacks


def test_a_preempted_leaf_has_its_caller(lab, gophers):
    names = task_in(lab, lab.start(gophers, "rivals").pid, "runtime.asyncPreempt")
    assert names[names.index("runtime.asyncPreempt"):][1:3] == ["main.whirl", "main.rival"]
    assert names[-1] == "runtime.goexit"


@pytest.mark.parametrize("scenario, inner, outer", [
    ("compute", "main.leaf", "main.compute(;main.crunch){3};main.leaf"),
    ("tell", r"(time.now|runtime.walltime);(?!runtime)", "main.tell;time.Now;"),
    ("collect", r"runtime.gcBgMarkWorker.func\d;runtime.gcDrain",
     r"(\S+gowrap1;)?(runtime.gcBgMarkWorker;)?runtime.systemstack;"),
], ids=["leaf", "vdso", "collector"])
def test_running_threads_lead_back_to_their_goroutines(lab, gophers, scenario, inner, outer):
    need_perf(lab)
    stacks = lab.record(lab.start(gophers, scenario).pid, "--rate", 299, "--max-cpu", 50,
                        until=lambda: lab.samples() >= 100 and [
                            stack for stack in whole_stacks(lab) if re.search(inner, stack)])
    assert all(re.match(f"runtime.goexit;{outer}", stack) for stack in stacks), stacks


def test_a_thread_that_sleeps_in_c_leads_back_to_its_goroutine(lab):
    pid = lab.start(program("gophers", libs=str(PROGRAMS / "gophers_cgo.go")), "visit").pid
    names = wait_for(lambda: next((
        functions(thread["stack"]) for thread in lab.json("dump", pid)["threads"]
        if "doze" in functions(thread["stack"])), None))
    assert "runtime.asmcgocall" in names
    assert names[-3:] == ["main._Cfunc_doze", "main.visit", "runtime.goexit"]

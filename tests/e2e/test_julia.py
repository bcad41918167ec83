"""Julia, started with no switch: its compiled code and its tasks."""
import os
import re
import struct
from collections import Counter

import pytest

from harness import PROGRAMS, conda, functions, need, need_root, wait_for
from harness.seeds import lie_about
from harness.stuck import arrive_until, ask_until, assert_stays_silent

pytestmark = pytest.mark.large
CLIMB, NESTED, TASKS = (PROGRAMS / f"{name}.jl" for name in ("climb", "nested", "tasks"))
every_version = pytest.mark.parametrize("version", ["julia", "julia1.10"])


def start(lab, *argv, version="julia", within=(), env=None, **options):
    env = {"JULIA_DEPOT_PATH": f"{lab.dir}/depot:", "OPENBLAS_NUM_THREADS": 1, **(env or {})}
    return lab.start(*within, conda(version) / "bin/julia", *argv, env=env, **options)


def line_of(source, mark):
    return next(number for number, text in enumerate(source.read_text().splitlines(), 1)
                if text.endswith(f"# {mark}"))


def loop_lines():
    return range(line_of(CLIMB, "first"), line_of(CLIMB, "last") + 1)


def await_stack(lab, pid, *names):
    return lab.record(pid, until=lambda: next((
        thread["stack"] for thread in lab.threads()
        if set(names) <= set(functions(thread["stack"]))), None))


def notices(lab):
    return [text for text, in lab.sql("SELECT text FROM notice")]


def assert_is_own_backtrace(target, stack):
    """The innermost frame has moved on, and the outermost is interpreted."""
    own = re.findall(r"^frame (\w+) (\d+) (\w+)$", target.output(), re.MULTILINE)
    ours = [(frame["function"], str(frame["line"]), str(frame["inlined"]).lower())
            for frame in stack if frame["file"] == str(NESTED)]
    assert [name for name, _, _ in own] == ["pause", "leaf", "inner", "middle", "outer"]
    assert ours[0][0] == "pause" and ours[1:] == own[1:]


def with_libraries(lab, version, change):
    """A command prefix under which Julia's two libraries are copies that `change` has made."""
    need_root()
    script = ""
    for name in "internal", "codegen":
        library = (conda(version) / f"lib/julia/libjulia-{name}.so").resolve()
        lab.run(need("strip"), "-o", name, library)
        change(lab.dir / name)
        script += f"mount --bind {name} {library} && "
    return need("unshare"), "--mount", "sh", "-c", script + 'exec "$@"', "sh"


@every_version
def test_frames_equal_julias_own_in_a_stripped_build(lab, version):
    target = start(lab, NESTED, version=version,
                   within=with_libraries(lab, version, lambda path: None))
    assert_is_own_backtrace(target, await_stack(lab, target.pid, "sleep", "outer"))
    assert notices(lab) == []
    assert not next(thread for thread in lab.threads() if thread["tid"] == target.pid)["truncated"]


def test_a_build_that_hides_its_variables_gets_a_notice_or_uses_the_switch(lab):
    def hide(path):
        listed = lab.run(need("nm"), "-DS", "--defined-only", path).stdout
        address, size = (int(word, 16) for word in re.search(
            r"(\w+) (\w+) T (?:jl_getUnwindInfo_impl|jl_live_tasks)", listed).groups())
        path.write_bytes(path.read_bytes().replace(struct.pack("<QQ", address, size),
                                                   struct.pack("<QQ", address, 0), 1))
    within = with_libraries(lab, "julia", hide)
    await_stack(lab, start(lab, NESTED, within=within).pid, "sleep", "[anon]")
    text = lab.pmp("dump").stdout
    assert text.count("ENABLE_GDBLISTENER=1") == text.count("tasks are not shown") == 1
    target = start(lab, NESTED, within=within, env={"ENABLE_GDBLISTENER": 1})
    assert_is_own_backtrace(target, await_stack(lab, target.pid, "sleep", "outer"))
    target = start(lab, CLIMB, "climb", within=within,
                   env={"ENABLE_JITPROFILING": 1, "JITDUMPDIR": lab.dir})
    # A jitdump has no inlined calls, so some of the loop's code has only the function's first line.
    assert lab.record(target.pid, until=lambda: [
        frame for thread in lab.threads(target.pid) for frame in thread["stack"]
        if (frame["function"], frame["file"]) == ("climb", str(CLIMB))
        and frame["line"] in loop_lines()])


def test_inlined_frames_and_those_of_the_system_image_are_named(lab):
    stack = await_stack(lab, start(lab, CLIMB, "climb").pid, "climb", "push!", "setindex!")
    at = functions(stack).index("climb")
    inlined, climb, main = stack[at - 1:at + 2]
    assert (inlined["function"], inlined["inlined"]) == ("push!", True)
    assert climb["file"] == str(CLIMB) and climb["line"] in loop_lines()
    assert main["function"] == "main"
    assert stack[at - 2]["function"] == "setindex!" and stack[at - 2]["file"].endswith("dict.jl")


def test_the_code_of_package_images_is_named(lab):
    def named():
        return lab.sql("SELECT 1 FROM function JOIN module ON module.id = module"
                       " WHERE path LIKE '%/Dates/%.so' AND raw_name != '' AND file LIKE '%.jl'")
    assert lab.record(start(lab, CLIMB, "dates").pid, until=named)


def test_time_is_split_as_it_was_spent(lab):
    target = start(lab, CLIMB, "shares")
    lab.record(target.pid, "--rate", 499, until=lambda: lab.samples() >= 600)
    rows = lab.json("top", "--sort", "total")["rows"]
    totals = {row["function"]: row["total_percent"] for row in rows}
    shares = [totals[name] / totals["burn"] for name in ("sixty", "thirty", "ten")]
    assert shares == pytest.approx([0.6, 0.3, 0.1], abs=0.1)


def test_endless_loops_are_spinning_at_their_lines(lab):
    lines = {start(lab, "--threads=2", CLIMB, scenario, version=version).pid: wanted
             for version, scenario, wanted in [("julia1.10", "task", loop_lines()),
                                               ("julia", "threads", [line_of(CLIMB, "settle")])]}
    with lab.watch(*lines):
        # Names are stored a moment after the samples that they are for.
        found = ask_until(lab, lambda answer: ["spinning"] * 2 == [
            finding["verdict"] for finding in answer["findings"] if finding["line"]])["findings"]
    assert {finding["pid"] for finding in found} == set(lines)
    for finding in found:
        assert finding["file"] == str(CLIMB) and finding["line"] in lines[finding["pid"]]
        assert any("loop covers climb.jl:" in text for text in finding["evidence"])


def start_repl(lab):
    """Returns the process, and the descriptor to type on."""
    keyboard, terminal = os.openpty()
    target = start(lab, "--banner=no", "--history-file=no", ready=None, stdin=terminal,
                   env={"TERM": "xterm"})
    os.close(terminal)
    lab.on_close(lambda: os.close(keyboard))
    return target, keyboard


def test_a_loop_typed_at_the_repl_is_named_when_met_late(lab):
    target, keyboard = start_repl(lab)
    os.write(keyboard, b"""function settle(xs)
        touch("ready")
        while xs[1] != 0; xs[1] = abs(xs[1]); GC.safepoint(); end
    end
    settle([1])
    """)
    wait_for((lab.dir / "ready").exists)
    finding, = arrive_until(lab, target.pid,
                            lambda answer: answer["reason"] == "1 spinning")["findings"]
    assert [finding[key] for key in ("verdict", "function", "line")] == ["spinning", "settle", 3]
    assert finding["file"].endswith("REPL[1]")


def own_line(stack):
    return next((frame["line"] for frame in stack if frame["file"] == str(TASKS)), None)


def assert_has_the_stuck_tasks(dump):
    counts = Counter()
    for group in dump["tasks"]:
        counts[own_line(group["stack"]), group["state"]] += group["count"]
    for mark, state, count in [("consume", "Channel take!", 21), ("serve", "accept", 1),
                               ("debit", "ReentrantLock", 1), ("credit", "ReentrantLock", 1),
                               ("total", "Task", 1), ("ask", "TCPSocket", 1)]:
        assert counts[line_of(TASKS, mark), state] == count, mark


@every_version
def test_tasks_that_hang_are_named_at_their_lines(lab, version):
    target = start(lab, "--threads=2", TASKS, "stuck", version=version)
    wanted = {("deadlock", "debit"), ("deadlock", "credit"), ("blocked", "total"),
              ("blocked", "flood"), ("blocked", "ask")}
    with lab.watch(target.pid):
        answer = ask_until(lab, lambda answer: len(wanted) <= sum(
            finding["file"] == str(TASKS) for finding in answer["findings"]))
    assert sorted((finding["verdict"], finding["line"]) for finding in answer["findings"]) == \
        sorted((verdict, line_of(TASKS, mark)) for verdict, mark in wanted)
    assert_has_the_stuck_tasks(lab.json("dump"))
    # These two are slow, so each version has one.
    if version == "julia":
        lie_about(lab, target.pid, rounds=20)
    else:
        lab.run(need("gcore"), "-o", "core", target.pid)
        core = lab.dir / f"core.{target.pid}"
        assert_has_the_stuck_tasks(lab.json("dump", core, env={"PMP_DB": None}))


def test_workers_consumers_a_busy_lock_and_a_prompt_are_not_reported(lab):
    repl, _ = start_repl(lab)
    pids = [start(lab, "--threads=2", *argv).pid for argv in [(CLIMB, "jobs"), (TASKS, "busy")]]
    with lab.watch(repl.pid, *pids):
        wait_for(lambda: lab.recorded("take!", "sqrt", "fetch"))
        assert_stays_silent(lab)


def test_top_tells_inference_and_code_generation_from_running_code(lab):
    def notes():
        text = lab.pmp("top", "--db", lab.db, status=None).stdout
        return "is Julia type inference" in text and "is Julia code generation" in text
    assert lab.record(start(lab, CLIMB, "compile").pid, until=notes)


def test_a_command_gets_no_switch(lab):
    result = lab.pmpd("watch", "--", "env", env={"ENABLE_GDBLISTENER": None})
    assert "PATH=" in result.stdout and "ENABLE_GDBLISTENER" not in result.stdout

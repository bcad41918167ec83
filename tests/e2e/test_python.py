"""CPython's frames, and verdicts on Python programs."""
import json
import os
import re
import signal
import sys

import pytest

from harness import PROGRAMS, conda, functions, need, need_perf, need_root, program, skip
from harness import wait_for
from harness.seeds import lie_about

SCRIPT = PROGRAMS / "pythons.py"
SYSTEM = "/usr/bin/python3"
OTHERS = [pytest.param(f"python3.{minor}", marks=pytest.mark.large)
          for minor in (9, 10, 12, 13, 14)]
# These differ from 3.14 only in where things are.
VARIANTS = [pytest.param(f"python3.{name}", marks=pytest.mark.large)
            for name in ("15", "13t", "14t")]
NAMES = {"MainThread", "fetcher", "größe-线程", "deep", "sorter", "loop"}


@pytest.fixture(params=["system", *OTHERS])
def python(request):
    return SYSTEM if request.param == "system" else conda(request.param) / "bin/python"


def line_of(mark):
    lines = SCRIPT.read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"# {mark}"))


def python_frames(stack):
    return [(frame["function"], frame["file"], frame["line"]) for frame in stack
            if frame["module"] == "[python]" and frame["file"]]


def sleepers_of(lab, pid):
    """The stacks of the sleepers scenario by thread name, once all have settled."""
    def qualities():
        return [quality for quality, in lab.sql("SELECT symbol_quality FROM location")]

    def settled():
        before = qualities()
        found = {thread["name"]: thread["stack"] for thread in lab.threads()
                 if thread["state"] != "running"}
        ends = {frames[0][0] for frames in map(python_frames, found.values()) if frames}
        done = ends == {"wait", "pages", "descend", "compare", "handler"}
        waiting = any("[waiting for the GIL]" in functions(stack) for stack in found.values())
        named = -1 not in before and qualities() == before
        return done and not waiting and named and set(found) == NAMES and found
    return lab.record(pid, until=settled)


def stacks(lab):
    """(functions, samples) for each recorded stack."""
    names = dict(lab.sql("SELECT location, raw_name FROM symbol JOIN function"
                         " ON function.id = function WHERE inline_depth = 0"))
    rows = lab.sql("SELECT locations, sum(n) FROM sample JOIN stack ON stack.id = stack"
                   " GROUP BY stack")
    return [([names.get(place) for place in json.loads(places)], n) for places, n in rows]


def sample(lab, python, scenario, count, *options):
    target = lab.start(python, SCRIPT, scenario)
    lab.record(target.pid, "--rate", 199, "--max-cpu", 50, *options,
               until=lambda: lab.samples() >= count)


@pytest.mark.parametrize("python", ["system", *OTHERS, *VARIANTS], indirect=True)
def test_every_thread_has_the_frames_that_faulthandler_gives(lab, python):
    target = lab.start(python, SCRIPT, "sleepers")
    ours = sorted(map(python_frames, sleepers_of(lab, target.pid).values()))
    target.signal(signal.SIGUSR1)
    wait_for(lambda: "in <module>" in target.output())
    theirs = [[(name.encode().decode("unicode_escape"), file, int(line))
               for file, line, name in re.findall(r'File "(.*)", line (\d+) in (.*)', block)]
              for block in target.output().split("\n\n")]
    assert ours == sorted(filter(None, theirs))


@pytest.mark.large
def test_names_and_frames_agree_with_py_spy(lab):
    target = lab.start(SYSTEM, SCRIPT, "sleepers")
    ours = {name: python_frames(stack) for name, stack in sleepers_of(lab, target.pid).items()}
    dump = lab.run(conda("py-spy") / "bin/py-spy", "dump", "--json", "--pid", target.pid).stdout
    assert ours == {
        thread["thread_name"]: [(f["name"], f["filename"], f["line"]) for f in thread["frames"]]
        for thread in json.loads(dump)}


def test_native_frames_lie_between_the_python_frames_around_them(lab, python):
    stack = sleepers_of(lab, lab.start(python, SCRIPT, "sleepers").pid)["sorter"]
    names = functions(stack)
    between = stack[names.index("compare") + 1:names.index("sort_in_c")]
    assert any("qsort" in frame["function"] for frame in between)
    assert any(frame["module"].startswith("libffi") for frame in between)
    assert not any("EvalFrame" in name for name in names)


def test_the_reader_survives_memory_that_lies(lab, python):
    target = lab.start(python, SCRIPT, "sleepers")
    sleepers_of(lab, target.pid)
    lie_about(lab, target.pid)


def test_an_ordinary_user_sees_python_frames(user_lab):
    found = sleepers_of(user_lab, user_lab.start(SYSTEM, SCRIPT, "sleepers").pid)
    assert "fetch" in functions(found["fetcher"])


def test_threads_are_found_in_another_pid_namespace(lab):
    need_root()
    outer = lab.start(need("unshare"), "--pid", "--kill-child", SYSTEM, SCRIPT, "sleepers")
    inner = int(lab.run("pgrep", "-P", outer.pid).stdout)
    assert "fetch" in functions(sleepers_of(lab, inner)["fetcher"])


@pytest.mark.large
def test_an_embedded_interpreter_is_read(lab):
    gdb = need("gdb")
    if lab.run(gdb, "-nx", "-batch", "-ex", "python pass", status=None).returncode:
        skip("gdb has no Python")
    (lab.dir / "nap.py").write_text("import time\ndef nap(): time.sleep(99)\nnap()")
    target = lab.start(gdb, "-nx", "-batch", "-x", "nap.py", ready=None)
    assert lab.record(target.pid, until=lambda: lab.recorded("nap"))


def test_a_forked_child_has_its_frames(lab, python):
    code = "import os, time\ndef child(): time.sleep(99)\nos.wait() if os.fork() else child()"
    lab.record(lab.start(python, "-c", code, ready=None).pid, "--children",
               until=lambda: lab.recorded("child"))
    assert ["child", "<module>"] in (
        [name for name, _, _ in python_frames(thread["stack"])] for thread in lab.threads())


@pytest.mark.parametrize("capture", ["auto", "no-stop"])
def test_time_is_shared_out_among_python_functions(lab, capture):
    need_perf(lab)
    sample(lab, SYSTEM, "split", 800, "--capture", capture)
    rows = lab.json("top")["rows"]
    assert rows[0]["function"] == "burn" and rows[0]["self_percent"] > 60
    seventy, thirty = (sum(n for names, n in stacks(lab) if name in names)
                       for name in ("seventy", "thirty"))
    assert 0.58 < seventy / (seventy + thirty) < 0.82
    assert seventy + thirty > 0.75 * lab.samples()


@pytest.mark.parametrize("capture", ["auto", "no-stop"])
def test_no_function_is_given_the_callee_of_another(lab, python, capture):
    need_perf(lab)
    sample(lab, python, "flicker", 300, "--capture", capture)
    pairs = {pair for names, _ in stacks(lab) for pair in zip(names, names[1:])}
    assert ("flicker", "<module>") in pairs
    assert sum(n for names, n in stacks(lab) if "flicker" in names) > 0.9 * lab.samples()
    assert not pairs & {("left_leaf", "right"), ("right_leaf", "left"),
                        ("left_leaf", "flicker"), ("right_leaf", "flicker")}


@pytest.mark.parametrize("perf", [True, False], ids=["perf", "no perf"])
def test_the_shortest_calls_are_seen_with_no_stop(lab, perf):
    through = [] if perf else [program("without_perf")]
    target = lab.start(SYSTEM, SCRIPT, "flicker")
    with lab.start(*through, lab.pmpd_path, "watch", target.pid, "--rate", 199, "--max-cpu", 50,
                   ready=None):
        wait_for(lambda: lab.samples() >= 400)

    def share(*wanted):
        leaves = [(names[0], n) for names, n in stacks(lab) if names]
        return sum(n for name, n in leaves if name in wanted) / lab.samples()
    assert share("[short calls]") < 0.15
    least = 0.35 if sys.version_info >= (3, 13) else 0.5  # There it has been 0.48.
    assert share("left", "right", "left_leaf", "right_leaf") > least
    assert not lab.sql("SELECT 1 FROM counter WHERE name = 'ptrace' AND value")


def test_native_code_that_runs_without_the_gil_is_under_its_python_line(lab):
    sample(lab, SYSTEM, "squeeze", 100)
    under = sum(n for names, n in stacks(lab) if "deflate" in names and "squeeze" in names)
    assert under > 0.7 * lab.samples()


def test_code_that_takes_the_address_of_freed_code_has_its_own_name(lab):
    sample(lab, SYSTEM, "recompile", 100)
    made = lab.sql("SELECT raw_name, file FROM function WHERE raw_name GLOB 'made_*'")
    assert len(made) > 30
    assert all(file == f"{name}.py" for name, file in made)


@pytest.mark.large
def test_an_unknown_version_gives_native_frames_and_a_notice(lab):
    target = lab.start(conda("python3.8") / "bin/python", SCRIPT, "spin")
    lab.record(target.pid, until=lambda: lab.recorded("_PyEval_EvalFrameDefault"))
    assert "This Python (older than 3.9) shows only native frames" in lab.pmp("top").stdout


@pytest.mark.large
def test_the_stubs_of_x_perf_neither_cut_the_stack_nor_show_in_it(lab):
    target = lab.start(conda("python3.12") / "bin/python", "-X", "perf", SCRIPT, "sleepers")
    lab.on_close(lambda: os.unlink(f"/tmp/perf-{target.pid}.map"))
    names = functions(sleepers_of(lab, target.pid)["fetcher"])
    assert names[names.index("get"):][:3] == ["get", "fetch", "run"]
    assert not any(thread["truncated"] for thread in lab.threads())


def findings(lab, *options):
    result = lab.pmp("stuck", "--db", lab.db, "--threshold", "2s", "--json", *options, status=None)
    return json.loads(result.stdout)["findings"] if result.stdout else []


def await_findings(lab, argv, *verdicts, count=1):
    def found():
        alike = [finding for finding in findings(lab) if finding["verdict"] in verdicts]
        return len(alike) >= count and alike
    return lab.record(lab.start(*argv).pid, until=found)


@pytest.mark.parametrize("rivals", [[], ["jobs"]], ids=["alone", "with a rival"])
@pytest.mark.parametrize("scenario, verdict", [("spin", "spinning"), ("backtrack", "long-call")])
def test_a_hang_is_reported_at_its_line(lab, python, scenario, verdict, rivals):
    also = ["long-call"] if rivals else []
    finding, = await_findings(lab, [python, SCRIPT, scenario, *rivals], verdict, *also)
    assert (finding["function"], finding["line"]) == (scenario, line_of(scenario))
    assert finding["file"] == str(SCRIPT)


@pytest.mark.parametrize("scenario, verdict", [
    ("climb", "spinning"), ("count_down", "long-call"), ("fibonacci", "long-call")])
def test_other_endless_calls_are_reported_in_their_function(lab, scenario, verdict):
    finding, = await_findings(lab, [SYSTEM, SCRIPT, scenario], verdict)
    assert finding["function"] == scenario


def test_a_loop_that_gets_on_only_in_a_global_is_not_spinning(lab):
    def with_variables():
        return [finding for finding in findings(lab) if finding["variables"]]
    finding, = lab.record(lab.start(SYSTEM, SCRIPT, "count_globally").pid, until=with_variables)
    assert finding["variables"] == [{"name": "rounds", "changes": True}]
    assert finding["verdict"] == "long-call"


@pytest.mark.parametrize("rivals", [[], ["jobs"]], ids=["alone", "with a rival"])
def test_threads_that_wait_for_each_others_locks_are_a_deadlock(lab, python, rivals):
    both = await_findings(lab, [python, SCRIPT, "abba", *rivals], "deadlock", count=2)
    assert [(f["function"], f["line"]) for f in both] == [("take_both", line_of("take_both"))] * 2


def test_bursts_from_cron_suspect_a_spin(lab):
    target = lab.start(SYSTEM, SCRIPT, "spin")
    finding, = wait_for(lambda: lab.pmpd("sample", target.pid) and findings(lab, "--threshold", 5))
    assert (finding["function"], finding["certainty"]) == ("spin", "suspected")


def assert_healthy(lab, *argv):
    def watched_s():
        return sum(s for s, in lab.sql("SELECT (alive_us - start_us) / 1e6 FROM run"))
    lab.record(lab.start(*argv).pid, until=lambda: watched_s() >= 4)
    assert findings(lab, "--all")
    assert findings(lab) == []


def test_idle_queues_pools_and_event_loops_are_not_reported(lab, python):
    assert_healthy(lab, python, SCRIPT, "idle")


def test_a_worker_that_keeps_finishing_jobs_is_not_reported(lab):
    assert_healthy(lab, SYSTEM, SCRIPT, "queued_jobs")


@pytest.mark.parametrize("scenario", [
    "jobs", "tiny_jobs", "native_jobs", "timed_jobs", "recursive_jobs"])
def test_an_endless_loop_of_calls_that_finish_is_a_warning(lab, scenario):
    finding, = lab.record(lab.start(SYSTEM, SCRIPT, scenario).pid, until=lambda: findings(lab))
    assert (finding["verdict"], finding["severity"]) == ("long-call", "warning")
    assert scenario in functions(finding["stack"])


def test_waits_inside_the_library_are_shown_and_told_apart(lab):
    def report():
        text = lab.pmp("stuck", "--db", lab.db, "--threshold", "2s", "--all", status=None).stdout
        named = all(f'"{name}"' in text for name in ("library", "reader", "sleeper"))
        return named and re.search(r"wait threading.py:\d+ < get queue.py:\d+", text) and text
    text = lab.record(lab.start(SYSTEM, SCRIPT, "library_waits").pid, until=report)
    assert "threads:" not in text

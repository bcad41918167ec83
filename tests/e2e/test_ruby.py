"""CRuby's frames, and verdicts on Ruby programs."""
import json
import socket
import urllib.request

import pytest

from harness import PROGRAMS, conda, free_port, functions, need, program, wait_for
from harness.runtimes import await_finding, marked, shares, sleeping_frames
from harness.seeds import lie_about

pytestmark = pytest.mark.large
SCRIPT = PROGRAMS / "rubies.rb"
SYSTEM = "/usr/bin/ruby"
VERSIONS = ["system", "ruby3.2", "ruby3.3", "ruby3.4", "ruby4.0"]


def start(lab, version, scenario, *options):
    ruby = need(SYSTEM) if version == "system" else conda(version) / "bin/ruby"
    return lab.start(ruby, "--disable-gems", *options, SCRIPT, scenario)


def as_backtrace(stack):
    """Ruby gives a method in C the place of its caller."""
    frames = []
    for frame in reversed(stack):
        if frame["module"] == "[ruby]" and frame["file"]:
            place = frames[0][1:] if frame["file"] == "<built-in>" else [
                frame["file"], frame["line"]]
            frames.insert(0, [frame["function"], *place])
    return frames


def without_internal_places(ours, theirs):
    """From 3.4 it does the same for some of the methods that it has in Ruby."""
    return [[name, *other[1:]] if file.startswith("<internal:") else [name, file, line]
            for (name, file, line), other in zip(ours, theirs, strict=True)]


def findings(lab):
    result = lab.pmp("stuck", "--db", lab.db, "--threshold", "1s", "--json", status=None)
    return json.loads(result.stdout)["findings"] if result.stdout else []


def await_deadlock(lab, pid):
    return lab.record(pid, until=lambda: next(
        (finding for finding in findings(lab) if finding["verdict"] == "deadlock"), None))


@pytest.mark.parametrize("version", VERSIONS)
def test_every_thread_has_its_name_and_its_backtrace(lab, version):
    target = start(lab, version, "sleepers")
    theirs = json.loads(target.output().splitlines()[0])

    def stacks():
        found = {thread["name"]: thread["stack"] for thread in lab.threads()}
        return set(theirs) <= set(found) and found
    ours = lab.record(target.pid, until=stacks)
    for name, backtrace in theirs.items():
        assert without_internal_places(as_backtrace(ours[name]), backtrace) == backtrace
    assert {name for name in ours if "[waiting for a mutex]" in functions(ours[name])} == {"locker"}
    if version in ("system", "ruby4.0"):
        lie_about(lab, target.pid)


@pytest.mark.parametrize("version", ["system", "ruby3.2", "ruby3.3"])
def test_a_forked_child_has_its_frames(lab, version):
    child = int(start(lab, version, "forked").output().split()[1])
    assert [name for name, _, _ in sleeping_frames(lab, child, "[ruby]")][:3] == [
        "sleep", "block in forked", "fork"]


@pytest.mark.parametrize("version", ["system", "ruby3.3", "ruby4.0"])
def test_a_crossed_mutex_and_monitor_are_a_deadlock(lab, version):
    finding = await_deadlock(lab, start(lab, version, "deadlock").pid)
    assert finding["function"].endswith("cross") and finding["line"] == marked(SCRIPT, "cross")


@pytest.mark.parametrize("version", ["system", "ruby3.4"])
def test_joining_a_thread_that_wants_ones_mutex_is_a_deadlock(lab, version):
    assert await_deadlock(lab, start(lab, version, "joined").pid)["function"].endswith("joined")


@pytest.mark.parametrize("version", ["system", "ruby3.2", "ruby4.0"])
def test_a_thread_that_waits_for_the_gvl_says_so(lab, version):
    def only_a_rival_waits():  # At first the main thread may too, on its way to sleep.
        return {thread["name"] for thread in lab.threads()
                if "[waiting for the GVL]" in functions(thread["stack"])} == {"rival"}
    assert lab.record(start(lab, version, "rivals").pid, until=only_a_rival_waits)


@pytest.mark.parametrize("version", VERSIONS[2:])
def test_suspended_fibers_are_listed_and_can_deadlock(lab, version):
    target = start(lab, version, "fibers")
    assert await_deadlock(lab, target.pid)["task"]
    tasks = lab.json("dump", "--db", lab.db)["tasks"]
    assert sorted(functions(task["stack"]) for task in tasks for _ in range(task["count"])) == (
        sorted(json.loads(target.output().splitlines()[0])))
    if version == "ruby4.0":
        lie_about(lab, target.pid)


@pytest.mark.parametrize("version, jit, prefix", [
    ("system", [], ""), ("system", ["--yjit"], ""), ("ruby4.0", ["--yjit"], "Object#")])
def test_time_is_shared_out_among_methods(lab, version, jit, prefix):
    target = start(lab, version, "split", *jit)
    names = [prefix + name for name in ("sixty", "thirty", "ten")]
    assert shares(lab, target.pid, *names, "_start") == pytest.approx([60, 30, 10, 100], abs=9)


def test_a_method_that_returns_while_it_is_read_keeps_its_class(lab):
    shares(lab, start(lab, "ruby4.0", "brief", "--yjit").pid, samples=3000)
    names = lab.sql("SELECT raw_name FROM function WHERE raw_name GLOB '*brief[0-9]*'")
    assert len(names) > 100
    assert [name for name, in names if not name.startswith("Object#")] == []


@pytest.mark.parametrize("scenario", ["spin", "poll", "climb", "backtrack"])
def test_a_call_that_never_ends_is_reported_at_its_line(lab, scenario):
    finding = await_finding(lab, start(lab, "system", scenario).pid)
    assert finding["function"].endswith(scenario) and finding["line"] == marked(SCRIPT, scenario)


def test_an_endless_loop_in_compiled_code_is_reported(lab):
    finding = await_finding(lab, start(lab, "ruby4.0", "compiled", "--yjit").pid)
    assert finding["function"] == "Object#step_to_zero"


def test_an_unknown_version_gives_native_frames_and_a_notice(lab):
    target = lab.start(program("future_ruby", flags="-rdynamic"))
    lab.record(target.pid, until=lambda: lab.recorded("main"))
    assert lab.pmp("dump", "--db", lab.db).stdout.count("This Ruby (9.1) shows only native") == 1


def test_puma_is_quiet_until_a_request_hangs(lab):
    port, application = free_port(), PROGRAMS / "rubies.ru"
    puma = lab.start(need("puma"), "-b", f"tcp://127.0.0.1:{port}", "-t", "2:2", application,
                     ready="Use Ctrl-C")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert direct.open(f"http://127.0.0.1:{port}/").read() == b"ok"
    with lab.watch(puma.pid), socket.socket() as client:
        wait_for(lab.threads)
        client.connect(("127.0.0.1", port))
        client.sendall(b"GET /hang HTTP/1.0\r\n\r\n")
        # The other threads have been idle for longer.
        assert [(finding["function"], finding["line"]) for finding in wait_for(
            lambda: findings(lab))] == [("await_stock", marked(application, "await"))]

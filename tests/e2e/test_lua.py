"""Lua's frames, in its own interpreter and in Redis."""
import pytest

from harness import PROGRAMS, need
from harness.runtimes import await_finding, marked, shares, sleeping_frames
from harness.seeds import lie_about
from harness.servers import start_redis
from harness.stuck import ask_until

pytestmark = pytest.mark.large
SCRIPT = PROGRAMS / "moons.lua"
VERSIONS = ["lua5.1", "lua5.2", "lua5.3", "lua5.4"]


@pytest.mark.parametrize("lua", VERSIONS)
def test_frames_are_those_that_the_debug_library_gives(lab, lua):
    target = lab.start(need(lua), SCRIPT, "sleeper")
    innermost, *callers = sleeping_frames(lab, target.pid, "[lua]")
    assert innermost == ("rest", str(SCRIPT), marked(SCRIPT, "rest"))
    assert [f"{'?' if name.startswith('(') else name} {line}" for name, _, line in callers] == (
        target.output().splitlines()[:-1])
    lie_about(lab, target.pid)


@pytest.mark.parametrize("lua", VERSIONS)
def test_a_coroutine_is_under_the_call_that_resumed_it(lab, lua):
    frames = sleeping_frames(lab, lab.start(need(lua), SCRIPT, "coroutines").pid, "[lua]")
    wrap, resume = marked(SCRIPT, "wrap"), marked(SCRIPT, "resume")
    assert [line for _, _, line in frames[2:5]] == [wrap, wrap, resume]
    assert [name for name, _, _ in frames[:2] + frames[5:]] == ["rest", "fetch", "(main chunk)"]


def test_time_is_shared_out_among_functions(lab):
    target = lab.start(need("lua5.4"), SCRIPT, "split")
    assert shares(lab, target.pid, "sixty", "thirty", "ten") == pytest.approx([60, 30, 10], abs=9)


@pytest.mark.parametrize("lua", ["lua5.1", "lua5.4"])
def test_an_endless_loop_is_reported_at_its_line(lab, lua):
    finding = await_finding(lab, lab.start(need(lua), SCRIPT, "spin").pid)
    assert (finding["function"], finding["line"]) == ("climb", marked(SCRIPT, "climb"))


@pytest.mark.parametrize("loop", ["while n ~= 0 do n = n + 2 end",
                                  "while not redis.call('GET', 'done') do n = n + 1 end"])
def test_a_redis_script_that_never_ends_is_named_at_its_line(lab, loop):
    redis = start_redis(lab)
    script = f"local function drain()\n local n = 1\n {loop}\nend\ndrain()"
    lab.start("redis-cli", "-p", redis.port, "EVAL", script, 0, ready=None)
    with lab.watch(redis.process.pid):
        ask_until(lab, lambda answer: [("drain", "user_script", 3)] == [
            (found["function"], found["file"], found["line"]) for found in answer["findings"]])


def test_a_chunk_from_a_string_does_not_leave_its_text(lab):
    code = "print('ready') io.stdout:flush() load('io.read() -- hunter2')()"
    frames = sleeping_frames(lab, lab.start(need("lua5.4"), "-e", code).pid, "[lua]")
    assert [file for _, file, _ in frames] == ["[string]", "(command line)"]


def test_luajit_gives_native_frames_and_a_notice(lab):
    target = lab.start(need("luajit"), SCRIPT, "sleeper")
    lab.record(target.pid, until=lambda: lab.sql("SELECT 1 FROM latest"))
    assert "This Lua shows only native frames" in lab.pmp("dump", "--db", lab.db).stdout

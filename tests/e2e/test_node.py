"""JavaScript's frames in Node.js, and verdicts on its event loop."""
import base64
import json
import os
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, conda, functions, need, need_perf, wait_for
from harness.nodes import disguise_version
from harness.runtimes import marked
from harness.seeds import lie_about
from harness.stuck import ask_until, assert_stays_silent

pytestmark = pytest.mark.large
SCENES = PROGRAMS / "nodes.js"


@pytest.fixture(params=["system", "node18", "node22", "node24", "node26"])
def node(request):
    return need("node") if request.param == "system" else conda(request.param) / "bin/node"


def script_frames(stack):
    return [(frame["function"], frame["file"], frame["line"]) for frame in stack
            if frame["module"] == "[javascript]"]


def await_frames(lab, pid, function):
    """The JavaScript frames of a thread that is in that function."""
    return lab.record(pid, until=lambda: next(
        (script_frames(thread["stack"]) for thread in lab.threads()
         if function in functions(thread["stack"])), None))


def notices(lab):
    return [text for text, in lab.sql("SELECT text FROM notice")]


def start_tiers(lab, node):
    target = lab.start(node, "--allow-natives-syntax", PROGRAMS / "tiers.js", ready=None)
    wait_for(lambda: target.output().count("\n") == 2)
    return target


def test_every_tier_on_every_thread_has_the_frames_of_v8s_own_backtrace(lab, node):
    target = start_tiers(lab, node)
    own = [[(name, file or "[built-in]", line) for name, file, line in json.loads(text)]
           for text in target.output().splitlines()]

    def sleepers():
        found = [thread for thread in lab.threads() if thread["state"] != "running"
                 and "v8::internal::Builtin_AtomicsWait" in functions(thread["stack"])]
        return len(found) == 2 and found
    threads = lab.record(target.pid, until=sleepers)
    assert [script_frames(thread["stack"]) for thread in threads] == own
    assert not any(thread["truncated"] for thread in threads)
    assert notices(lab) == []


def test_a_perf_map_adds_no_stubs(lab):
    target = lab.start(need("node"), "--perf-basic-prof", SCENES, "atomics")
    lab.on_close(Path(f"/tmp/perf-{target.pid}.map").unlink)
    await_frames(lab, target.pid, "v8::internal::Builtin_AtomicsWait")
    names = next(names for names in (functions(thread["stack"]) for thread in lab.threads())
                 if "lock" in names)
    assert names[names.index("lock") - 1] == "v8::internal::Builtin_AtomicsWait"


def test_memory_that_lies_does_no_harm(lab):
    lie_about(lab, start_tiers(lab, need("node")).pid)


def test_an_unknown_version_gets_native_frames_and_one_notice(lab):
    target = start_tiers(lab, conda("node24") / "bin/node")
    disguise_version(lab, target.pid)
    lab.record(target.pid, until=lambda: lab.recorded("uv_run") and notices(lab))
    assert not any(script_frames(thread["stack"]) for thread in lab.threads())
    assert len(notices(lab)) == 1 and "V8 99.6" in notices(lab)[0]


def stacks(lab):
    """(frames, samples) for each recorded stack. A frame is (name, line)."""
    names = {place: (name, line) for place, name, line in lab.sql(
        "SELECT location, raw_name, line FROM symbol JOIN function ON function.id = function")}
    rows = lab.sql("SELECT locations, sum(n) FROM sample JOIN stack ON stack.id = stack"
                   " GROUP BY stack")
    return [([names.get(place) for place in json.loads(places)], n) for places, n in rows]


def test_a_known_split_is_found_through_inlined_calls(lab):
    need_perf(lab)
    target = lab.start(need("node"), SCENES, "split")
    mix, burn = ((name, marked(SCENES, name)) for name in ("mix", "burn"))

    def shares():
        counts: Counter[str] = Counter()
        for frames, n in stacks(lab):
            if burn in frames and (caller := frames[frames.index(burn) + 1]):  # Once it is named.
                counts[caller[0]] += n
        return counts.total() >= 600 and counts
    counts = lab.record(target.pid, "--rate", 499, until=shares)
    assert {name: 100 * n / counts.total() for name, n in counts.items()} == pytest.approx(
        {"sixty": 60, "thirty": 30, "ten": 10}, abs=9)
    assert any(frames[:2] == [mix, burn] for frames, _ in stacks(lab))


@pytest.mark.parametrize("scene, function, verdicts", [
    ("loop", "drain", {"spinning", "long-call"}),
    ("calls", "retry", {"long-call"}),
    ("promises", "poll", {"long-call"}),
    ("regexp", "validate", {"long-call"}),
    ("child", "convert", {"blocked"}),
    ("atomics", "lock", {"blocked"}),
])
def test_a_blocked_event_loop_that_is_met_late_is_reported_at_its_line(lab, scene, function,
                                                                       verdicts):
    target = lab.start(need("node"), SCENES, scene)
    with lab.watch(target.pid):
        answer = ask_until(lab, lambda answer: any(
            (finding["function"], finding["line"]) == (function, marked(SCENES, scene))
            for finding in answer["findings"]))
    finding, = answer["findings"]
    assert finding["verdict"] in verdicts and finding["file"] == str(SCENES)


@pytest.mark.parametrize("scene", ["busy", "idle", "pool"])
def test_a_healthy_server_is_not_reported(lab, scene):
    with lab.watch(lab.start(need("node"), SCENES, scene).pid):
        wait_for(lab.samples)
        assert_stays_silent(lab)


def test_a_dump_lists_what_keeps_the_event_loop_alive(lab, node):
    target = lab.start(node, SCENES, "handles")
    target.expect("asked")
    found: Counter[tuple] = Counter()
    for task in lab.json("dump", target.pid)["tasks"]:
        if task["kind"] == "handle":
            found[task["stack"][0]["function"], task["wait"]] += task["count"]
    assert found == {("[listening socket]", "accept"): 1, ("[TCP socket]", "read"): 2,
                     ("[timers]", "timeout"): 1, ("[child process]", "exit"): 1}


WAIT = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)"
# Column 0 of its second line is line 3 of a.ts, and column 15 is line 41 of b.ts.
BUNDLE = f'console.log("ready");\nfunction nap(){{{WAIT}}}\nnap();\n//# sourceMappingURL='
MAP = json.dumps({"version": 3, "sources": ["../src/a.ts", "../src/b.ts"],
                  "mappings": ";AAEA,eCsCA;ADjCA"})
INLINE = "data:application/json;charset=utf-8;base64," + base64.b64encode(MAP.encode()).decode()


def start_bundle(lab, node, url):
    (lab.dir / "dist").mkdir()
    (lab.dir / "dist/app.js").write_text(BUNDLE + url)
    (lab.dir / "dist/app map.json").write_text(MAP)
    return lab.start(node, "dist/app.js")


@pytest.mark.parametrize("version, url", [
    ("node18", "app%20map.json"), ("node26", "app%20map.json"),
    ("node22", INLINE),
], ids=["file-18", "file-26", "inline"])
def test_a_source_map_is_applied(lab, version, url):
    target = start_bundle(lab, conda(version) / "bin/node", url)
    assert await_frames(lab, target.pid, "v8::internal::Builtin_AtomicsWait")[:2] == [
        ("nap", str(lab.dir / "src/b.ts"), 41), ("(anonymous)", str(lab.dir / "src/a.ts"), 8)]


def test_the_source_map_of_a_later_release_is_refused(lab):
    target = start_bundle(lab, need("node"), "app%20map.json")
    later = (lab.dir / "dist/app.js").stat().st_mtime + 60
    os.utime(lab.dir / "dist/app map.json", (later, later))
    assert await_frames(lab, target.pid, "nap")[0] == ("nap", str(lab.dir / "dist/app.js"), 2)
    assert "after the process started" in notices(lab)[0]


@pytest.mark.parametrize("runner", ["eval({})", "import(`data:text/javascript,${{{}}}`)"])
def test_the_text_of_a_script_is_not_stored(lab, runner):
    script = json.dumps(f'function nap(key) {{ console.log("ready"); {WAIT} }} nap("hunter2")')
    target = lab.start(need("node"), "-e", runner.format(script))
    assert await_frames(lab, target.pid, "nap")[0] == ("nap", "[eval]", 1)
    assert not any(b"hunter2" in path.read_bytes() for path in lab.dir.glob(f"{lab.db.name}*"))


def test_a_command_is_run_as_it_was_given(lab):
    script = f"console.log(process.pid, process.env.NODE_OPTIONS); (nap = () => {WAIT})()"
    pmpd = lab.watch("--", need("node"), "-e", script)
    wait_for(lambda: lab.recorded("nap"))
    pid, options = pmpd.output().split()
    assert options == "undefined" and not Path(f"/tmp/perf-{pid}.map").exists()

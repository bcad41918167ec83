"""Variables: which of a loop's change, and with --locals their values."""
import collections
import contextlib
import itertools
import json
import re
import shutil
import sqlite3

import pytest

from harness import PROGRAMS, conda, need, need_perf, program, wait_for
from harness.stuck import ask, ask_until

SECRET = "hunter2-xyzzy"
SCRIPT = PROGRAMS / "variables.py"
GONE = "<optimised out>"


def large(*values):
    return pytest.param(*values, marks=pytest.mark.large)


BUILDS = [("gcc", "-O0 -g"), ("clang", "-O2 -g"), large("gcc", "-O2 -g"), large("clang", "-O0 -g"),
          large("gcc", "-O2 -gdwarf-4 -gz"), large("gcc", "-O2 -g -flto"),
          large("gcc", "-O2 -g -gsplit-dwarf"), large("gcc", "-O2 -gdwarf-4 -gsplit-dwarf")]


@pytest.fixture(params=["system", *(large(f"python3.{minor}") for minor in
                                    ("9", "10", "12", "13", "14", "14t", "15"))])
def python(request):
    return "/usr/bin/python3" if request.param == "system" else conda(request.param) / "bin/python"


def start(lab, *argv):
    return lab.start(*argv, env={"SECRET": SECRET})


def start_asleep(lab, *argv):
    target = start(lab, *argv)
    wait_for(lambda: set(target.thread_states().values()) == {"S"})
    return target


def take_core(lab, pid):
    lab.run(need("gcore"), "-o", "core", pid)
    return lab.dir / f"core.{pid}"


def values(report, function):
    """Those of the one frame of that function, among threads and tasks."""
    found, = [frame["locals"] for each in report["threads"] + report["tasks"]
              for frame in each["stack"]
              if frame["function"].endswith(function) and frame["locals"]]
    return {each["name"]: GONE if each["optimised_out"] else each["value"] for each in found}


def gdb_values(lab, binary, core):
    """By function, and in pmp's spelling where the two differ only in that."""
    output = lab.run(need("gdb"), "-nx", "-batch", "-ex", "set print symbol off",
                     "-ex", "frame apply all -s info args", "-ex", "frame apply all -s info locals",
                     binary, core).stdout
    spellings = {"<optimized out>": GONE, "0.100000001": "0.1"}
    found = collections.defaultdict(dict)
    for function, lines in re.findall(r"^#\d+ +(?:\w+ in )?(\w+)(.*\n(?:[^#].*\n)*)", output, re.M):
        for name, value in re.findall(r"^(\w+) = (.*)$", lines, re.M):
            unpadded = re.sub(r'(\\000)+"$|", \'\\000\' <.*', '"', value)
            found[function][name] = spellings.get(value, unpadded)
    return found


@pytest.mark.parametrize("cc, flags", BUILDS)
def test_the_values_in_a_core_are_those_that_gdb_finds(lab, cc, flags):
    binary = program("variables.c", cc=cc, flags=flags)
    core = take_core(lab, start_asleep(lab, binary, "sleep").pid)
    report = lab.json("dump", core, "--locals")
    by_gdb = gdb_values(lab, binary, core)
    for function in "hold", "nap":
        ours = {name: value.split(" -> ")[0] for name, value in values(report, function).items()}
        theirs = by_gdb[function]
        theirs.pop("later", None)  # It has not been declared yet.
        for name in {"all"} & set(ours):  # pmp cuts it short.
            ours[name], theirs[name] = ours[name][:60], theirs[name][:60]
        assert ours == theirs
    assert values(report, "hold")["secret"].endswith(f'"{SECRET}"')


def test_a_sleeper_shows_its_values_and_is_not_woken(any_lab):
    target = start_asleep(any_lab, program("variables.c", flags="-O0 -g"), "sleep")
    switches = open(f"/proc/{target.pid}/schedstat").read()
    text = any_lab.pmp("dump", target.pid, "--locals").stdout
    assert re.search(r"nap +variables.c:\d+ \(inlined\)\n +seconds = 1200\n +rounds = 1201\n", text)
    assert re.search(r"origin = 0x\w+ -> {x = 3, y = 2}\n", text)
    assert "later" not in text
    assert open(f"/proc/{target.pid}/schedstat").read() == switches


def test_what_is_optimised_out_is_said_to_be_in_a_debug_file_too(lab):
    binary = shutil.copy(program("variables.c", flags="-O2 -g"), lab.dir)
    lab.run(need("objcopy"), "--only-keep-debug", "--compress-debug-sections", binary, "v.debug")
    lab.run("objcopy", "--strip-all", "--add-gnu-debuglink=v.debug", binary)
    text = lab.pmp("dump", start_asleep(lab, binary, "sleep").pid, "--locals").stdout
    assert f"unused = {GONE}\n" in text and "ratio = 1.5\n" in text and "count = 12\n" in text


def test_without_debug_information_it_says_what_is_needed(lab):
    target = start_asleep(lab, program("variables.c", flags="-O2"), "sleep")
    assert "No variables were found" in lab.pmp("dump", target.pid, "--locals").stdout


@pytest.mark.parametrize("cc", ["g++", large("clang++")])
def test_the_values_of_cxx(lab, cc):
    binary = program("variables_cxx", cc=cc, flags="-std=c++17 -O0 -g")
    found = values(lab.json("dump", start_asleep(lab, binary, "sleep").pid, "--locals"), "hold")
    text = "longer than a short string"
    del found["all"]
    assert found == {"text": f'"{text}"', "brief": '"short"', "whole": f'"{text}{text}"',
                     "view": f'"{text}"', "mode": "Write", "sizes": "{4, 5}",
                     "scanner": "{{id = 9}, position = 0}"}


@pytest.mark.large
@pytest.mark.parametrize("flags", ["-g", "-O -g"])
def test_the_values_of_rust(lab, flags):
    target = start_asleep(lab, program("variables_rust", flags=flags), "sleep")
    found = values(lab.json("dump", target.pid, "--locals"), "hold")
    assert found.items() >= {"text": '"größe"', "owned": '"größe!"', "some": "Some(2)",
                             "none": "None", "mode": "Write", "pair": "(2, 2.5)",
                             "words": '{"a", "b"}'}.items()


@pytest.mark.parametrize("mode", [large("sleep"), "park"])
def test_the_values_of_a_goroutine_on_a_thread_or_not(lab, mode):
    target = start_asleep(lab, program("variables_go"), mode)
    found = values(lab.json("dump", target.pid, "--locals"), "main.hold")
    assert found.items() >= {"text": '"größe"', "count": "2", "escaped": "42"}.items()
    # Built with Go 1.24, the slice is said to be gone.
    assert found["sizes"] == "{4, 5}" or (
        found["sizes"] == GONE and "go1.19" not in lab.run("go", "version").stdout)


def test_the_values_of_python(lab, python):
    target = start_asleep(lab, python, SCRIPT, "sleep")
    report = lab.json("dump", target.pid, "--locals")
    assert values(report, "hold") == {
        "count": "12", "secret": f'"{SECRET}"', "flag": "True", "negative": "-12",
        "large": str(2 ** 62), "huge": "<a large int>", "ratio": "1.5", "nothing": "None",
        "off": "False", "raw": r'b"a\x00b"', "text": r'"größe \"x\"\n"', "items": '[1, [2], "c"]',
        "pair": "(1, 2.0)", "table": '{"k": 1}', "group": "{5}",
        "many": "[0, 1, 2, 3, 4, 5, 6, 7, ...] (100 items)", "job": 'Job(name="ann", tries=2)',
        "RETRIES": "3"}
    assert {each["name"] for frame in report["threads"][0]["stack"] for each in frame["locals"]
            if frame["function"] == "hold" and each["argument"]} == {"count", "secret", "flag"}


def test_the_values_of_an_asyncio_task_in_a_core(lab):
    core = take_core(lab, start_asleep(lab, "/usr/bin/python3", SCRIPT, "await").pid)
    assert values(lab.json("dump", core, "--locals"), "fetch") == {"url": '"http://example/"'}


def loop_of(lab, expected, *argv):
    """The finding, once the recording has shown so much, and as of after the process has gone."""
    def variables(answer):
        return [{each["name"]: each["changes"] for each in finding["variables"]}
                for finding in answer["findings"]]

    need_perf(lab)
    target = start(lab, *argv)
    with lab.watch(target.pid):
        ask_until(lab, lambda answer: any(
            each.items() >= expected.items() for each in variables(answer)))
    target.stop()
    answer = ask(lab)
    assert variables(answer)[0].items() >= expected.items()
    return answer["findings"][0]


FORGOTTEN = {"i": True, "j": False, "limit": False}


@pytest.mark.parametrize("cc, flags", [*BUILDS[:4], large("clang", "-O2 -g -gsplit-dwarf")])
def test_a_forgotten_increment_is_named(lab, cc, flags):
    finding = loop_of(lab, FORGOTTEN, program("variables.c", cc=cc, flags=flags), "forget")
    names = [each["name"] for each in finding["variables"]]
    assert ("unused" in names) == ("-O0" in flags)  # Nothing is claimed of what is optimised out.
    assert any(re.fullmatch(r"i changes; .*j.* and limit never do", sentence)
               for sentence in finding["evidence"])


@pytest.mark.large
def test_an_inlined_loop_has_its_own_variables(lab):
    finding = loop_of(lab, FORGOTTEN, program("variables.c"), "inlined")
    assert finding["function"] == "scan"
    assert "argc" not in [each["name"] for each in finding["variables"]]


@pytest.mark.parametrize("cc, flags", [
    ("gcc", "-O0 -g"), large("gcc", "-O0"), large("gcc", "-O2 -g -flto"), large("clang", "-O2 -g")])
def test_the_globals_that_a_loop_uses_are_named(lab, cc, flags):
    expected = {"done": False, "spins": True, "rounds": True}
    finding = loop_of(lab, expected, program("variables.c", cc=cc, flags=flags), "globals")
    names = [each["name"] for each in finding["variables"]]
    assert sorted(names) == sorted(expected) or "-O2" in flags  # Its loops are harder to tell.


@pytest.mark.large
def test_a_loop_that_sleeps_and_retries_has_variables_too(lab):
    finding = loop_of(lab, {"tries": True, "failures": False, "most": False},
                      program("variables.c", flags="-O0 -g"), "retry")
    assert "tries changes; failures, path and most never do" in finding["evidence"]


@pytest.mark.large
@pytest.mark.parametrize("name, flags, expected", [
    ("variables_cxx", "-O2 -g",
     {"rounds": True, "j": False, "text": False, "this->position": False}),
    ("variables_rust", "-g", FORGOTTEN), ("variables_rust", "-O -g", FORGOTTEN),
    ("variables_go", "", FORGOTTEN)])
def test_a_forgotten_increment_is_named_in_other_languages(lab, name, flags, expected):
    loop_of(lab, expected, program(name, flags=flags), "forget")


@pytest.mark.large
def test_julia_describes_the_arguments_of_a_loop(lab):
    lab.env["JULIA_DEPOT_PATH"] = f"{lab.dir}/depot:"
    loop_of(lab, {"limit": False}, conda("julia") / "bin/julia", "-g2", PROGRAMS / "variables.jl")


def test_python_is_compared_by_value_and_not_by_identity(lab):
    finding = loop_of(lab, {"j": False, "limit": False, "seen": True, "items": False},
                      "/usr/bin/python3", SCRIPT, "forget")
    assert {"name": "middle", "changes": True} not in finding["variables"]


@pytest.mark.parametrize("mode, expected", [
    ("module", {"turns": True, "position": False, "end": False}),
    large("method", {"self.tries": True, "self.name": False})])
def test_a_python_loop_may_count_in_globals_or_attributes(lab, mode, expected):
    loop_of(lab, expected, "/usr/bin/python3", SCRIPT, mode)


def test_what_is_too_long_to_compare_is_not_said_to_stay_the_same(lab):
    finding = loop_of(lab, {"i": True, "limit": False}, "/usr/bin/python3", SCRIPT, "tail")
    assert [each["name"] for each in finding["variables"] if not each["changes"]] == ["limit"]


def test_a_few_looks_do_not_show_that_a_variable_never_changes(lab):
    def short_recording():
        attempt = next(numbers)
        db = lab.dir / f"{attempt}.db"
        rate, length = (2, "4s") if attempt else (5, "1.5s")  # The symbol worker may be slow.
        lab.pmpd("watch", target.pid, "--rate", rate, "--for", length, "--db", db)
        with contextlib.closing(sqlite3.connect(db)) as recording:
            return recording.execute("SELECT variables FROM variable_fact, counter"
                                     " WHERE name = 'ticks' AND value <= 9").fetchone()

    need_perf(lab)
    numbers = itertools.count()
    target = start(lab, program("variables.c", flags="-O0 -g"), "forget")
    listed, = wait_for(short_recording)
    assert [(name, steady) for name, _, _, steady, _ in json.loads(listed)] == [("i", False)]


def test_values_are_shown_only_when_asked_for_and_are_never_stored(lab):
    need_perf(lab)
    target = start(lab, "/usr/bin/python3", SCRIPT, "forget")
    # This is how pmp runs pmpd on a temporary database.
    with lab.watch(target.pid, "--locals") as recorder:
        ask_until(lab, lambda answer: any({"name": "secret", "changes": False} in each["variables"]
                                          for each in answer["findings"]))
        for command in ["dump"], ["stuck", "--threshold", "2s", "--state", "state"]:
            assert SECRET in lab.pmp(*command, target.pid, "--locals", status=None).stdout
            assert SECRET not in lab.pmp(*command, target.pid, "--json", status=None).stdout
        files = [path.read_bytes() for path in lab.dir.glob(f"{lab.db.name}*") if path.is_file()]
    assert SECRET in recorder.output()
    files += [lab.db.read_bytes(), (lab.dir / "state").read_bytes()]
    assert any(b"secret" in each for each in files)
    assert not any(SECRET.encode() in each for each in files)


@pytest.mark.large
def test_the_values_of_threads_that_have_exited_do_not_pile_up(lab):
    target = lab.start(program("brief", flags="-O0 -g"), "requests", 100, 150)
    with lab.watch(target.pid, "--locals", "--rate", 199) as recorder:
        wait_for(lambda: lab.sql("SELECT 1 FROM latest"))
        target.send("go")
        target.expect("done")
    assert 0 < len(set(re.findall(r'"tid":(\d+)', recorder.output()))) < 100


@pytest.mark.parametrize("arguments", [[], ["1", "--db", "x.db"], ["1", "--at", "03:00"]])
def test_no_recording_has_values(lab, arguments):
    assert "--locals" in lab.pmp("dump", "--locals", *arguments, status=2).stderr


def test_without_perf_a_loop_that_only_computes_shows_its_values(lab):
    target = start(lab, program("variables.c", flags="-O0 -g"), "forget")
    wait_for(lambda: "limit = 7\n" in lab.run(program("without_perf"), lab.pmp_path, "dump",
                                              target.pid, "--locals").stdout)


def test_stuck_shows_the_variables_of_a_deadlock_and_not_of_those_behind_it(lab):
    core = take_core(lab, start_asleep(lab, program("crossed", flags="-O0 -g")).pid)
    report = lab.json("stuck", core, "--locals", status=2)
    assert len(report["findings"]) == 3 and len(report["threads"]) == 2
    assert values(report, "debit") == values(report, "credit") == {"unused": "0x0"}

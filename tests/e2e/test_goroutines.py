"""Goroutines, and through them all that is common to tasks."""
import re
import signal
from collections import Counter

import pytest

from harness import PROGRAMS, conda, functions, need, program, wait_for
from harness.seeds import lie_about
from harness.stuck import ask_until, assert_stays_silent, describe

pytestmark = pytest.mark.large
SOURCE = PROGRAMS / "goroutines.go"


def start(lab, *args, release=None):
    compiler = release and str(conda(release) / "bin/go")
    return lab.start(program("goroutines", cc=compiler, flags="-ldflags=-s -tags=netgo"), *args)


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"// {mark}"))


def lines_of(stack):
    """Go leaves its runtime and its wrappers out of a dump, but not the same ones in each release."""
    return tuple((file, line) for function, file, line in stack
                 if not re.match(r"runtime\.|.*\.(gowrap\d+|func\d+·dwrap.*)$", function)
                 and "/src/runtime/" not in file)


def ours(answer):
    found: Counter = Counter()
    for task in answer["tasks"]:
        stack = [(frame["function"], frame["file"], frame["line"]) for frame in task["stack"]]
        created = [(frame["file"], frame["line"]) for frame in task["created_by"] or []][:1]
        # Before 1.21, the wrapper of a go statement is named as any closure is.
        lines = tuple(line for line in lines_of(stack) if [line] != created)
        found[lines, tuple(created)] += task["count"]
    return found


def theirs(text):
    found: Counter = Counter()
    for paragraph in re.findall(r"^goroutine \d+ \[(?!running).*?\n\n", text, re.M | re.S):
        stack = [(function, file, int(line)) for function, file, line
                 in re.findall(r"^(.*?)(?:\([^()]*\))?\n\t(\S+):(\d+)", paragraph, re.M)]
        created = [stack.pop()[1:]]
        found[tuple(line for line in lines_of(stack) if [line] != created), tuple(created)] += 1
    return found


def count_in(answer, function):
    return sum(task["count"] for task in answer["tasks"] if function in functions(task["stack"]))


@pytest.mark.parametrize("release", ["go1.18", None, "go1.22", "go1.26"])
def test_stacks_equal_those_of_a_goroutine_dump(lab, release):
    target = start(lab, "hung", release=release)
    seen = {}

    def agree():
        dumps = target.output().count("\nend\n")
        target.signal(signal.SIGUSR1)
        wait_for(lambda: target.output().count("\nend\n") > dumps)
        seen["theirs"] = theirs(target.output().split("\nend\n")[-2] + "\n\n")
        seen["ours"] = ours(lab.json("dump", target.pid))
        main = [key for key in seen["ours"] if not key[1]]  # It is the one that prints.
        return len(main) == 1 and seen["ours"] - Counter(main) == seen["theirs"]
    try:
        wait_for(agree)
    except AssertionError:
        assert seen["ours"] == seen["theirs"]
    assert sum(seen["theirs"].values()) > 60


def test_a_dump_groups_them_and_says_where_they_were_created(lab):
    target = start(lab, "hung")
    heading = rf"7 goroutines, sync.\(\*Mutex\).Lock in main.lock goroutines.go:{line_of('lock')}\n"
    text = wait_for(lambda: re.search(heading + ".*\n.*", lab.pmp("dump", target.pid).stdout))[0]
    assert f"created by main.start goroutines.go:{line_of('start')}" in text


@pytest.mark.parametrize("release", [None, "go1.26"])
def test_waits_for_locks_replies_and_results_are_blocked(lab, release):
    target = start(lab, "hung", release=release)
    wanted = {("blocked", line_of(mark), count) for mark, count in dict(
        lock=7, readLock=3, send=1, ask=1, fetch=1, join=1).items()}
    with lab.watch(target.pid):
        answer = ask_until(lab, lambda answer: len(answer["findings"]) >= len(wanted))
    assert {(finding["verdict"], finding["line"], finding["task"]["count"])
            for finding in answer["findings"]} == wanted, describe(answer)
    assert {finding["tid"] for finding in answer["findings"]} == {None}
    assert "has had no reply from 127.0.0.1:" in describe(answer)


def test_idle_ones_are_no_finding_and_show_only_in_wall_time(lab):
    target = start(lab, "idle")
    with lab.watch(target.pid):
        assert_stays_silent(lab)

    def top(*args):
        return lab.pmp("top", "--once", "--db", lab.db, "--json", *args).stdout
    assert "main.receive" in top("--mode", "wall", "--by", "stack")
    assert "main.receive" in lab.pmp("flame", "--db", lab.db, "--mode", "wall", "-o", "-").stdout
    assert "main.receive" not in top("--by", "stack") + top("--mode", "wall")
    assert lab.sql("SELECT count(*) FROM pmp_samples WHERE tid IS NULL") == [(0,)]
    assert {tid for tid, in lab.sql("SELECT tid FROM pmp_threads")} == set(target.thread_states())


def test_passing_through_a_lock_again_and_again_is_not_being_blocked(lab):
    target = start(lab, "contended")
    with lab.watch(target.pid):
        assert_stays_silent(lab)
        assert count_in(lab.json("dump", "--db", lab.db), "sync.(*Mutex).Lock") > 25


def test_a_growing_pile_is_one_finding_with_its_size_and_rate(lab):
    with lab.watch(start(lab, "pile").pid):
        [finding] = ask_until(lab, lambda answer: answer["findings"])["findings"]
    assert (finding["verdict"], finding["line"]) == ("blocked", line_of("choose"))
    assert finding["task"]["count"] > 10
    assert 0 < finding["task"]["growth_per_minute"] < 6000


def test_one_that_spins_is_found_though_it_moves_between_threads(lab):
    with lab.watch(start(lab, "spin").pid):
        [finding] = ask_until(lab, lambda answer: answer["findings"])["findings"]
    assert finding["verdict"] in ("spinning", "long-call")
    assert "main.spin" in functions(finding["stack"])


def test_a_hundred_thousand_are_all_counted(lab):
    target = start(lab, "many", 100000)
    assert count_in(lab.json("dump", target.pid), "main.receive") == 100000


def test_a_core_file_lists_them(lab):
    target = start(lab, "idle")
    wait_for(lambda: count_in(lab.json("dump", target.pid), "main.descend"))
    lab.run(need("gcore"), "-o", lab.dir / "core", target.pid)
    assert count_in(lab.json("dump", lab.dir / f"core.{target.pid}"), "main.receive") == 40


def test_memory_that_lies_does_no_harm(lab):
    lie_about(lab, start(lab, "idle").pid)

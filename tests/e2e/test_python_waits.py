"""asyncio's tasks, and the holders of Python's locks."""
import json
import signal
from collections import Counter

import pytest

from harness import PROGRAMS, conda, skip, wait_for
from harness.runtimes import marked
from harness.seeds import lie_about
from harness.stuck import ask_until, assert_stays_silent, describe, watch_for

SCRIPT = PROGRAMS / "python_waits.py"
SYSTEM = "/usr/bin/python3"
VERSIONS = ["3.9", "3.10", "3.12", "3.13", "3.14", "3.15", "3.13t", "3.14t"]


def large(*values):
    return pytest.param(*values, marks=pytest.mark.large)


def start(lab, scenario, version=None, variant=""):
    for module in {"uvloop": ["uvloop"]}.get(variant, []) + ["aiohttp"] * (scenario == "web"):
        if lab.run(SYSTEM, "-c", f"import {module}", status=None).returncode:
            skip(f"python3-{module} is not installed")
    python = conda(f"python{version}") / "bin/python" if version else SYSTEM
    return lab.start(python, SCRIPT, scenario, variant)


def verdicts(answer):
    return Counter((finding["verdict"], finding["line"]) for finding in answer["findings"])


def await_verdicts(lab, **wanted):
    """Each keyword is the mark of a line, with its verdicts."""
    expected = Counter((verdict, marked(SCRIPT, mark))
                       for mark in wanted for verdict in wanted[mark])
    return ask_until(lab, lambda answer: verdicts(answer) == expected)


@pytest.mark.parametrize("version, variant", [
    (None, ""), (None, "pure"), large(None, "uvloop"), *(large(one, "") for one in VERSIONS),
    large("3.14t", "pure")])
def test_tasks_have_the_chains_of_all_tasks(lab, version, variant):
    target = start(lab, "hung", version, variant)
    target.signal(signal.SIGUSR1)
    wait_for(lambda: target.output().endswith("]\n"))
    ours = [[[frame["function"], frame["file"], frame["line"]] for frame in task["stack"]
             if frame["file"]]  # The coroutines of uvloop itself have no frames.
            for task in lab.json("dump", target.pid)["tasks"] for _ in range(task["count"])]
    theirs = [[frame for frame in chain if not frame[1].endswith(".pyx")]
              for chain in json.loads(target.output().splitlines()[-1])]
    assert sorted(ours) == sorted(theirs)


@pytest.mark.parametrize("version, variant", [
    (None, ""), large(None, "uvloop"), large("3.15", "pure")])
def test_hung_tasks_are_named_at_their_line(lab, version, variant):
    with lab.watch(start(lab, "hung", version, variant).pid):
        answer = await_verdicts(lab, take_both=["deadlock"] * 2, join=["deadlock"] * 2,
                                call=["blocked"], ask=["blocked"], upload=["blocked"])
    assert {"forward", "backward"} < {finding["task"]["name"] for finding in answer["findings"]}


@pytest.mark.parametrize("version", [None, large("3.14")])
def test_tasks_that_wait_for_work_or_keep_getting_on_are_no_finding(lab, version):
    with lab.watch(start(lab, "busy", version).pid):
        assert_stays_silent(lab)
    assert sum(task["count"] for task in lab.json("dump", "--db", lab.db)["tasks"]) > 900


@pytest.mark.large
def test_of_a_loaded_aiohttp_server_only_the_unanswered_request_is_a_finding(lab):
    with lab.watch(start(lab, "web").pid):
        await_verdicts(lab, fetch=["blocked"])
        answer = watch_for(lab, 2)
    assert verdicts(answer) == {("blocked", marked(SCRIPT, "fetch")): 1}, describe(answer)


@pytest.mark.parametrize("version", [None, *map(large, ["3.9", "3.14t"])])
def test_crossed_locks_and_joins_are_deadlocks_and_no_holder_is_guessed(lab, version):
    with lab.watch(start(lab, "locks", version).pid):
        answer = await_verdicts(lab, cross=["deadlock"] * 2, cross_by_hand=["deadlock"] * 2,
                                keep=["deadlock"], want=["deadlock", "blocked", "blocked"])
    names = {finding["tid"]: finding["name"] for finding in answer["findings"]}
    for finding in answer["findings"]:
        evidence, holder = str(finding["evidence"]), finding["waits_for_tid"]
        if finding["verdict"] == "blocked":
            assert "threading.Lock" in evidence and "held by" not in evidence
        elif finding["function"] == "cross":
            assert f'held by thread {holder} "{names[holder]}"' in evidence


def test_the_thread_that_keeps_the_gil_is_named(lab):
    target = start(lab, "gil")
    with lab.watch(target.pid):
        ask_until(lab, lambda answer: f"the GIL, held by thread {target.pid}" in describe(answer))


@pytest.mark.parametrize("version, scenario", [
    (None, "hung"), large("3.14t", "locks")])
def test_the_readers_survive_memory_that_lies(lab, version, scenario):
    lie_about(lab, start(lab, scenario, version).pid)

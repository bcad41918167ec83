"""Who holds the lock that a thread waits for, and cycles of such waits."""
import json
import shutil

import pytest

from harness import program, wait_for
from harness.stuck import ask, ask_until, describe
from harness.waits import evidence, host_id, isolated, number, only, start


def blocked_with_holder(lab, target, *options):
    with lab.watch(target.pid, *options):
        return only(ask_until(lab, lambda a: a["findings"], "--threshold", "1s"), "blocked")


def holder_of(lab, target, tid=None):
    """The finding of a thread, stuck or not yet, once it says what it waits for."""
    def told(answer):
        return [found for found in answer["findings"]
                if found["tid"] == (tid or target.pid) and "waits for " in evidence(found)
                and "waits for work" not in evidence(found)]
    with lab.watch(target.pid):
        return told(ask_until(lab, told, "--all"))[0]


@pytest.mark.parametrize("kind", [
    "normal", "recursive", "errorcheck", "adaptive", "robust", "inherit", "shared", "timed",
    "robust,inherit", "robust,timed", "stdio", "rwlock", "rwlock,reader"])
def test_a_lock_of_every_kind_names_its_owner(lab, kind):
    target = start(lab, "held", kind)
    found = holder_of(lab, target)
    assert (found["waits_for_pid"], found["waits_for_tid"]) == (target.pid, number(target, "owner"))


def test_the_name_of_a_lock_outlives_its_binary(any_lab):
    lab = any_lab
    binary = shutil.copy(program("waits"), lab.dir / "bank")
    target = lab.start(binary, "held")
    blocked_with_holder(lab, target)
    target.kill()
    binary.unlink()
    found = only(ask(lab, "--threshold", "1s"), "blocked")
    assert f"mutex ledger_lock, held by thread {number(target, 'owner')}" in evidence(found)


@pytest.mark.parametrize("kind", ["normal", "rwlock"])
def test_a_lock_is_recognised_in_a_stripped_static_binary(lab, kind):
    target = lab.start(program("waits", flags="-O2 -static -s"), "held", kind)
    assert blocked_with_holder(lab, target)["waits_for_tid"] == number(target, "owner")


def test_an_owner_that_has_exited_is_said_to_have(lab):
    target = start(lab, "held", "exits")
    assert f"thread {number(target, 'owner')}, has exited" in evidence(holder_of(lab, target))


@pytest.mark.parametrize("flags", ["-O2 -g", "-O2 -static"])
def test_a_futex_that_only_looks_like_a_mutex_gets_no_owner(lab, flags):
    target = lab.start(program("waits", flags=flags), "lookalike")
    with lab.watch(target.pid):
        answer = ask_until(lab, lambda a: a["watched_seconds"] >= 1.5, "--all")
    assert [found["waits_for_tid"] for found in answer["findings"]] == [None, None]
    assert not lab.sql("SELECT * FROM state WHERE object = 'mutex'")


def test_a_shared_mutex_names_an_owner_in_another_process(lab):
    target = start(lab, "held_by_child", "shared")
    found = holder_of(lab, target)
    assert found["waits_for_pid"] == found["waits_for_tid"] == number(target, "owner")


@pytest.mark.parametrize("scene", ["held", "held_by_child"])
def test_an_owner_in_a_pid_namespace_is_given_by_our_id(lab, scene):
    outer = lab.start(*isolated(lab), program("waits"), scene, "shared")
    main = host_id(outer, 1)
    with lab.watch(main):
        found = only(ask_until(lab, lambda a: a["findings"], "--threshold", "1s"), "blocked")
    assert found["waits_for_tid"] == host_id(outer, number(outer, "owner"))


def test_a_new_owner_is_noticed_though_the_waiters_sleep_on(lab):
    def owners(answer):
        return [found["waits_for_tid"] for found in answer["findings"]]
    target = start(lab, "handover")
    with lab.watch(target.pid):
        ask_until(lab, lambda a: owners(a) == [target.pid] * 3, "--threshold", "3s")
        target.send()
        successor = number(target, "next")
        ask_until(lab, lambda a: owners(a) == [successor] * 2, "--threshold", "1s")
    past = [f for f in ask(lab, "--since", "1h", "--threshold", "1s")["findings"]
            if f["tid"] == successor]
    assert [found["waits_for_tid"] for found in past] == [target.pid]


@pytest.mark.parametrize("kind", ["flock", "posix", "ofd"])
def test_a_file_lock_names_its_holder_and_its_path(any_lab, kind):
    target = start(any_lab, "file_held", kind)
    found = holder_of(any_lab, target)
    assert found["waits_for_pid"] == number(target, "owner")
    assert found["evidence"][1].endswith(f"/first.lock, held by waits {number(target, 'owner')}")


def test_an_inherited_flock_is_held_by_the_shell_and_not_by_the_program_that_took_it(lab):
    shell = lab.start("sh", "-c", "exec 9>job.lock; flock 9; echo ready; read line")
    waiter = lab.start("flock", "job.lock", "true", ready=None)
    assert holder_of(lab, waiter)["waits_for_pid"] == shell.pid


def test_a_confirmed_cycle_is_a_deadlock_whatever_the_threshold(any_lab):
    target = start(any_lab, "ring")
    with any_lab.watch(target.pid):
        answer = ask_until(any_lab, lambda a: len(a["findings"]) == 4, "--threshold", "1h")
    cycle = [found for found in answer["findings"] if found["verdict"] == "deadlock"]
    assert {f["tid"] for f in cycle} == {f["waits_for_tid"] for f in cycle}
    assert [(f["certainty"], f["function"]) for f in cycle] == [("observed", "take")] * 3
    assert "accounts+0x8" in evidence(only(answer, "blocked"))
    assert answer["status"] == 2


def test_one_burst_from_cron_confirms_a_deadlock(lab):
    target = start(lab, "join_holding_lock")

    def burst():
        lab.db = lab.db.with_name(f"x{lab.db.name}")
        lab.pmpd("sample", target.pid, "--for", "1s", "--db", lab.db)
        return ask(lab, "--threshold", "30s")["findings"]
    assert [(f["verdict"], f["certainty"]) for f in wait_for(burst)] == [
        ("deadlock", "observed")] * 2


def test_a_cycle_of_timed_waits_has_to_last_for_the_threshold(lab):
    target = start(lab, "ring", "timed")
    with lab.watch(target.pid):
        ask_until(lab, lambda a: [f["verdict"] for f in a["findings"]].count("deadlock") == 3)
    answer = ask(lab, "--threshold", "1h")
    assert not answer["findings"], describe(answer)


def test_a_thread_on_a_cycle_is_in_deadlock_when_asked_about_alone(lab):
    target = start(lab, "join_holding_lock")
    with lab.watch(target.pid):
        answer = ask_until(lab, lambda a: a["findings"], "--tid", target.pid, "--threshold", "1h")
    assert only(answer, "deadlock")["tid"] == target.pid
    assert len(answer["findings"]) == 1


def test_without_set_up_a_deadlock_is_reported_before_the_threshold(lab):
    target = start(lab, "ring")
    result = lab.pmp("stuck", target.pid, "--threshold", "1h", "--json", status=2)
    assert json.loads(result.stdout)["findings"][0]["verdict"] == "deadlock"

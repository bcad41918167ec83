"""What pmp learns of how long calls and waits take, and what `pmp stuck` makes of it."""
import json
import re
import shutil
import sys

import pytest

from harness import PROGRAMS, need_perf, program, wait_for
from harness.stuck import ask, ask_until

POLL_MS = 1500
FOREVER_MS = 10**8
QUICKLY = "--threshold", 1

each_language = pytest.mark.parametrize(
    "language", ["c", pytest.param("python", marks=pytest.mark.large)])


def start_orders(lab, language, delay_ms, release=1):
    """Each release is in a folder of its own, and has other addresses or lines."""
    folder = lab.dir / f"release{release}"
    folder.mkdir()
    if language == "c":
        built = program("orders", flags=f"-g -O{release}")
        return lab.start(shutil.copy(built, folder / "orders"), delay_ms)
    (folder / "orders.py").write_text("\n" * release + (PROGRAMS / "orders.py").read_text())
    return lab.start(sys.executable, folder / "orders.py", delay_ms)


def finished(lab, kind, least_seconds=0):
    """How many calls of handle_order, or waits in it, have been counted."""
    return sum(count for count, in lab.sql(
        "SELECT count FROM pmp_durations WHERE kind = ? AND under_seconds > ? AND"
        " (function = 'handle_order' OR"
        "  stack IN (SELECT stack FROM pmp_frames WHERE function = 'handle_order'))",
        kind, least_seconds))


def client(answer, target):
    return next((finding for finding in answer["findings"] if finding["tid"] == target.pid), {})


@each_language
def test_a_long_poll_is_a_finding_only_well_past_its_usual_length(lab, language):
    need_perf(lab)
    target = start_orders(lab, language, POLL_MS)

    def is_excused(answer):
        """Only a wait that has passed the threshold is looked up."""
        return answer["status"] == 0 and client(answer, target).get("usual")

    with lab.watch(target.pid, "--rate", 19):
        ask_until(lab, is_excused, *QUICKLY, "--all")
        target.send(str(FOREVER_MS))
        finding = client(ask_until(lab, lambda answer: answer["findings"], *QUICKLY), target)
    assert (finding["verdict"], finding["usual"]["kind"]) == ("blocked", "wait")
    assert finding["seconds"] > 1.2 * POLL_MS / 1000
    assert finding["usual"]["under_seconds"] > POLL_MS / 1000


@each_language
def test_what_is_usual_outlasts_a_release_and_past_hangs_do_not_change_it(lab, language):
    need_perf(lab)
    del lab.env["PMP_DB"]
    lab.db = lab.dir / "state/pmp/pmp.db"
    lab.db.parent.mkdir(parents=True)
    old = start_orders(lab, language, 20)
    with lab.watch(old.pid, "--rate", 99, "--db", lab.db):
        wait_for(lambda: finished(lab, "call") >= 30)
        old.send(str(POLL_MS))
        wait_for(lambda: finished(lab, "wait", POLL_MS / 1000) >= 3)
        ask_until(lab, lambda answer: client(answer, old).get("verdict") == "blocked", *QUICKLY)
    # No bound is below the truth.
    assert lab.sql("SELECT min(under_seconds) > 0.02 FROM pmp_durations"
                   " WHERE function = 'handle_order'") == [(1,)]

    # Nothing records this one, so pmp does, and takes the history from the usual database.
    new = start_orders(lab, language, FOREVER_MS, release=2)
    answer = json.loads(lab.pmp("stuck", new.pid, *QUICKLY, "--json", status=1).stdout)
    finding = client(answer, new)
    usual = finding["usual"]
    assert (usual["function"], usual["kind"]) == ("handle_order", "call")
    assert usual["count"] == finished(lab, "call")
    assert any(re.fullmatch(r"handle_order\(\) usually takes under \S+ \(\d+ calls seen\); "
                            r"this one has run \S+", sentence) for sentence in finding["evidence"])


@pytest.mark.large
def test_a_goroutines_long_poll_is_learned_too(lab):
    target = lab.start(program("long_poll"), 3000)

    def pollers(answer):
        return [finding for finding in answer["findings"] if finding["function"] == "main.poll"]

    with lab.watch(target.pid, "--rate", 49):
        ask_until(lab, pollers, *QUICKLY)
        wait_for(lambda: lab.sql("SELECT 1 FROM pmp_durations JOIN pmp_frames f USING (stack)"
                                 " WHERE f.function = 'main.poll' GROUP BY under_seconds"
                                 " HAVING sum(count) >= 3"))
        assert not pollers(ask(lab, *QUICKLY, "--since", "1h"))
        target.send(str(FOREVER_MS))
        [finding] = pollers(ask_until(lab, pollers, *QUICKLY))
    assert finding["usual"]["kind"] == "wait" and finding["seconds"] > 3.6


def test_a_hang_that_was_killed_did_not_finish(lab):
    target = start_orders(lab, "c", 20)
    with lab.watch(target.pid):
        wait_for(lambda: finished(lab, "call"))
        target.send(str(FOREVER_MS))
        seconds = client(ask_until(lab, lambda answer: client(answer, target)), target)["seconds"]
        target.stop()
        wait_for(lambda: lab.sql("SELECT 1 FROM pmp_threads WHERE exited AND tid = ?", target.pid))
    assert finished(lab, "call", seconds) == finished(lab, "wait", seconds) == 0

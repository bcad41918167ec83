"""`pmp stuck` says OK only about what has been watched for the threshold."""
import json

import pytest

from harness.handmade import Handmade, at, micros

HOUR = 3600


class Recording(Handmade):
    def record(self, since, until, processes, kind="watch"):
        """One run. `processes` maps a pid to when it was born, which is when it is first seen."""
        self.run = self.row("run", host="host", boot_id="boot", pid=1, kind=kind, capture="auto",
                            rate_hz=20, start_us=micros(since), start_mono_us=since * 10**6,
                            alive_us=micros(until), ended=1)
        for pid, born in processes.items():
            self.process = self.row("process", boot_id="boot", pid=pid, start_ticks=born * 100,
                                    image=1, name="app")
            self.row("watch", run=self.run, process=self.process,
                     start_us=micros(max(since, born)))
            self.sleep(max(since, born), None, "libc.so.6!poll < main", thread=str(pid),
                       syscall="poll")


def cron(every, count, processes, first=10):
    return [(first + i * every, first + i * every + 1, processes, "sample") for i in range(count)]


def ask(lab, runs, *args):
    with Recording(lab.db) as db:
        for run in runs:
            db.record(*run)
    end = max(run[1] for run in runs)
    return json.loads(lab.pmp("stuck", "--db", lab.db, "--until", at(end + 1), "--json", *args,
                              status=None).stdout)


@pytest.mark.parametrize("runs, seconds", [
    pytest.param([(10, HOUR, {1: 0}), (HOUR - 2, HOUR, {2: 0})], 2, id="beside a long one"),
    pytest.param([(10, HOUR, {1: 0}), (HOUR, HOUR + 2, {1: 0, 2: HOUR})], 2, id="after a restart"),
    pytest.param([(10, HOUR, {1: 0}), (HOUR + 600, HOUR + 602, {1: 0})], 2, id="after a long gap"),
    pytest.param([(10, 20, {1: 0}), (29, 44, {1: 0})], 25, id="less a short gap"),
    pytest.param(cron(60, 5, {1: 0}) + cron(60, 1, {1: 0, 2: 0}, 310), 1, id="added to cron"),
    pytest.param(cron(60, 5, {1: 0}) + cron(60, 1, {1: 0}, 24 * HOUR), 1, id="cron resumed")])
def test_a_process_that_was_hardly_watched_is_unknown(lab, runs, seconds):
    answer = ask(lab, runs)
    assert (answer["status"], answer["watched_seconds"]) == (3, seconds)
    assert f"watched for only {seconds}s" in answer["reason"]


def test_the_process_that_is_unknown_is_named(lab):
    answer = ask(lab, [(10, HOUR, {1: 0}), (HOUR - 2, HOUR, {2: 0})])
    assert answer["reason"].startswith("app 2 was watched for only 2s of the 30s threshold")


@pytest.mark.parametrize("runs", [
    pytest.param([(10, HOUR, {1: 0, 2: HOUR - 2})], id="a new worker"),
    pytest.param([(10, HOUR, {1: 0, 2: HOUR - 2}), (HOUR + 1, HOUR + 5, {1: 0, 2: HOUR - 2})],
                 id="a new worker and a stall"),
    pytest.param([(10, HOUR, {1: 0}), (HOUR + 1, HOUR + 9, {1: 0, 2: HOUR + 7})],
                 id="a stall and a new worker"),
    pytest.param(cron(60, 2, {1: 0}), id="two bursts"),
    pytest.param(cron(HOUR, 3, {1: 0}), id="hourly bursts"),
    pytest.param(cron(60, 5, {1: 0}) + cron(60, 1, {1: 0, 2: 260}, 310), id="a worker in a burst")])
def test_a_service_that_is_well_watched_is_ok(lab, runs):
    answer = ask(lab, runs)
    assert answer["status"] == 0, answer["reason"]


def test_a_new_worker_is_unknown_by_itself(lab):
    assert ask(lab, [(10, HOUR, {1: 0, 2: HOUR - 2})], 2)["status"] == 3


def test_one_instant_without_a_cycle_is_unknown(lab):
    answer = ask(lab, [(10, 10, {1: 0}, "core")], "--all", "--threshold", "1ms")
    assert answer["status"] == 3 and "one instant" in answer["reason"]
    assert [(found["severity"], found["evidence"]) for found in answer["findings"]] == [
        ("unknown", ["was waiting in poll"])]

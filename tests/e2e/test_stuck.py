"""`pmp stuck` as a command: its report, statuses, options and formats."""
import json
import re
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from harness import Lab, need, program, wait_for
from harness.stuck import THRESHOLD, ask, ask_until, watch_for

ODD_NAME = 'a|b"c\\d\x1b'


def sleeps(lab, scenario):
    return lab.start(program("hangs/sleeps"), scenario)


def stuck(lab, *args, status, **options):
    return lab.pmp("stuck", "--threshold", THRESHOLD, *args, status=status, **options).stdout


@pytest.fixture(scope="module")
def recording():
    """One database with a process for each kind of answer. Those processes are still alive."""
    with Lab() as lab:
        odd = shutil.copy(program("hangs/sleeps"), lab.dir / ODD_NAME)
        targets = dict(
            deadlock=sleeps(lab, "cross_plain"), crowd=sleeps(lab, "crowd_behind_sleeper"),
            odd=lab.start(odd, "outlive_owner"),
            idle=lab.start(program("hangs/healthy"), "idle_pool"))
        pids = {name: target.pid for name, target in targets.items()}
        with lab.watch(*pids.values()):
            ask_until(lab, lambda answer: len(answer["findings"]) == 203
                      and answer["watched_seconds"] >= THRESHOLD)
        yield lab.db, pids


@pytest.fixture
def pids(lab, recording):
    """Gives the lab a copy of the recording."""
    with closing(sqlite3.connect(recording[0])) as source, closing(sqlite3.connect(lab.db)) as copy:
        source.backup(copy)
    return recording[1]


def about(lab, pid, *args, status):
    return stuck(lab, pid, "--db", lab.db, *args, status=status)


def test_the_first_line_is_a_plugins_with_performance_data(lab, pids):
    first = about(lab, pids["deadlock"], status=2).splitlines()[0]
    text, data = first.split(" | ")
    assert text == "CRITICAL: 2 in deadlock"
    assert "stuck=2;;;0" in data.split()
    assert all(re.fullmatch(r"\w+=\d+s?;;;0", item) for item in data.split())


def test_a_cycle_is_drawn_as_one_paragraph(lab, pids):
    paragraph = about(lab, pids["deadlock"], status=2).split("\n\n")[1]
    assert re.match(r"deadlock \S+ +2 threads", paragraph)
    assert paragraph.count("lock_both sleeps.c:") == 2
    assert "waits for the first" in paragraph
    drawing, step = paragraph.split("  next: ")
    assert "waits for the first" in drawing and f"restart process {pids['deadlock']}" in step


def test_two_hundred_threads_behind_one_lock_are_one_paragraph_under_its_holder(lab, pids):
    report = about(lab, pids["crowd"], status=1)
    assert report.startswith("WARNING: 200 blocked")
    assert len(report.splitlines()) < 20
    assert report.index("crowd_behind_sleeper") < report.index("200 threads:")


def test_json_has_a_finding_for_each_thread(lab, pids):
    answer = ask(lab, pids["deadlock"])
    first, second = answer["findings"]
    assert answer.keys() >= {"version", "window", "coverage_percent", "status", "reason"}
    assert (first["waits_for_tid"], second["waits_for_tid"]) == (second["tid"], first["tid"])
    assert (first["pid"], first["function"]) == (pids["deadlock"], "lock_both")
    assert first["until"] is None
    assert first["file"].endswith("sleeps.c") and first["seconds"] >= THRESHOLD


def test_a_finding_ends_with_its_next_step_and_a_healthy_thread_has_none(lab, pids):
    steps = {name: {finding["next_step"] for finding in ask(lab, pid, "--all")["findings"]}
             for name, pid in pids.items()}
    crowd = pids["crowd"]
    assert steps["crowd"] == {
        None, f"run `pmp dump {crowd}` to see why thread {crowd} does not let go"}
    assert steps["odd"] == {f"restart process {pids['odd']}: nobody is left to release the lock"}
    assert steps["idle"] == {None}


def test_a_named_process_that_is_well_gets_a_summary_of_its_waits(lab, pids):
    report = about(lab, pids["idle"], status=0)
    assert report.startswith("OK: ")
    assert re.search(r"no work at all for \S+, since \S+ It is waiting in take_jobs \(healthy",
                     report)
    assert re.search(r"waiting \S+ +16 threads.*\n.*futex.*\n.*take_jobs",
                     about(lab, pids["idle"], "--all", status=0))


def test_all_adds_the_healthy_threads(lab, pids):
    assert ask(lab, pids["idle"])["findings"] == []
    verdicts = [finding["verdict"] for finding in ask(lab, pids["idle"], "--all")["findings"]]
    assert verdicts == ["waiting"] * 17


def test_quiet_prints_only_trouble(lab, pids):
    assert about(lab, pids["idle"], "--quiet", status=0) == ""
    assert about(lab, pids["crowd"], "--quiet", status=1)
    assert about(lab, pids["idle"], "--quiet", "--threshold", "1h", status=3) == ""
    assert about(lab, pids["idle"], "--quiet", "--max-age", "1ms", status=3)


def test_critical_raises_a_warning_that_is_old_enough(lab, pids):
    assert about(lab, pids["crowd"], "--critical", "1h", status=1)
    assert about(lab, pids["crowd"], "--critical", THRESHOLD, status=2)


@pytest.mark.parametrize("pattern", ["^sleeps$", "^worker$", "^run_body$"])
def test_ignore_matches_the_process_the_thread_or_any_frame(lab, pids, pattern):
    report = about(lab, pids["crowd"], "--ignore", pattern, "--ignore", "other", status=0)
    assert "200 ignored" in report.splitlines()[0]


def test_a_recording_shorter_than_the_threshold_says_how_long_to_wait(lab, pids):
    answer = ask(lab, pids["idle"], "--threshold", "10m")
    assert answer["status"] == 3
    assert re.search(r"wait for 9m\d+s more", answer["reason"])


def test_stale_data_is_unknown_unless_that_time_was_asked_for(lab, pids):
    answer = ask(lab, pids["idle"], "--max-age", "1ms")
    assert answer["status"] == 3 and "--max-age" in answer["reason"]
    assert ask(lab, pids["idle"], "--max-age", "1s", "--at", answer["at"])["status"] == 0


def test_fresh_data_on_one_target_does_not_vouch_for_another(lab, pids):
    answer = ask(lab, pids["idle"], "never-recorded")
    assert answer["status"] == 3 and "never-recorded" in answer["reason"]


@pytest.mark.parametrize("args", [
    ["--treshold", "5"], ["--threshold", "soon"], ["--threshold", "0"], ["--ignore", "("],
    ["--ignore", ""], ["--db", "missing.db"], ["--db", "pmp.db", "never-recorded"], ["--tid", "1"],
    ["--since", "3d", "--until", "2d"]], ids=" ".join)
def test_what_cannot_be_answered_is_status_3_in_text_and_json(lab, pids, args):
    assert stuck(lab, *args, status=3).startswith("UNKNOWN: ")
    answer = json.loads(stuck(lab, *args, "--json", status=3))
    assert (answer["status"], answer["findings"]) == (3, []) and answer["reason"]


def test_an_answer_that_cannot_be_written_is_not_ok(lab, pids):
    with open("/dev/full", "w") as full:
        stuck(lab, pids["idle"], "--db", lab.db, status=3, stdout=full)


def test_names_cannot_forge_performance_data_or_reach_the_terminal(lab, pids):
    report = about(lab, pids["odd"], status=1)
    assert report.count("|") == 1 and "\x1b" not in report


def test_metrics_replace_the_file_and_count_the_threads(lab, pids):
    path = lab.dir / "metrics" / "pmp.prom"
    path.parent.mkdir()
    path.write_text("old")
    with open(path) as reader:
        assert stuck(lab, "--format", "prometheus", "-o", path, status=2) == ""
        assert reader.read() == "old"
    assert list(path.parent.iterdir()) == [path]
    assert {"pmp_stuck_status 2", 'pmp_stuck_threads{verdict="blocked"} 201'} <= set(
        path.read_text().splitlines())


def test_a_failure_replaces_the_metrics_too(lab):
    stuck(lab, "--format", "prometheus", "-o", "pmp.prom", status=3)
    assert "\npmp_stuck_status 3\n" in (lab.dir / "pmp.prom").read_text()


@pytest.mark.large
def test_promtool_accepts_the_metrics(lab, pids):
    metrics = stuck(lab, "--format", "prometheus", status=2)
    assert r'process="a|b\"c\\d' in metrics
    lab.run(need("promtool"), "check", "metrics", input=metrics)


def with_rule(lab, text):
    (lab.dir / "own.ini").write_text(f"[own]\n{text}\n")
    return "--rules", "own.ini"


def test_a_rule_sets_the_threshold_of_one_process(lab, pids):
    rule = with_rule(lab, "process = sleeps\nthreshold = 1h")
    findings = ask(lab, pids["crowd"], pids["odd"], *rule)["findings"]
    assert [finding["pid"] for finding in findings] == [pids["odd"]]


def test_a_rule_sets_a_severity_and_a_hint(lab, pids):
    rule = with_rule(lab, "function = look_up\nseverity = critical\nhint = gcore PID")
    answer = ask(lab, pids["odd"], *rule)
    assert answer["status"] == 2
    assert answer["findings"][0]["next_step"] == f"gcore {pids['odd']}"


@pytest.mark.parametrize("rule", ["thread = work*\nignore = yes",
                                  "function = look_up\nwait = idle"])
def test_a_rule_silences_what_was_recorded_before_it(lab, pids, rule):
    assert ask(lab, pids["crowd"], *with_rule(lab, rule))["status"] == 0


def test_state_reports_an_episode_again_only_when_it_turns_critical(lab, pids):
    once = (lab, pids["crowd"], "--quiet", "--state", "state")
    assert about(*once, status=1)
    assert about(*once, status=0) == ""
    assert about(*once, "--critical", THRESHOLD, status=2)
    assert about(*once, "--critical", THRESHOLD, status=0) == ""


def test_state_does_not_overwrite_another_file(lab, pids):
    (lab.dir / "notes").write_text("mine\n")
    assert "not a state file" in stuck(lab, "--state", "notes", status=3)
    assert (lab.dir / "notes").read_text() == "mine\n"


def test_a_finding_is_reported_even_if_the_state_cannot_be_saved(lab, pids):
    assert stuck(lab, "--state", "no/such/folder", status=2).startswith("CRITICAL")


def test_a_thread_that_recovered_is_a_past_episode_and_its_next_hang_is_news(lab):
    target = sleeps(lab, "on_and_off")
    with lab.watch(target.pid):
        first, = ask_until(lab, lambda answer: answer["findings"], "--state", "state")["findings"]
        target.send()
        ask_until(lab, lambda answer: answer["status"] == 0)
        past, = watch_for(lab, 0.5)["findings"]
        assert (past["verdict"], past["since"]) == ("blocked", first["since"])
        assert past["until"] > past["since"]
        assert re.search(r"from \S+ to \S+", stuck(lab, "--since", "1h", status=0))
        assert ask(lab, "--since", "1h", "--state", "state")["findings"] == []
        target.send()
        again, = ask_until(lab, lambda answer: answer["findings"], "--state", "state")["findings"]
        assert again["since"] > past["until"]


def test_a_recording_that_is_failing_is_unknown_with_its_cause(lab):
    cause = "another program has locked the database"
    target = lab.start(program("hangs/healthy"), "idle_pool")
    with lab.watch(target.pid):
        well = ask_until(lab, lambda answer: answer["status"] == 0)
        with closing(sqlite3.connect(lab.db, timeout=60)) as db:
            db.execute("BEGIN IMMEDIATE")
            assert cause in ask_until(lab, lambda answer: answer["status"] == 3)["reason"]
            assert stuck(lab, status=3) == f"UNKNOWN: the recording is failing: {cause}\n"
            metrics = stuck(lab, "--format", "prometheus", status=3).splitlines()
            assert "pmp_stuck_status 3" in metrics
            assert f'pmp_stuck_recording_failure{{cause="{cause}"}} 1' in metrics
            assert ask(lab, "--at", well["at"], "--threshold", "1s")["status"] == 0
        ask_until(lab, lambda answer: answer["status"] == 0)


def test_shells_that_wait_for_different_programs_are_told_apart(lab):
    shells = [lab.start("sh", "-c", f"echo ready; {job}; true")
              for job in ("sleep 1000", "tail -f /dev/null")]
    with lab.watch(*[shell.pid for shell in shells]):
        ask_until(lab, lambda answer: str(answer).count("waits for its child") == 2, "--all")
    report = stuck(lab, "--all", status=None)
    assert "its child sleep" in report and "its child tail" in report


def test_a_target_includes_its_recorded_descendants(lab):
    parent = lab.start("sh", "-c", '("$0" outlive_owner; :) & exec sleep 1000',
                       program("hangs/sleeps"))
    with lab.watch(parent.pid, "--children"):
        finding, = ask_until(lab, lambda answer: answer["findings"], parent.pid)["findings"]
    assert (finding["process"], finding["function"]) == ("sleeps", "look_up")


def test_with_no_set_up_it_records_the_target_and_its_children(lab):
    shell = lab.start("sh", "-c", '"$0" outlive_owner; exit', program("hangs/sleeps"))
    answer = json.loads(stuck(lab, shell.pid, "--json", "--state", "state", status=1))
    assert "look_up" in [finding["function"] for finding in answer["findings"]]
    assert not lab.db.exists()
    assert stuck(lab, shell.pid, "--quiet", "--state", "state", status=0) == ""


def test_with_no_set_up_a_confirmed_deadlock_does_not_wait_for_the_threshold(lab):
    target = sleeps(lab, "cross_plain")
    assert stuck(lab, target.pid, "--threshold", "1h", status=2).startswith("CRITICAL: 2 in dead")


def test_ctrl_c_shows_what_there_is_so_far(lab):
    target = lab.start(program("hangs/healthy"), "idle_pool")
    pmp = lab.start(lab.pmp_path, "stuck", target.pid, "--threshold", "1h", ready=None,
                    env={"TMPDIR": lab.dir})
    lab.db = wait_for(lambda: next(lab.dir.glob("pmp-*/pmp.db"), None))
    wait_for(lambda: lab.recorded("take_jobs"))
    assert pmp.stop(signal.SIGINT) == 3
    assert "watched for only" in pmp.output() and "take_jobs" in pmp.output()

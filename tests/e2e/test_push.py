"""pmp push loses and doubles nothing, and sets up the tables, on two real ClickHouse shards."""
import gzip
import json

import pytest

from harness import ROOT, free_port, program
from harness.fleet import (HOUR_US, assert_equal, copy_database, move_back, push, record_more,
                           relay, seconds, start_pair)
from harness.stuck import ask_until

pytestmark = pytest.mark.large


def test_pushing_again_and_while_recording_counts_nothing_twice(lab, url):
    targets = start_pair(lab)
    record_more(lab, *targets)
    push(lab, url)
    push(lab, url)
    assert_equal(lab, url)
    with lab.watch(*[target.pid for target in targets]):
        ask_until(lab, lambda answer: push(lab, url) and answer["watched_seconds"] > 16)
    push(lab, url)
    assert_equal(lab, url)


def test_a_push_that_is_killed_at_any_request_is_made_good(lab, url):
    targets = start_pair(lab)
    record_more(lab, *targets)
    push(lab, url)
    for fatal in range(1, 100):
        lab.pmpd("sample", *[target.pid for target in targets], "--for", "200ms")
        answers = []

        def count():
            answers.append(None)
            if len(answers) == fatal:
                pushing.signal(9)

        with relay(url, count) as flaky:
            pushing = lab.start(lab.pmp_path, "push", "--to", flaky, ready=None)
            if pushing.wait() == 0:
                break
    assert fatal > 5
    assert_equal(lab, url)


def test_a_roll_up_between_pushes_loses_and_doubles_nothing(lab, url):
    targets = start_pair(lab)
    record_more(lab, *targets)
    earlier = copy_database(lab, "earlier.db")
    record_more(lab, *targets)
    start = lab.sql("SELECT min(start_us) FROM run")[0][0]
    for path in earlier, lab.db:
        move_back(path, 72 * HOUR_US + start % HOUR_US - 60 * 10**6)
    push(lab, url, "--db", earlier)
    lab.pmpd("prune")
    assert lab.sql("SELECT count(*) FROM span") == [(0,)]
    assert push(lab, url).stderr == ""
    assert_equal(lab, url)
    record_more(lab, *targets)
    push(lab, url)
    assert_equal(lab, url)


def test_what_retention_removed_first_is_reported(lab, url):
    target = lab.start(program("split"))
    record_more(lab, target)
    push(lab, url)
    record_more(lab, target)
    lab.pmpd("prune", "--keep", "1ms")
    record_more(lab, target)
    assert "before it was pushed" in push(lab, url).stderr
    assert push(lab, url).stderr == ""


def test_a_shard_that_is_down_fails_the_push_and_the_next_catches_up(lab, url, shards):
    target = lab.start(program("split"))
    record_more(lab, target)
    push(lab, url)
    record_more(lab, target)
    shards[1].process.kill()
    try:
        assert "Code: " in lab.pmp("push", "--to", url, status=1).stderr
    finally:
        shards[1].start()
    lab.pmp("push", "--to", f"http://127.0.0.1:{free_port()}", "--to", url)
    assert_equal(lab, url)


def test_a_passing_failure_is_retried(lab, url):
    record_more(lab, lab.start(program("split")))
    statuses = iter([None, 503] * 50)
    push(lab, url, "--host", "first")
    with relay(url, lambda: next(statuses)) as flaky:
        lab.pmp("push", "--to", flaky, "--host", "second")
    first, second = lab.json("top", "--from", url, "--by", "host")["rows"]
    assert first["total_seconds"] == second["total_seconds"]


def test_one_server_needs_no_cluster(lab, url):
    record_more(lab, lab.start(program("split")))
    assert "pmp push" in lab.pmp("top", "--from", url, status=1).stderr
    lab.pmp("push", "--to", url)
    assert_equal(lab, url)


def test_the_manual_s_way_to_expire_data_works(lab, url, shards):
    record_more(lab, lab.start(program("split")))
    lab.pmp("push", "--to", url)
    months = "SELECT DISTINCT toYYYYMM(toDateTime(intDiv(hour_us, 1000000))) FROM pmp_sample"
    month = shards[0].sql(months).split()[0]
    recipe = (ROOT / "docs/fleet.md").read_text().split("```sql\n")[1].split("```")[0]
    for statement in recipe.replace("202601", month).splitlines():
        shards[0].sql(statement)
    assert month not in shards[0].sql(months)


def test_a_cluster_with_replicas_is_refused_and_the_manual_mends_it(made, url, shards):
    assert "replicas" in made.pmp("push", "--to", url, "--cluster", "twins", status=1).stderr
    assert not shards[0].sql("SHOW TABLES")
    push(made, url)
    manual = (ROOT / "docs/fleet.md").read_text()
    drop, create, _ = manual[manual.index("DROP TABLE"):].split(";", 2)

    def point_at(cluster):
        shards[0].sql(drop)
        shards[0].sql(create.replace("NEW", cluster))
    point_at("twins")
    for command in ["push", "--to"], ["top", "--from"], ["stuck", "--from"]:
        result = made.pmp(*command, url, status=None)
        assert result.returncode and "replicas" in result.stderr + result.stdout
    point_at("two")
    assert seconds(made, url) == {"work": 10}


def test_the_tables_of_the_first_release_are_read_and_pushed_to(lab, url, shards):
    """1.clickhouse.sql.gz is what that release pushed from 1.db.gz. It is never regenerated."""
    formats = ROOT / "tests/formats"
    expected = json.loads((formats / "1.json").read_text())
    for statement in gzip.decompress((formats / "1.clickhouse.sql.gz").read_bytes()).splitlines():
        shards[0].sql(statement.decode())

    def assert_answers(host):
        rows = lab.json("top", "indexd", "--from", url, "--host", host, "--mode", "wall")["rows"]
        assert {row["function"]: row["total_seconds"] for row in rows} == pytest.approx(
            expected["seconds"], abs=2e-3)
        stuck = lab.json("stuck", "indexd", "--from", url, "--host", host, "--threshold", "3s",
                         "--max-age", "36500d", status=2)
        keys = "tid", "verdict", "function", "line", "waits_for_tid"
        findings = [[row[key] for key in keys] for row in stuck["findings"]]
        assert sorted(findings) == expected["findings"]
    assert_answers("old")
    lab.db.write_bytes(gzip.decompress((formats / "1.db.gz").read_bytes()))
    for host in "old", "new":
        lab.pmp("push", "--to", url, "--host", host)
        assert_answers(host)

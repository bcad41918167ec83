"""Reports with --from answer as local ones do, from two real ClickHouse shards."""
import contextlib
import gzip
import json
import sqlite3

import pytest

from harness import ROOT, program
from harness.fleet import (HOUR_US, copy_database, move_back, push, record_more, relay, seconds,
                           start_pair)
from harness.handmade import Handmade
from harness.stuck import THRESHOLD, ask, ask_until
from test_report import sections

pytestmark = pytest.mark.large


def unordered(document):
    """Rows of equal weight may come in any order."""
    return {**document, "rows": sorted(map(json.dumps, document.get("rows", [])))}


def test_one_host_answers_as_it_does_locally(lab, url):
    busy, idle = start_pair(lab)
    record_more(lab, busy, idle)
    done = push(lab, url)
    assert (done.stdout, done.stderr) == ("", "")
    start, end = lab.sql("SELECT start_us, alive_us FROM run")[0]
    part = ["--since", f"@{(2 * start + end) / 3e6}", "--until", f"@{(start + 2 * end) / 3e6}"]
    for question in (
        ["top"],
        ["top", "--by", "line", "--mode", "cpu"],
        ["top", "--by", "thread", "--mode", "wall"],
        ["top", busy.pid, *part],
        ["top", "--focus", "thirty"],
        ["top", "--tid", idle.pid, "--mode", "wall"],
        ["calls"],
    ):
        local, fleet = lab.json(*question), lab.json(*question, "--from", url)
        assert local["samples"] and unordered(fleet) == unordered(local), question
    local, fleet = (lab.json("timeline", *part, *source) for source in ([], ["--from", url]))
    assert fleet == local
    local, fleet = (
        lab.pmp("export", "--format", "folded", *source).stdout for source in ([], ["--from", url])
    )
    assert "sixty" in local and sorted(fleet.splitlines()) == sorted(local.splitlines())
    lab.pmp("flame", "--from", url, "-o", lab.dir / "fleet.svg")
    assert "sixty" in (lab.dir / "fleet.svg").read_text()
    assert (
        "sixty"
        in lab.pmp("diff", "--from", url, *part, "--baseline", f"{(end - start) // 4000}ms").stdout
    )


def test_hosts_and_labels_select_and_stay_data(lab, url, shards):
    odd = "we'b\\\t1'); DROP TABLE pmp_sample --"
    record_more(lab, lab.start(program("split")))
    hosts = [odd, *"abcdefghijklmno"]
    for host in hosts:
        push(lab, url, "--host", host, "--label", f"name={host}", "--label", "tier=web")
    assert all(int(shard.sql("SELECT count() FROM pmp_sample_shard")) for shard in shards)

    def found(*args):
        return {
            row["host"] for row in lab.json("top", "--from", url, "--by", "host", *args)["rows"]
        }

    assert found() == found("--label", "tier=web") == set(hosts)
    assert found("--host", odd, "--host", "b") == {odd, "b"}
    assert found("--label", f"name={odd}", "--label", "tier=web") == {odd}
    assert lab.json("top", "--from", url)["seconds"] == pytest.approx(
        16 * lab.json("top")["seconds"], 0.01
    )
    assert "matches" in lab.pmp("top", "--from", url, "--label", "tier=db", status=1).stderr


def test_stuck_groups_one_bug_across_hosts_and_names_the_silent(lab, url):
    target = lab.start(program("hangs/sleeps"), "cross_plain")
    with lab.watch(target.pid):
        ask_until(
            lab, lambda answer: answer["status"] == 2 and answer["watched_seconds"] > THRESHOLD + 1
        )
    local = ask(lab)  # Ages went on growing until pmpd stopped.
    old = copy_database(lab, "old.db")
    move_back(old, HOUR_US)
    push(lab, url, "--host", "gone", "--db", old)
    for host in "web1", "web2":
        push(lab, url, "--host", host)
    question = ["stuck", "--from", url, "--threshold", THRESHOLD]
    fleet = lab.json(*question, status=2)
    assert sorted(finding["host"] for finding in fleet["findings"]) == [
        "web1",
        "web1",
        "web2",
        "web2",
    ]
    assert {finding["group"] for finding in fleet["findings"]} == {
        finding["group"] for finding in local["findings"]
    }
    assert fleet["findings"][0]["evidence"] == local["findings"][0]["evidence"]
    assert [host["host"] for host in fleet["silent_hosts"]] == ["gone"]
    text = lab.pmp(*question, status=2).stdout
    assert text.count("waits for the first") == 1 and "web1, web2" in text
    assert "stopped reporting: gone" in lab.pmp(*question, "--ignore", "lock_both", status=3).stdout


def test_a_report_has_the_hangs_and_the_profile_of_every_host(lab, url):
    hung, busy = lab.start(program("crossed")), lab.start(program("split"))
    with lab.watch(hung.pid, busy.pid):
        ask_until(lab, lambda answer: answer["status"] == 2 and lab.recorded("sixty")
                  and answer["watched_seconds"] > THRESHOLD + 1)
    for host in "web1", "web2":
        push(lab, url, "--host", host)
    found = sections(lab.pmp("report", "--from", url, "--threshold", THRESHOLD).stdout)
    assert "in deadlock" in found["findings"] and "web1, web2" in found["findings"]
    assert "sixty" in found["top"] and "LOCK" in found["timeline"] and "flame" in found
    assert "debit" in found["threads"]


def test_episodes_that_ended_are_pushed(lab, url):
    target = lab.start(program("split"))
    with lab.watch(target.pid):
        target.signal(19)
        ask_until(
            lab,
            lambda answer: any(
                f["verdict"] == "stopped" and f["seconds"] > 3 for f in answer["findings"]
            ),
        )
        target.signal(18)
        ask_until(lab, lambda answer: any(f["until"] for f in answer["findings"]), "--since", "1h")
    push(lab, url)
    push(lab, url)
    fleet = json.loads(
        lab.pmp(
            "stuck", "--from", url, "--threshold", THRESHOLD, "--since", "1h", "--json", status=None
        ).stdout
    )
    assert [f["verdict"] for f in fleet["findings"] if f["until"]] == ["stopped"]


def test_the_peers_of_waits_are_carried(lab, url):
    with Handmade(lab.db) as db:
        db.watch(0, 10)
        db.sample(0, "ask < main", syscall="poll", peer="10.0.0.7:5432", peer_name="db", asked=1)
        db.sample(0, "listen < main", thread="other", syscall="poll", peer="10.0.0.7:5432")
    push(lab, url)
    [row] = lab.json("top", "--from", url, "--by", "peer")["rows"]
    assert (row["peer"], row["peer_name"], row["self_seconds"]) == ("10.0.0.7:5432", "db", 10)


def test_a_query_that_the_new_analyzer_fails_is_repeated_without_it(made, url):
    setting = "&allow_experimental_analyzer=0"

    def like_early_24_3(path, body):
        fails = b"ARRAY JOIN" in body and setting not in path
        return path.replace(setting, ""), b"SELECT 1 AS a, 2 AS a" if fails else body
    push(made, url)
    with relay(url, rewrite=like_early_24_3) as early:
        assert seconds(made, early) == {"work": 10}


def test_a_process_has_the_title_that_it_had_then(lab, url):
    lab.db.write_bytes(gzip.decompress((ROOT / "tests/formats/1.db.gz").read_bytes()))
    with contextlib.closing(sqlite3.connect(lab.db)) as db:
        db.executescript("UPDATE process SET command = 'indexd --first'; DELETE FROM title;"
                         "INSERT INTO title(process, at_us, text)"
                         " SELECT process, min(start_us) + 1000, 'indexd: idle' FROM watch"
                         " GROUP BY process")
    push(lab, url)
    for source in [], ["--from", url], ["--from", url, "--match", "first"]:
        rows = lab.json("top", "--by", "process", "--mode", "wall", *source)["rows"]
        assert {row["command"] for row in rows} == {"indexd: idle"}

"""pmp push and --from, against two real ClickHouse shards."""
import contextlib
import gzip
import http.client
import http.server
import json
import shutil
import sqlite3
import ssl
import threading

import pytest

from harness import ROOT, Lab, free_port, need, program
from harness.clickhouse import PASSWORD, start_clickhouse
from harness.handmade import Handmade
from harness.stuck import THRESHOLD, ask, ask_until
from test_report import sections

pytestmark = pytest.mark.large
HOUR_US = 3600 * 10**6
ALL = ["--since", "30d", "--mode", "wall"]


@pytest.fixture(scope="module")
def shards():
    with Lab() as lab:
        yield start_clickhouse(lab)


@pytest.fixture
def url(lab, shards):
    """An empty fleet, with its tables on both shards."""
    for shard in shards:
        for table in shard.sql("SHOW TABLES").split():
            shard.sql(f"DROP TABLE {table}")
    lab.env["no_proxy"] = "127.0.0.1"
    lab.setup = ["--cluster", "two", "--to", shards[1].url]
    return shards[0].url


def push(lab, url, *args, **options):
    return lab.pmp("push", "--to", url, *lab.setup, *args, **options)


def record_more(lab, *targets):
    goal = lab.samples() + 100
    lab.record(
        *[target.pid for target in targets], "--rate", 99, until=lambda: lab.samples() > goal
    )


def start_pair(lab):
    return lab.start(program("split")), lab.start(program("crowd"), 3)


def totals(lab, *args):
    rows = lab.json("top", *ALL, "-n", 0, *args)["rows"]
    return {row["function"]: pytest.approx(row["total_seconds"], abs=2e-3) for row in rows}


def assert_equal(lab, url, *args):
    local = totals(lab, *args)
    assert local and {name: value.expected for name, value in local.items()} == totals(
        lab, "--from", url, *args
    )


def unordered(document):
    """Rows of equal weight may come in any order."""
    return {**document, "rows": sorted(map(json.dumps, document.get("rows", [])))}


def move_back(path, by_us):
    with contextlib.closing(sqlite3.connect(path)) as db:
        for (table,) in db.execute(
            "SELECT name FROM sqlite_schema WHERE type = 'table'"
        ).fetchall():
            for _, column, *_ in db.execute(f"PRAGMA table_info({table})").fetchall():
                if column.endswith("_us"):
                    db.execute(
                        f"UPDATE {table} SET {column} = {column} - {by_us}"
                        f" WHERE {column} > 1e15"
                    )
        db.execute("DELETE FROM setting")
        db.commit()


def copy_database(lab, name):
    with contextlib.closing(sqlite3.connect(lab.db)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return shutil.copy(lab.db, lab.dir / name)


@contextlib.contextmanager
def relay(url, on_answer=lambda: None, context=None, rewrite=lambda path, body: (path, body)):
    """Passes requests on to ClickHouse, and calls `on_answer` before it passes each answer back."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server = http.client.HTTPConnection(url.split("/")[2])
            server.request(
                "POST",
                *rewrite(self.path, self.rfile.read(int(self.headers["Content-Length"]))),
                {name: self.headers[name] for name in ["Content-Encoding"] if name in self.headers},
            )
            answer = server.getresponse()
            body, status = answer.read(), on_answer()
            with contextlib.suppress(OSError):
                self.send_response(status or answer.status)
                self.send_header("Content-Length", len(body))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *args):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http{'s' if context else ''}://127.0.0.1:{server.server_port}"
        server.shutdown()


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


def test_credentials_come_from_a_file_or_the_environment_and_are_never_shown(lab, url):
    record_more(lab, lab.start(program("split")))
    (lab.dir / "login").write_text(f"pusher:{PASSWORD}\r\n")
    push(lab, url, "--credentials", lab.dir / "login")
    lab.pmp("top", "--from", url, env={"PMP_FLEET_USER": "pusher", "PMP_FLEET_PASSWORD": PASSWORD})
    wrong = lab.pmp(
        "push",
        "--to",
        url,
        status=1,
        env={"PMP_FLEET_USER": "pusher", "PMP_FLEET_PASSWORD": "hunter2"},
    )
    in_url = lab.pmp("push", "--to", url.replace("//", "//pusher:hunter2@"), status=2)
    assert "--credentials" in wrong.stderr and "--credentials" in in_url.stderr
    assert "hunter2" not in wrong.stderr + in_url.stderr


def test_a_certificate_has_to_be_trusted(lab, url):
    record_more(lab, lab.start(program("split")))
    push(lab, url)
    pem = lab.dir / "server.pem"
    lab.run(
        need("openssl"),
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        pem,
        "-out",
        pem,
        "-subj",
        "/CN=test",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with relay(url, context=context) as secure:
        assert "certificate" in lab.pmp("top", "--from", secure, status=1).stderr
        assert "sixty" in lab.pmp("top", "--from", secure, env={"PMP_FLEET_CA": str(pem)}).stdout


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


@pytest.fixture
def made(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 10)
        db.sample(0, "work < main")
    return lab


def seconds(lab, url, *args, **options):
    rows = lab.json("top", "--from", url, *args, **options)["rows"]
    return {row["function"]: row["self_seconds"] for row in rows if row["self_seconds"]}


def test_the_peers_of_waits_are_carried(lab, url):
    with Handmade(lab.db) as db:
        db.watch(0, 10)
        db.sample(0, "ask < main", syscall="poll", peer="10.0.0.7:5432", peer_name="db", asked=1)
        db.sample(0, "listen < main", thread="other", syscall="poll", peer="10.0.0.7:5432")
    push(lab, url)
    [row] = lab.json("top", "--from", url, "--by", "peer")["rows"]
    assert (row["peer"], row["peer_name"], row["self_seconds"]) == ("10.0.0.7:5432", "db", 10)


@pytest.mark.parametrize("text, encoding", [
    ("pusher:{} \n", "utf-8"), ("\r\n pusher : {}\t\r\nmore\r\n", "utf-8-sig"),
    ("pusher:{}\u00a0", "utf-8"), ("pusher:{}\r\n", "utf-16"),
    ("# production\npusher: \"{}\"  # since May\n", "utf-8")])
def test_an_untidy_credentials_file_reads_like_a_clean_one(made, url, text, encoding):
    (made.dir / "login").write_bytes(text.format(PASSWORD).encode(encoding))
    push(made, url, "--credentials", "login")
    assert seconds(made, url, "--credentials", "login") == {"work": 10}


def test_a_read_only_user_can_ask_even_about_many_threads(lab, url):
    with Handmade(lab.db) as db:
        db.watch(0, 10)
        db.sample(0, "work < main", thread="other")
        db.sample(0, "work < main", thread="worker")
        db.db.executescript("""
            WITH RECURSIVE n(i) AS (SELECT 1000 UNION ALL SELECT i + 1 FROM n WHERE i < 15998)
            INSERT INTO thread(process, tid, start_ticks, name) SELECT 1, i, 1, 'worker' FROM n;
            INSERT INTO sample(bucket, thread, stack, state, n, wall_us, cpu_us)
            SELECT bucket, id, stack, state, n, wall_us, cpu_us FROM sample, thread
            WHERE sample.thread = 1 AND tid >= 1000""")
    push(lab, url)
    reader = {"PMP_FLEET_USER": "reader"}
    assert seconds(lab, url, "--thread", "worker", env=reader) == {"work": 150000}
    stuck = ["stuck", "--from", url, "--max-age", "36500d"]
    assert lab.pmp(*stuck, env=reader, status=None).stdout == lab.pmp(*stuck, status=None).stdout
    assert "--credentials" in push(lab, url, env=reader, status=1).stderr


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


def test_a_query_that_the_new_analyzer_fails_is_repeated_without_it(made, url):
    setting = "&allow_experimental_analyzer=0"

    def like_early_24_3(path, body):
        fails = b"ARRAY JOIN" in body and setting not in path
        return path.replace(setting, ""), b"SELECT 1 AS a, 2 AS a" if fails else body
    push(made, url)
    with relay(url, rewrite=like_early_24_3) as early:
        assert seconds(made, early) == {"work": 10}


def test_no_value_from_an_older_database_is_pushed_or_shown(lab, url, shards):
    lab.db.write_bytes(gzip.decompress((ROOT / "tests/formats/1.db.gz").read_bytes()))
    with contextlib.closing(sqlite3.connect(lab.db)) as db:
        db.executescript("UPDATE process SET command = 'indexd --token=hunter2';"
                         "UPDATE title SET text = 'indexd: worker hunter2'")

    def stored():
        return shards[0].sql("SELECT * FROM pmp_watch") + shards[0].sql("SELECT * FROM pmp_finding")
    push(lab, url, "--host", "reduced")
    assert "--token=***" in stored() and "worker ***" in stored() and "hunter2" not in stored()
    push(lab, url, "--host", "whole", "--whole-commands")
    stuck = ["stuck", "--json", "--threshold", "3s", "--max-age", "36500d"]
    for report in stuck, ["top", "--by", "process", "--mode", "wall"]:
        args = [*report, "--from", url, "--host", "whole"]
        shown, whole = (lab.pmp(*args, *more, status=None).stdout
                        for more in ([], ["--whole-commands"]))
        assert "hunter2" in whole and "hunter2" not in shown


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

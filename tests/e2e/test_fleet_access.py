"""Credentials, certificates and secrets between pmp and ClickHouse."""
import contextlib
import gzip
import sqlite3
import ssl

import pytest

from harness import ROOT, need, program
from harness.clickhouse import PASSWORD
from harness.fleet import push, record_more, relay, seconds
from harness.handmade import Handmade

pytestmark = pytest.mark.large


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

"""Hangs of real servers, as their distribution packages them. Each server is first shown to be
silent while it is healthy, and each hang is found both by a recording that was under way and by
`pmp stuck` arriving afterwards."""
import contextlib
import json

import pytest

from harness import PROGRAMS, functions, need, wait_for
from harness.servers import (mariadb_client, postgres_tool, start_mariadb, start_postgres,
                             start_redis)
from harness.stuck import THRESHOLD, arrive_until, ask_until, assert_stays_silent, describe

pytestmark = pytest.mark.large


class Incident:
    """Checks a server before and after a hang. With `recorded`, pmpd is there all along."""

    def __init__(self, recorded, stack):
        self.recorded, self._stack = recorded, stack

    def assert_healthy(self, lab, pid):
        self.lab, self.pid = lab, pid
        if self.recorded:
            self._stack.enter_context(lab.watch(pid, "--children"))
            assert_stays_silent(lab)
        else:
            answer = self._arrive()
            assert (answer["status"], answer["findings"]) == (0, []), describe(answer)

    def findings(self, count, each=bool):
        def holds(answer):
            return len(answer["findings"]) == count and all(map(each, answer["findings"]))
        if self.recorded:
            return ask_until(self.lab, holds)["findings"]
        return arrive_until(self.lab, self.pid, holds, THRESHOLD + 1)["findings"]

    def _arrive(self):
        return json.loads(self.lab.pmp("stuck", self.pid, "--threshold", THRESHOLD + 1, "--json",
                                       status=None).stdout)


@pytest.fixture(params=[True, False], ids=["recorded", "arriving-late"])
def incident(request, lab, user_lab):
    """It asks for the labs so that pmpd is stopped before they close."""
    with contextlib.ExitStack() as stack:
        yield Incident(request.param, stack)


def evidence(finding):
    return "\n".join(finding["evidence"])


def session(lab, client, statements):
    """A client that has run `statements`, and stays connected."""
    process = lab.start(*client, ready=None)
    process.send(f"{statements} SELECT 'done';")
    process.expect("done")
    return process


def psql():
    return [postgres_tool("psql"), "-XAtq"]


def await_backends(lab, condition, count):
    query = f"SELECT count(*) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND {condition}"
    wait_for(lambda: int(lab.run(*psql(), "-c", query).stdout) == count)


def test_postgresql_row_lock_held_by_an_idle_transaction(user_lab, incident):
    lab, server = user_lab, start_postgres(user_lab)
    session(lab, psql(), "CREATE TABLE stock AS SELECT 1 AS n; BEGIN; UPDATE stock SET n = 2;")
    waiter = session(lab, psql(), "")
    session(lab, psql(), "").send("SELECT pg_sleep(1000);")
    incident.assert_healthy(lab, server.process.pid)
    waiter.send("UPDATE stock SET n = 3;")
    await_backends(lab, "wait_event_type = 'Lock'", 1)
    finding, = incident.findings(1, lambda finding: finding["waits_for_pid"])
    assert (finding["verdict"], finding["wait"]) == ("blocked", "database lock")
    holder = lab.run(*psql(), "-c", f"SELECT unnest(pg_blocking_pids({finding['pid']}))").stdout
    assert (finding["function"], finding["waits_for_pid"]) == ("ProcSleep", int(holder))
    assert "UPDATE waiting" in finding["title"] and finding["title"] in evidence(finding)
    assert f"pg_blocking_pids({finding['pid']})" in evidence(finding)
    if incident.recorded:
        assert "ProcSleep" in [row["function"] for row in lab.json("top")["rows"]]
        assert "lock" in lab.pmp("timeline", finding["pid"]).stdout


def test_postgresql_endless_loop_and_runaway_query(user_lab, incident):
    lab, server = user_lab, start_postgres(user_lab)
    looper, spiller = session(lab, psql(), ""), session(lab, psql(), "SET work_mem = '64kB';")
    incident.assert_healthy(lab, server.process.pid)
    looper.send("DO $$ BEGIN LOOP END LOOP; END $$;")
    spiller.send("SELECT md5(repeat((a * b)::text, 500)) FROM generate_series(1, 99999) a,"
                 " generate_series(1, 9999) b ORDER BY 1;")
    await_backends(lab, "state = 'active'", 2)
    findings = {finding["title"].split()[-1]: finding for finding in incident.findings(2)}
    assert findings["DO"]["verdict"] in ("spinning", "long-call")
    assert "plpgsql_exec_function" in functions(findings["DO"]["stack"])
    assert findings["SELECT"]["verdict"] == "long-call"
    assert list(lab.dir.glob("postgres/base/pgsql_tmp/*"))


def test_mariadb_row_lock_and_metadata_lock(lab, incident):
    server, client = start_mariadb(lab), mariadb_client(lab)
    session(lab, client, "CREATE DATABASE shop; USE shop; CREATE TABLE orders(n INT);"
            " CREATE TABLE stock(n INT PRIMARY KEY); INSERT INTO stock VALUES(1);"
            " BEGIN; SELECT * FROM orders; UPDATE stock SET n = 2;")
    updater, alterer = (session(lab, client, "SET innodb_lock_wait_timeout = 999;") for _ in "12")
    session(lab, client, "").send("SELECT SLEEP(1000);")
    incident.assert_healthy(lab, server.process.pid)
    updater.send("UPDATE shop.stock SET n = 3;")
    alterer.send("ALTER TABLE shop.orders ADD note TEXT;")
    wait_for(lambda: all(state in lab.run(*client, "-e", "SHOW PROCESSLIST").stdout
                         for state in ("UPDATE shop", "metadata lock")))
    assert {(finding["verdict"], finding["wait"]) for finding in incident.findings(2)} == {
        ("blocked", "row lock or latch"), ("blocked", "metadata lock")}


def test_redis_endless_script_while_clients_get_busy(lab, incident):
    server = start_redis(lab)
    client = [need("redis-cli"), "-p", server.port]
    lab.run(*client, "CONFIG", "SET", "lua-time-limit", 100)
    pinger = lab.start("sh", "-c", 'while sleep 0.1; do "$@" EVAL "return 1" 0; done', "sh",
                       *client, ready="1")
    incident.assert_healthy(lab, server.process.pid)
    lab.start(*client, "EVAL", "while true do end", 0, ready=None)
    pinger.expect("BUSY")
    finding, = incident.findings(1)
    assert finding["verdict"] in ("spinning", "long-call")
    assert "evalGenericCommand" in functions(finding["stack"])
    assert "SCRIPT KILL" in evidence(finding)


def test_java_deadlock_on_monitors(lab, incident):
    lab.run(need("javac"), "-d", lab.dir, PROGRAMS / "hangs" / "Monitors.java")
    java = lab.start(need("java"), "-cp", lab.dir, "Monitors")
    incident.assert_healthy(lab, java.pid)
    java.send()
    java.expect("hung")
    for finding in incident.findings(2):
        assert (finding["verdict"], finding["wait"]) == ("deadlock", "monitor")
        assert (finding["function"], finding["line"]) == ("Monitors.takeBoth", 13)
        assert "the monitor of a java.lang.Object, held by" in evidence(finding)

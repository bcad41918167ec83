"""A wait for a reply is time spent, also where no rule knows the program."""
import socket
from pathlib import Path

import pytest
from pytest import approx

from harness import PROGRAMS, need, wait_for
from harness.shop import line_of
from harness.stuck import ask, ask_until

SOURCE = PROGRAMS / "peers.py"


def start(lab, scenario):
    """The server, its name and address, and the client."""
    server = lab.start("/usr/bin/python3", SOURCE, "serve")
    port = server.expect(r"ready (\d+)")[1]
    name = Path(f"/proc/{server.pid}/comm").read_text().strip()
    return server, name, f"127.0.0.1:{port}", lab.start("/usr/bin/python3", SOURCE, scenario, port)


def wait_for_seconds(lab, seconds):
    wait_for(lambda: lab.sql("SELECT 1 FROM run WHERE alive_us - start_us > ?", seconds * 1e6))


def test_short_waits_for_replies_count_and_other_waits_on_sockets_do_not(any_lab):
    lab = any_lab
    server, name, address, client = start(lab, "threads")

    def with_both_askers_first():
        rows = lab.json("top", client.pid, "--by", "site")["rows"]
        return {row["site"] for row in rows[:2]} == {
            f"ask_on_one_connection peers.py:{line_of('# one connection', SOURCE)} -> {name}",
            f"ask_on_new_connections peers.py:{line_of('# new connections', SOURCE)} -> {name}"
        } and rows
    with lab.watch(client.pid, server.pid):
        wait_for_seconds(lab, 2)
        rows = wait_for(with_both_askers_first)
    assert not {"subscribe", "consume", "send_logs"} & {
        row["function"] for row in rows if row["activity"] == "reply" and row["self_seconds"] > 1}
    peer = lab.json("top", client.pid, "--by", "peer")["rows"][0]
    assert (peer["peer"], peer["peer_name"], peer["activity"]) == (address, name, "reply")
    assert lab.json("top", client.pid, "--by", "wait")["rows"][0]["activity"] == "reply"
    assert lab.json("top", server.pid)["activity_seconds"]["reply"] == 0
    assert lab.sql("SELECT DISTINCT peer FROM pmp_samples WHERE peer NOT NULL") == [(address,)]


def test_what_a_server_is_owed_counts_only_while_a_client_waits(lab):
    _, name, _, server = start(lab, "long_poll")
    with lab.watch(server.pid):
        wait_for_seconds(lab, 1)
        assert lab.json("top")["activity_seconds"]["reply"] == 0
        with socket.create_connection(("127.0.0.1", server.expect(r"ready (\d+)")[1])) as client:
            client.send(b"hello")
            [wait] = wait_for(lambda: lab.json("top")["waits"])
    assert wait["site"] == f"connections -> {name}"


def test_a_rule_can_name_the_peer(lab):
    _, name, address, client = start(lab, "event_loop")
    with lab.watch(client.pid):
        ask_until(lab, lambda answer: answer["status"] == 1)
    for peer, is_idle in (address, True), (name, True), ("*:1", False):
        (lab.dir / "mine.ini").write_text(f"[mine]\npeer = {peer}\nwait = work\n")
        top = lab.json("top", "--rules", "mine.ini")
        assert (top["activity_seconds"]["reply"] == 0) == is_idle
        assert (ask(lab, "--rules", "mine.ini")["status"] == 0) == is_idle


@pytest.mark.large
def test_of_the_sockets_of_node_only_those_that_are_owed_a_reply_count(lab):
    server = lab.start("/usr/bin/python3", SOURCE, "serve")
    port = server.expect(r"ready (\d+)")[1]
    script = f"""for (const request of ['0', 'never', '0', 'never', '0'])
        require('net').connect({port}, '127.0.0.1').resume().write(request + '\\n');
        console.log('ready')"""
    with lab.watch(lab.start(need("node"), "-e", script).pid):
        answer = ask_until(lab, lambda answer: answer["status"] == 1)
    [finding] = answer["findings"]
    assert (finding["peer"], finding["task"]["count"]) == (f"127.0.0.1:{port}", 2)
    assert lab.json("top")["waits"][0]["site"].startswith("connections -> ")


@pytest.mark.parametrize("scenario, count", [("event_loop", 3), ("tasks", 2)])
def test_an_event_loop_waits_once_for_each_reply_that_it_is_owed(lab, scenario, count):
    _, name, address, client = start(lab, scenario)
    place = "connections" if scenario == "event_loop" else (
        f"ask peers.py:{line_of('# a task', SOURCE)}")
    with lab.watch(client.pid):
        answer = ask_until(lab, lambda answer: any(f["task"] for f in answer["findings"]))
        wait_for_seconds(lab, 4)
    [finding] = [finding for finding in answer["findings"] if finding["task"]]
    assert (finding["site"], finding["peer"]) == (f"{place} -> {name}", address)
    assert finding["task"]["count"] == count
    top = lab.json("top", "--by", "site")
    assert top["rows"][0]["site"] == f"{place} -> {name}"
    [(sampled,)] = lab.sql("SELECT (alive_us - start_us) / 1e6 FROM run")
    assert top["rows"][0]["self_seconds"] / sampled == approx(count, abs=0.7)

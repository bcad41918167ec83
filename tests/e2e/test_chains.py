"""Waits on other processes: sockets, pipes, children and file locks."""
import re
import sys

import pytest

from harness import need, need_root, program, wait_for
from harness.stuck import arrive_until, ask, ask_until, assert_stays_silent, describe
from harness.waits import Island, evidence, host_id, isolated, number, only, start
from recording import await_heartbeats


@pytest.fixture
def island(lab):
    return Island(lab)


def is_stuck(answer):
    return answer["findings"]


def ask_fresh(island, target, status, threshold="1s"):
    """With nothing recording."""
    return arrive_until(island, target.inner_pid, lambda answer: answer["status"] == status,
                        threshold)


def start_shell(island, script):
    return island.start("sh", "-c", f"echo ready; {script}; echo done")


@pytest.mark.parametrize("wait", ["recv", "poll", "select", "events"])
def test_a_client_with_no_reply_is_blocked_on_its_peer(lab, island, wait):
    client = island.start(program("waits"), "request", f"mute,{wait}")
    island.watch(client.inner_pid, "--children")
    found = only(ask_until(lab, is_stuck), "blocked")
    assert (found["pid"], found["function"]) == (client.inner_pid, "await_data")
    assert found["waits_for_pid"] == number(client, "server")
    assert re.search(rf"no reply from 127.0.0.1:{number(client, 'port')}.* last sent [\d.]+s ago",
                     evidence(found))


# The client has the lower port, and the listener is gone. One side then sends and waits.
PORTS_MISLEAD = """
import socket, sys
ends = [socket.socket(), socket.socket()]
for end in ends:
    end.bind(("127.0.0.1", 0))
client, listener = sorted(ends, key=socket.socket.getsockname)
listener.listen()
client.connect(listener.getsockname())
server = listener.accept()[0]
listener.close()
sender = {"client": client, "server": server}[sys.argv[1]]
sender.send(b"hello")
print("ready", flush=True)
sender.recv(1)
"""


def test_a_client_is_told_from_a_server_whatever_their_ports(lab, island):
    client, server = (island.start(sys.executable, "-c", PORTS_MISLEAD, side).inner_pid
                      for side in ("client", "server"))
    island.watch(client, server)
    wait_for(lambda: len(lab.sql("SELECT DISTINCT thread FROM other_end WHERE name NOTNULL")) == 2)
    assert only(ask_until(lab, is_stuck), "blocked")["pid"] == client


def test_a_request_that_lies_unread_in_a_unix_socket_has_had_no_reply(lab, island):
    client = island.start(program("waits"), "request", "unix,deaf")
    found = only(ask_fresh(island, client, status=1), "blocked")
    assert found["waits_for_pid"] == number(client, "server")
    assert "no reply from server.sock" in evidence(found)


@pytest.mark.parametrize("privilege", [(), ("setpriv", "--bounding-set", "-sys_admin")],
                         ids=["entering it", "from outside"])
def test_a_peer_is_found_in_another_network_namespace(lab, privilege):
    need_root()
    raise_loopback = ("import fcntl, os, socket, struct, sys;"
                      "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1));"
                      "os.execv(sys.argv[1], sys.argv[1:])")
    outer = lab.start(*isolated(lab, "--net"), sys.executable, "-c", raise_loopback,
                      program("waits"), "request", "mute")
    with lab.start(*privilege, lab.pmpd_path, "watch", host_id(outer, 1), ready=None):
        found = only(ask_until(lab, is_stuck), "blocked")
    assert f"no reply from 127.0.0.1:{number(outer, 'port')}" in evidence(found)


def test_clients_that_get_replies_and_servers_that_await_requests_are_silent(lab, island):
    variants = ("recv", "poll", "once", "once,poll", "once,events", "unix", "unix,once")
    clients = [island.start("sh", "-c", 'mkdir $2; cd $2; exec "$0" "$@"', program("waits"),
                            "request", variant) for variant in variants]
    island.watch(*(client.inner_pid for client in clients), "--children")
    ask_until(lab, lambda answer: len(answer["findings"]) == 2 * len(variants), "--all")
    assert_stays_silent(lab)


def test_a_pipeline_that_hangs_on_a_child_is_followed_to_its_last_process(island):
    shell = start_shell(island, "sleep 1000 | cat | wc -l")
    answer = ask_fresh(island, shell, status=1)
    found = next(f for f in answer["findings"] if f["pid"] == shell.inner_pid)
    assert re.search(r"sh \d+ -> wc \d+ -> cat \d+ -> sleep \d+, which is waiting", evidence(found))


@pytest.mark.parametrize("script, chain", [
    ("(sleep 1000 &) | cat", r"sh \d+ -> cat \d+ -> sleep \d+ \(an orphan\)"),
    ("text=$(sleep 1000 &)", r"held open for writing by sleep \d+ \(an orphan\)")])
def test_an_orphan_that_holds_a_pipe_open_is_named(island, script, chain):
    shell = start_shell(island, script)
    answer = ask_fresh(island, shell, status=1)
    assert re.search(chain, describe(answer)), describe(answer)


def test_a_recorded_pipeline_is_reported_only_to_one_who_asks_about_its_shell(lab, island):
    shell = start_shell(island, "sleep 1000 | cat")
    island.watch(shell.inner_pid, "--children")
    answer = ask_until(lab, is_stuck, shell.inner_pid)
    assert [f["verdict"] for f in answer["findings"]] == ["blocked"] * 2, describe(answer)
    assert not ask(lab)["findings"]


def test_pipelines_that_move_or_wait_for_input_are_silent(lab, island):
    shells = [start_shell(island, script) for script in (
        "while sleep 0.2; do echo tick; done | cat | wc -l",
        "yes | cat | while read line; do sleep 0.05; done",
        "cat | wc -l",
        "sleep 1000")]
    pids = [shell.inner_pid for shell in shells]
    island.watch(*pids, "--children")
    assert_stays_silent(lab)
    assert not ask(lab, *pids)["findings"]


@pytest.mark.parametrize("scene", [("files_crossed", "flock"), ("files_crossed", "ofd"),
                                   ("child_output", "pipe")], ids="-".join)
def test_a_cycle_across_processes_is_a_deadlock(island, scene):
    target = island.start(program("waits"), *scene)
    one, other = ask_fresh(island, target, status=2)["findings"]
    assert one["verdict"] == other["verdict"] == "deadlock"
    assert (one["waits_for_pid"], other["waits_for_pid"]) == (other["pid"], one["pid"])


def test_a_deadlock_is_followed_into_a_process_that_is_no_relation(lab, island):
    script = 'exec 8>$0 9>$1; flock 8; echo ready; read line; flock 9; true'
    shells = [island.start("sh", "-c", script, *order) for order in ("ab", "ba")]
    for shell in shells:
        shell.send()
    answer = ask_fresh(island, shells[0], status=2, threshold="1h")
    assert {shell.inner_pid for shell in shells} <= {
        found["pid"] for found in answer["findings"] if found["verdict"] == "deadlock"}


def test_a_slow_consumer_holds_nothing_up(lab, island):
    target = island.start(program("waits"), "child_output", "slow")
    island.watch(target.inner_pid, "--children")
    assert_stays_silent(lab)
    assert any("being read, slowly" in evidence(f) for f in ask(lab, "--all")["findings"])


def test_a_consumer_that_has_stopped_reading_is_named(island):
    shell = start_shell(island, "yes | sleep 1000")
    found = next(f for f in ask_fresh(island, shell, status=1)["findings"]
                 if f["verdict"] == "blocked")
    assert re.search(r"full pipe:.* held open for reading by sleep \d+; 64", evidence(found))


def test_an_uninterruptible_wait_shows_the_kernels_stack(lab):
    need_root()
    target = start(lab, "uninterruptible")
    with lab.watch(target.pid):
        found = only(ask_until(lab, is_stuck), "blocked")
    assert re.search(r"kernel stack: .*(vfork|clone)", evidence(found))


def test_a_wait_to_open_a_fifo_shows_its_path(lab):
    lab.run(need("mkfifo"), "orders.fifo")
    target = lab.start("cat", "orders.fifo", ready=None)
    with lab.watch(target.pid):
        ask_until(lab, lambda a: any("orders.fifo" in evidence(f) for f in a["findings"]), "--all")


def test_an_orphan_that_pmpd_has_adopted_is_an_orphan_still(lab, island):
    island.watch("--timeout", "1h", "--", "sh", "-c", "out=$(setsid sleep 777 &); echo $out")
    found = only(ask_until(lab, is_stuck), "blocked")
    assert re.search(r"held open for writing by sleep \d+ \(an orphan\)", evidence(found))


def recorded_pids(lab):
    return {pid for pid, in lab.sql("SELECT pid FROM process")}


def test_waits_are_followed_only_so_deep(lab, island):
    (lab.dir / "nest").write_text(
        "if [ $1 = 0 ]; then echo ready; read x; else sh nest $(($1 - 1)); fi; true\n")
    pmpd = island.watch(island.start("sh", "nest", 20).inner_pid, "--follow-waits",
                        "--no-children")
    wait_for(lambda: "more than 16 processes deep" in pmpd.errors())
    wait_for(lambda: len(recorded_pids(lab)) == 1 + 16)


def test_waits_are_followed_into_only_so_many_processes(lab, island):
    script = "for i in $(seq 30); do sleep 1000 & done; echo ready; wait"
    shells = [island.start("bash", "-c", script).inner_pid for _ in range(3)]
    pmpd = island.watch(*shells, "--follow-waits", "--no-children")
    wait_for(lambda: "more than 64 processes" in pmpd.errors())
    wait_for(lambda: len(recorded_pids(lab)) == 3 + 64)


# PID 1, pmpd's parent and a stranger all hold the lock that the target wants.
THREE_HOLDERS = """
exec 9>lock; flock 9
sleep 1000 & echo "stranger $!"
flock lock true 9>&- & echo "target $!"
sh -c '"$0" watch --follow-waits $1 9>&-; true' "$0" $!; true
"""


def test_waits_are_not_followed_into_init_or_pmpds_ancestors(lab):
    shell = lab.start(*isolated(lab), "sh", "-c", THREE_HOLDERS, lab.pmpd_path, ready=None)
    wanted = {number(shell, "stranger"), number(shell, "target")}
    wait_for(lambda: recorded_pids(lab) >= wanted)
    await_heartbeats(lab, 1)
    assert len(lab.sql("SELECT DISTINCT holder_pid FROM other_end WHERE holder_pid")) == 3
    assert recorded_pids(lab) == wanted

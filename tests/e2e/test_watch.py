"""How pmpd starts and ends: usage, signals, COMMAND, --detach, stop and systemd."""
import contextlib
import os
import pty
import re
import resource
import signal
import socket

import pytest
from harness import functions, program, wait_for
from recording import await_heartbeats, connect, counter, is_running, watched


@pytest.mark.parametrize("words, message", [
    ("", "pmpd watch PID"),
    ("wacth 1", "Did you mean `pmpd watch`"),
    ("watch", "no target"),
    ("watch --chidlren", "Did you mean --children"),
    ("watch --rate", "needs a value"),
    ("watch --rate 0", "bad rate"),
    ("watch --rate nan", "bad rate"),
    ("watch --for soon", "soon"),
    ("watch --capture gdb", "auto, ptrace and no-stop"),
    ("watch --match (", "bad regular expression"),
    ("watch -p 0", "not a process id"),
    ("watch 99999999999", "not a process id"),
    ("watch 99999999 --timeout 1s", "--for"),
    ("watch 99999999 -- true", "not both"),
    ("prune --max-size 1", "with its unit"),
    ("prune --keep 0", "more than 0"),
    ("prune --keep 1M", "minutes or months"),
    ("prune --keep 3m", "minutes or months"),
    ("watch 99999999 --keep 30", "has no unit"),
    ("prune 3d", "unexpected argument"),
])
def test_wrong_usage_is_explained(lab, words, message):
    result = lab.pmpd(*words.split(), status=2)
    assert message in result.stderr and result.stdout == ""
    assert not lab.db.exists()


@pytest.mark.parametrize("verb", ["watch", "sample", "stop", "prune"])
def test_help_has_examples(lab, verb):
    assert verb in lab.pmpd("--help").stdout
    assert f"Examples:\n  pmpd {verb}" in lab.pmpd(verb, "--help").stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stores_and_names_everything_and_exits_0(lab, number):
    pmpd = lab.watch(lab.start(program("split")).pid, "--rate", 200)
    wait_for(lab.samples)
    assert pmpd.stop(number) == 0
    assert pmpd.errors() == ""
    assert lab.sql("SELECT min(ended) FROM run") == [(1,)]
    assert lab.sql("SELECT * FROM location WHERE id NOT IN (SELECT location FROM symbol)") == []


def test_watch_ends_when_its_last_target_does(lab):
    targets = [lab.start(program("family")) for _ in range(2)]
    pmpd = lab.watch(*(target.pid for target in targets))
    wait_for(lambda: len(watched(lab)) == 2)
    targets[0].stop()
    wait_for(lambda: watched(lab) == {targets[1].pid})
    targets[1].stop()
    assert pmpd.wait() == 0


def test_no_titles_keeps_arguments_out_of_the_database(lab):
    target = lab.start(program("family"), 0, "--password=hunter2")
    lab.pmpd("sample", target.pid, "--for", 0.1, "--no-titles")
    assert b"hunter2" not in lab.db.read_bytes() and b"--password" not in lab.db.read_bytes()
    lab.pmpd("sample", target.pid, "--for", 0.1, "--db", "other.db", "--whole-commands")
    assert b"hunter2" in (lab.dir / "other.db").read_bytes()


def test_a_terminal_gets_one_status_line(lab):
    ours, theirs = pty.openpty()
    target = lab.start(program("split"))
    lab.pmpd("watch", target.pid, "--for", 0.6, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = ""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while chunk := terminal.read(4096):
            shown += chunk.decode()
    assert re.search(r"\r[^\r]*1 process, \d+ threads?, \d+ samples", shown)
    assert shown.count("\n") == 1 and "pmp top" in shown


def test_over_its_cpu_budget_pmpd_lowers_the_rate_and_time_still_adds_up(lab):
    target = lab.start(program("split"))
    with lab.watch(target.pid, "--rate", 500, "--max-cpu", "0.05%") as pmpd:
        wait_for(lambda: "lowering the rate" in pmpd.errors())
        await_heartbeats(lab, 2)
        before = counter(lab, "ticks")
        await_heartbeats(lab, 2)
        assert counter(lab, "ticks") - before < 500
    [(watched_us,)] = lab.sql("SELECT sum(end_us - start_us) FROM watch")
    [(wall_us,)] = lab.sql("SELECT sum(wall_us) FROM sample")
    assert wall_us == pytest.approx(watched_us, rel=0.1)


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill $$", 143)])
def test_pmpd_exits_as_the_command_does(lab, route, script, status):
    busy = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"
    lab.pmpd("watch", "--capture", route, "--rate", 500, "--", "sh", "-c", f"{busy}; {script}",
             status=status)
    assert lab.samples()


def test_a_command_that_cannot_run_exits_like_a_shell(lab):
    assert "cannot run ./none" in lab.pmpd("watch", "--", "./none", status=127).stderr
    lab.pmpd("watch", "--", lab.dir, status=126)


def test_a_command_inherits_what_it_would_without_pmpd(lab):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (500, 2000))
    probes = [["sh", "-c", "cat; ulimit -n; ls /proc/self/fd"],
              ["grep", "-E", "SigBlk|SigIgn", "/proc/self/status"]]
    for probe in probes:
        plain = lab.run(*probe, input="hello\n", preexec_fn=limit)
        recorded = lab.pmpd("watch", "--", *probe, input="hello\n", preexec_fn=limit)
        assert (recorded.stdout, recorded.stderr) == (plain.stdout, "")


def test_a_signal_to_pmpd_reaches_the_command(lab):
    pmpd = lab.watch("--", "sh", "-c", "trap 'exit 9' TERM; echo ready; read line")
    pmpd.expect("ready")
    assert pmpd.stop() == 9


def test_timeout_records_the_whole_tree_and_then_ends_it(any_lab):
    lab = any_lab
    family = lab.reachable(program("family"))
    # The workers are orphaned at once, leave the session, and ignore SIGTERM.
    script = f"trap '' TERM; setsid {family} 2 </dev/null; trap - TERM; sleep 1000 | cat"
    result = lab.pmpd("watch", "--timeout", "2s", "--", "sh", "-c", script, status=124)
    assert "worker_waits" in result.stderr
    threads = lab.threads()
    assert sorted(t["name"][:6] for t in threads) == ["cat", "family", "family", "sh", "sleep"]
    assert sum("worker_waits" in functions(thread["stack"]) for thread in threads) == 2
    assert not any(is_running(thread["pid"]) for thread in threads)


def test_stop_ends_the_recording_of_a_command_but_not_the_command(lab):
    pmpd = lab.watch("--", "sh", "-c", "read line; exit 5")
    wait_for(lambda: watched(lab))
    lab.pmpd("stop")
    assert not watched(lab)
    pmpd.send()
    assert pmpd.wait() == 5


def test_stop_ends_only_the_detached_pmpd_that_records_the_target(any_lab):
    lab = any_lab
    lab.on_close(lambda: lab.pmpd("stop", status=None))
    targets = [lab.start(program("family")).pid for _ in range(3)]
    recorders = [int(re.search(r"process (\d+)", lab.pmpd("watch", pid, "--detach").stderr)[1])
                 for pid in targets]
    wait_for(lambda: watched(lab) == set(targets))
    lab.pmpd("stop", targets[0])
    assert watched(lab) == set(targets[1:])
    lab.pmpd("stop")
    assert not watched(lab)
    wait_for(lambda: not any(map(is_running, recorders)))
    assert all(map(is_running, targets))
    assert "no pmpd is recording" in lab.pmpd("stop", status=1).stderr


def test_stop_ignores_a_pid_in_the_database(lab):
    target = lab.start(program("family"))
    lab.pmpd("sample", target.pid, "--for", 0)
    with connect(lab) as db:
        db.execute("UPDATE run SET ended = 0, pid = ?", [target.pid])
    lab.pmpd("stop", status=1)
    assert target.alive()


def test_detach_reports_a_failure_to_start(lab):
    target = lab.start(program("family"))
    result = lab.pmpd("watch", target.pid, "--detach", "--db", "none/pmp.db", status=1)
    assert "cannot write the database" in result.stderr


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_of_readiness_health_reloads_and_the_end(lab, abstract):
    (lab.dir / "conf").write_text("all = no\n")
    path = str(lab.dir / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        def hear(text):
            while not systemd.recv(256).startswith(text):
                pass
        systemd.bind("\0" * abstract + path)
        systemd.settimeout(60)
        env = {"NOTIFY_SOCKET": "@" * abstract + path, "WATCHDOG_USEC": 600000}
        with lab.watch("--config", "conf", env=env) as pmpd:
            assert systemd.recv(256) == b"READY=1"
            assert systemd.recv(256) == systemd.recv(256) == b"WATCHDOG=1"
            pmpd.signal(signal.SIGHUP)
            hear(b"RELOADING=1")
            hear(b"READY=1")
        hear(b"STOPPING=1")

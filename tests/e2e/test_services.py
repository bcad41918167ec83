"""A target is a service: its workers, its restarts, and whether it is up."""
import os
import re
import shutil
import signal
import sys

import pytest

from harness import program, wait_for
from harness.shop import start_shop
from harness.stuck import THRESHOLD, ask, ask_until


def pids(threads):
    return {thread["pid"] for thread in threads}


@pytest.mark.parametrize("recorded", [False, True], ids=["live", "recorded"])
def test_a_master_means_its_workers_too(lab, recorded):
    master, other = lab.start(program("family"), 2), lab.start(program("family"), 1)
    if recorded:
        lab.pmpd("sample", master.pid, other.pid, "--for", 0.3)
    family = pids(lab.json("dump", master.pid)["threads"])
    assert len(family) == 3 and master.pid in family and other.pid not in family
    assert pids(lab.json("dump", master.pid, "--no-children")["threads"]) == {master.pid}
    top = ("top", master.pid, "--mode", "wall", "--by", "process", "--for", 0.3)
    assert pids(lab.json(*top)["rows"]) == family
    assert pids(lab.json(*top, "--no-children")["rows"]) == {master.pid}


def test_a_pidfile_means_every_master_and_its_workers_even_once_it_is_gone(lab):
    pidfile, masters = lab.dir / "web.pid", []
    with lab.watch("--pidfile", pidfile):
        for _ in range(2):
            masters.append(lab.start(program("family"), 1))
            pidfile.write_text(f"{masters[-1].pid}\n")
            wait_for(lambda: len(lab.threads(masters[-1].pid)) == 2)
            for pid in pids(lab.threads(masters[-1].pid)):
                os.kill(pid, signal.SIGKILL)
            masters[-1].wait()
            pidfile.unlink()
    rows = lab.json("top", "--pidfile", "web.pid", "--mode", "wall", "--by", "process")["rows"]
    assert len(rows) == 4
    restart, = lab.json("timeline", "--pidfile", "web.pid")["restarts"]
    assert (restart["previous_pid"], restart["pid"]) == (masters[0].pid, masters[1].pid)
    assert re.search(rf"^ *\S+\* .*^\* \S+  family\S* restarted as {masters[1].pid};",
                     lab.pmp("timeline").stdout, re.M | re.S)
    assert "never.pid" in lab.pmp("top", "--pidfile", "never.pid", status=1).stderr


def stuck(lab, *args):
    return lab.pmp("stuck", "--db", lab.db, "--threshold", THRESHOLD, *args, status=None)


def gauges(lab, *args):
    text = stuck(lab, "--format", "prometheus", *args).stdout
    return {name: int(up) for name, up in re.findall(r'pmp_target_up{target="(.*)"} (\d)', text)}


def configure(lab, *names, more=""):
    (lab.dir / "conf").write_text("".join(
        f"[{name}]\npidfile = {lab.dir}/{name}.pid\n" for name in names) + more)


def serve(lab, name):
    server = lab.start(program("hangs/healthy"), "idle_pool")
    (lab.dir / f"{name}.pid").write_text(f"{server.pid}\n")
    return server


class Inbox:
    """What cron would mail."""

    def __init__(self, lab):
        self.lab, self.mails = lab, []

    def check(self):
        text = stuck(self.lab, "--quiet", "--state", "state").stdout
        self.mails += [text] if text else []
        return len(self.mails)

    def wait_until(self, condition):
        wait_for(lambda: (self.check(), condition())[1])
        self.check()


def test_a_configured_target_that_dies_is_critical_once_and_then_recovers(lab):
    configure(lab, "web", "cache", more="[job]\nname = no-such-job\noptional = yes\n")
    web, cache, inbox = serve(lab, "web"), serve(lab, "cache"), Inbox(lab)
    with lab.watch("--config", "conf"):
        wait_for(lambda: gauges(lab) == {"web": 1, "cache": 1})
        inbox.wait_until(lambda: stuck(lab).returncode == 0)
        assert inbox.mails == []
        cache.signal(signal.SIGKILL)  # It stays a zombie.
        inbox.wait_until(lambda: gauges(lab) == {"web": 1, "cache": 0})
        assert stuck(lab).returncode == 2
        assert (stuck(lab, web.pid).returncode, gauges(lab, web.pid)) == (0, {"web": 1})
        assert stuck(lab, "--pidfile", "cache.pid").stdout.startswith("CRITICAL: cache is down")
        serve(lab, "cache")
        inbox.wait_until(lambda: len(inbox.mails) == 2)
    assert inbox.mails[0].startswith("CRITICAL: cache is down")
    assert inbox.mails[1].startswith("OK") and "cache was down" in inbox.mails[1]
    assert len(inbox.mails) == 2


def test_from_cron_it_is_one_mail_when_the_only_target_is_down(lab):
    configure(lab, "web")
    inbox = Inbox(lab)
    for _ in range(2):
        assert lab.pmpd("sample", "--config", "conf", "--for", 0.2).stderr == ""
        inbox.check()
    assert [mail.split(" |")[0] for mail in inbox.mails] == ["CRITICAL: web is down"]
    assert gauges(lab) == {"web": 0}
    serve(lab, "web")
    lab.pmpd("sample", "--config", "conf", "--for", 0.2)
    assert gauges(lab) == {"web": 1}


def test_a_target_given_by_name_is_down_when_it_dies(lab):
    name = f"web{os.getpid()}"
    shutil.copy(program("hangs/healthy"), lab.dir / name)
    server = lab.start(lab.dir / name, "idle_pool")
    with lab.watch(name):
        wait_for(lambda: gauges(lab) == {name: 1})
        server.signal(signal.SIGKILL)
        wait_for(lambda: stuck(lab).stdout.startswith(f"CRITICAL: {name} is down"))


def test_stale_data_is_one_mail_and_fresh_data_another(lab):
    server = serve(lab, "web")
    lab.pmpd("sample", server.pid, "--for", 0.2)
    runs = [stuck(lab, "-q", "--state", "state", "--max-age", "1ms") for _ in range(2)]
    assert [run.returncode for run in runs] == [3, 3]
    assert "more than --max-age" in runs[0].stdout and runs[1].stdout == ""
    inbox = Inbox(lab)
    with lab.watch(server.pid):
        inbox.wait_until(lambda: inbox.mails)
    mail, = inbox.mails
    assert mail.startswith("OK") and "too little data" in mail


# A child holds a lock. "want" starts another that wants it, and "end" ends the youngest.
LOCKERS = """
import fcntl, os, sys, time
def want():
    fcntl.flock(lock := open("lock", "w"), fcntl.LOCK_EX)
    print("ready", flush=True)
    time.sleep(1000)
children = [os.fork() or want()]
for line in sys.stdin:
    if line == "want\\n":
        children.append(os.fork() or want())
    else:
        os.kill(children.pop(), 9)
        os.wait()
"""


def test_victims_that_come_and_go_are_one_mail_and_the_recovery_another(lab):
    (lab.dir / "lockers.py").write_text(LOCKERS)
    server, inbox, victims = lab.start(sys.executable, "lockers.py"), Inbox(lab), set()

    def has_new_victim():
        # On a loaded machine the holder is found later than the wait.
        found = {one["pid"] for one in ask(lab)["findings"] if one["waits_for_pid"]} - victims
        victims.update(found)
        return found

    with lab.watch(server.pid):
        wait_for(lab.threads)
        for _ in range(2):
            server.send("want")
            inbox.wait_until(has_new_victim)
            server.send("end")
            inbox.wait_until(lambda: ask(lab)["status"] == 0)
        assert len(inbox.mails) == 1 and "lockers.py:4" in inbox.mails[0]
        server.send("end")
        inbox.wait_until(lambda: len(inbox.mails) == 2)
    assert inbox.mails[1].startswith("OK") and "1 incident recovered" in inbox.mails[1]

    answer = ask(lab, "--threshold", "1h")
    assert [(stall["verdict"], stall["function"], stall["line"]) for stall in answer["stalls"]] == [
        ("blocked", "want", 4)] * 2
    assert "2 stalls in the window" in stuck(lab).stdout.splitlines()[0]
    lab.pmp("export", "-o", "incident.db")
    exported = stuck(lab, "--db", "incident.db", "--max-age", "1ms")
    assert exported.returncode == 1 and "want lockers.py:4" in exported.stdout
    assert pids(lab.json("dump", "--db", "incident.db")["threads"]) & victims


@pytest.mark.large
def test_one_row_lock_is_one_mail_while_workers_are_killed_and_replaced(user_lab):
    lab, shop = user_lab, start_shop(user_lab, options=("--timeout", 4))
    inbox, workers = Inbox(lab), set()

    def stuck_workers():
        workers.update(finding["pid"] for finding in ask(lab)["findings"]
                       if finding["process"] == "gunicorn")
        return len(workers)

    servers = shop.gunicorn, shop.nginx.process, shop.postgres.process, shop.redis.process
    with lab.watch(*(server.pid for server in servers)), shop.load("/buy", clients=2, pause=0.1):
        wait_for(lab.threads)
        inbox.wait_until(lambda: ask(lab)["status"] == 0)
        with shop.row_lock():
            inbox.wait_until(lambda: stuck_workers() >= 4)
            assert len(inbox.mails) == 1, "".join(inbox.mails)
        inbox.wait_until(lambda: len(inbox.mails) > 1)
    assert [mail.split(":")[0] for mail in inbox.mails] == ["WARNING", "OK"]


@pytest.mark.large
def test_a_proxys_connections_are_in_the_incident_of_their_server(user_lab):
    def are_together(answer):
        incidents = {finding["process"]: finding["incident"] for finding in answer["findings"]}
        return "nginx" in incidents and incidents["nginx"] == incidents.get("gunicorn")

    lab, shop = user_lab, start_shop(user_lab, options=("--timeout", 0))
    with lab.watch(shop.gunicorn.pid, shop.nginx.process.pid), \
            shop.load("/buy", clients=2, pause=0.1):
        wait_for(lab.threads)
        with shop.row_lock():
            ask_until(lab, are_together)


JOB = """\
sleep 1000 &
python3 -c 'import time
def poll(): time.sleep(1000)
poll()' | cat
"""


def time_out(lab, expected, *command):
    """The log and the timeout. A loaded machine needs a longer one for pmpd to see it all."""
    for seconds in 3, 10, 30:
        log = lab.pmpd("watch", "--timeout", f"{seconds}s", "--", *command, status=124).stderr
        if re.search(expected, log, re.M):
            return log, seconds
    raise AssertionError(log)


def test_a_timeout_prints_the_tree_and_the_verdict(any_lab):
    lab = any_lab
    (lab.dir / "job.sh").write_text(JOB.replace("python3", sys.executable))
    log, seconds = time_out(lab, r"^. \d+ cat .*waits to read pipe.* by python", "bash", "job.sh")
    assert re.search(rf"^WARNING: .*timed out after {seconds}s", log, re.M), log
    assert re.search(r"^\d+ bash job.sh +main job.sh:\d .*waits for", log, re.M), log
    assert re.search(r"^. \d+ python.* poll <string>:2 ", log, re.M), log
    assert len(log.splitlines()) <= 50
    answer = lab.json("stuck", status=1)
    assert answer["timeout_seconds"] == seconds


def test_the_next_step_after_a_timeout_needs_no_process(lab):
    script = "import threading\nlock = threading.Lock()\nlock.acquire()\nlock.acquire()"
    log, _ = time_out(lab, "next: ", sys.executable, "-c", script)
    assert not re.search(r"next: .*(restart|pmp )", log), log

"""A target is a service: its workers, its restarts, and whether it is up."""
import os
import signal

import pytest

from harness import program, wait_for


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
    assert "never.pid" in lab.pmp("top", "--pidfile", "never.pid", status=1).stderr

"""Time adds up to what the kernel counted: on a CPU, and waiting for one."""
import os
from collections import namedtuple
from pathlib import Path

import pytest
from pytest import approx

from harness import need_root, program, skip, wait_for

Truth = namedtuple("Truth", "cpu slept queued")


def record(lab, target, *prefix):
    """Records one run of brief.c from start to end, and returns what it measured itself."""
    with lab.start(*prefix, lab.pmpd_path, "watch", target.pid, ready=None):
        wait_for(lambda: lab.sql("SELECT 1 FROM latest"))
        target.send("go")
        target.expect("done")
        [(alive_us,)] = lab.sql("SELECT max(alive_us) FROM run")
        wait_for(lambda: lab.sql("SELECT 1 FROM run WHERE alive_us > ?", alive_us + 1e6))
    return Truth(*map(float, target.output().splitlines()[1].split()))


@pytest.fixture
def quota():
    """A new cgroup with no limit, inside one that has a tenth of a core."""
    need_root()
    old = Path("/sys/fs/cgroup/cpu")
    is_old = (old / "cpu.cfs_quota_us").exists()
    group = (old if is_old else old.parent) / f"pmp-test-{os.getpid()}"
    try:
        (group / "inner").mkdir(parents=True)
    except OSError as error:
        skip(f"cannot make a cgroup: {error}")
    try:
        limit = group / ("cpu.cfs_quota_us" if is_old else "cpu.max")
        if not limit.exists():
            skip("cgroups have no CPU controller")
        limit.write_text("10000")
        yield group / "inner"
    finally:
        (group / "inner").rmdir()
        group.rmdir()


def test_a_thread_over_its_quota_is_throttled_in_every_report(quota, lab):
    target = lab.start(program("brief"), "spinners", 300_000, 1)
    (quota / "cgroup.procs").write_text(str(target.pid))
    truth = record(lab, target)
    top = lab.json("top", "--by", "wait")
    seconds = top["activity_seconds"]
    assert top["rows"][0]["activity"] == "throttled"
    assert seconds["throttled"] + seconds["crowded"] == approx(truth.queued, rel=0.15)
    assert seconds["running"] == approx(truth.cpu, abs=0.2)
    cpu = lab.json("top", "--mode", "cpu")
    assert cpu["seconds"] == approx(truth.cpu, rel=0.05)
    assert cpu["activity_seconds"]["throttled"] == 0
    assert lab.sql("SELECT state, round(sum(wall_seconds), 1), sum(cpu_seconds) FROM pmp_samples"
                   " WHERE queued = 'throttled'") == [
        ("running", approx(seconds["throttled"], abs=0.06), 0)]
    assert "work" in [row["function"] for row in lab.json("top")["rows"][:2]]
    assert "CPU quota" in " ".join(top["notes"])
    assert "T throttled" in lab.pmp("timeline").stdout
    assert "% throttled" in lab.pmp("diff", lab.db, lab.db).stdout


def test_threads_that_share_one_cpu_are_crowded(lab):
    target = lab.start(program("brief"), "spinners", 300_000, 4)
    os.sched_setaffinity(target.pid, [min(os.sched_getaffinity(0))])
    truth = record(lab, target)
    seconds = lab.json("top")["activity_seconds"]
    # The tests themselves may be under a quota.
    assert seconds["crowded"] + seconds["throttled"] == approx(truth.queued, rel=0.2)
    assert seconds["running"] == approx(truth.cpu, rel=0.3)


@pytest.mark.large
def test_a_sleeper_that_wakes_and_gets_no_cpu_is_not_idle(quota, lab):
    target = lab.start(program("brief"), "server", 2000, 25)
    for member in target, lab.start(program("brief"), "command", 60_000_000, ready=None):
        (quota / "cgroup.procs").write_text(str(member.pid))
    truth = record(lab, target)
    seconds = lab.json("top")["activity_seconds"]
    assert seconds["throttled"] + seconds["crowded"] == approx(truth.queued, rel=0.35)

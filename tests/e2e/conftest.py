"""Fixtures. harness/__init__.py is the guide."""
import os
from pathlib import Path

import pytest

from harness import Lab, need_perf, need_root, ordinary_user, skip
from harness.clickhouse import start_clickhouse
from harness.handmade import Handmade


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def user_lab():
    with Lab(ordinary_user()) as lab:
        yield lab


@pytest.fixture(params=["root", "user"])
def any_lab(request):
    if request.param == "root":
        need_root()
    with Lab(ordinary_user() if request.param == "user" else None) as lab:
        yield lab


@pytest.fixture(params=["auto", "ptrace"])
def route(request):
    if request.param != "ptrace":
        name = next(n for n in ("any_lab", "user_lab", "lab") if n in request.fixturenames)
        need_perf(request.getfixturevalue(name))
    return request.param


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


@pytest.fixture
def made(lab):
    """A lab whose database has ten seconds of work() in it."""
    with Handmade(lab.db) as db:
        db.watch(0, 10)
        db.sample(0, "work < main")
    return lab

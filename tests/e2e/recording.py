"""What the tests of pmpd's commands share."""
import contextlib
import os
import shutil
import sqlite3
import uuid
from pathlib import Path

from harness import program, wait_for
from harness.handmade import create_tables


def unique_name(length=12):
    """So that a selector can match nothing but the test's own processes."""
    return ("t" + uuid.uuid4().hex)[:length]


def named(lab, name, source="family"):
    return shutil.copy(program(source), lab.dir / name)


def watched(lab):
    """The processes under observation now."""
    return {pid for pid, in lab.sql(
        "SELECT pid FROM watch JOIN process ON process.id = process WHERE end_us IS NULL")}


def ever_watched(lab):
    return {pid for pid, in lab.sql("SELECT pid FROM process")}


def counter(lab, name):
    return sum(n for n, in lab.sql("SELECT value FROM counter WHERE name = ?", name))


def heartbeat(lab):
    return max((at for at, in lab.sql("SELECT alive_us FROM run")), default=0)


def await_heartbeats(lab, count):
    for _ in range(count):
        before = heartbeat(lab)
        wait_for(lambda: heartbeat(lab) > before)


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_bytes().rsplit(b")", 1)[1][1:2] != b"Z"
    return False


def disk_bytes(lab):
    return sum(os.path.getsize(path) for path in lab.db.parent.glob(lab.db.name + "*"))


def connect(lab):
    """A writing connection. Outside a transaction it commits each statement."""
    return contextlib.closing(sqlite3.connect(lab.db, isolation_level=None, timeout=30))


def assert_whole(lab):
    """Nothing in the database refers to a row that is not there."""
    assert lab.sql("PRAGMA integrity_check") == [("ok",)]
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        create_tables(db)
        declared = db.execute('SELECT t.name, "from", "table" FROM sqlite_schema t,'
                              " pragma_foreign_key_list(t.name)").fetchall()
    assert ("sample", "stack", "stack") in declared
    for table, column, target in declared:
        query = (f"SELECT j.value FROM {table} t, json_each(t.{column}) j"
                 f" WHERE j.value AND j.value NOT IN (SELECT id FROM {target})")
        assert lab.sql(query) == [], query

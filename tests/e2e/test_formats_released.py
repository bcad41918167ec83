"""A database in each released format still opens, whole.

tests/formats/N.db.gz was recorded by a release that wrote format N, and N.json is what it said.
Those from aarch64 are called N-aarch64. None is ever regenerated once that is released.
tests/formats/make.py writes a new pair.
"""
import contextlib
import fcntl
import gzip
import itertools
import json
import shutil
import signal
import sqlite3

import pytest

from harness import ROOT, program
from recording import assert_whole, connect

FORMATS = ROOT / "tests/formats"
FIXTURES = sorted(path.stem for path in FORMATS.glob("*.json"))
RELEASED = sorted(int(name) for name in FIXTURES if name.isdigit())


def unpack(version, path):
    path.write_bytes(gzip.decompress((FORMATS / f"{version}.db.gz").read_bytes()))
    return json.loads((FORMATS / f"{version}.json").read_text())


def answers(lab):
    top = lab.json("top", "indexd", "--db", lab.db, "--mode", "wall", "-n", 0)
    stuck = lab.json("stuck", "indexd", "--db", lab.db, "--threshold", "3s", "--max-age", "36500d",
                     status=2)
    keys = "tid", "verdict", "function", "line", "waits_for_tid"
    return {"samples": top["samples"],
            "seconds": {row["function"]: row["total_seconds"] for row in top["rows"]},
            "findings": sorted([finding[key] for key in keys] for finding in stuck["findings"])}


def layout(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        tables = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return (db.execute("PRAGMA user_version").fetchone()[0],
                {name: db.execute(f"PRAGMA table_info({name})").fetchall() for name, in tables})


@pytest.mark.parametrize("version", FIXTURES)
def test_pmp_answers_as_that_release_did(lab, version):
    expected = unpack(version, lab.db)
    assert answers(lab) == expected


@pytest.mark.parametrize("version", FIXTURES)
def test_pmpd_adds_to_it_and_loses_nothing(lab, version):
    expected = unpack(version, lab.db)
    target = lab.start(program("split"))
    lab.record(target.pid, "--keep", "36500d", until=lambda: lab.recorded("sixty"))
    old = "SELECT total(wall_us) FROM {} JOIN thread ON thread.id = thread WHERE process = 1"
    [(sampled,)] = lab.sql(old.format("sample"))
    [(slept,)] = lab.sql(old.format("(SELECT thread, end_us - start_us AS wall_us FROM span)"))
    roots = expected["seconds"]["_start"] + expected["seconds"]["start_thread"]
    assert (sampled + slept) / 1e6 == pytest.approx(roots, abs=0.01)


def views(lab):
    """The columns that the first release had. Others may follow them."""
    widths = {"samples": 15, "stacks": 4, "frames": 8, "threads": 10, "coverage": 9}
    rows = [[row[:width] for row in lab.sql(f"SELECT * FROM pmp_{name}")]
            for name, width in widths.items()]
    assert all(rows)
    return rows


def unpack_for_upgrade(lab):
    """So that pmpd does nothing else to it, it is told that old buckets were merged already."""
    expected = unpack(1, lab.db)
    with connect(lab) as db:
        for name in "merged_until_us", "merged_long_until_us":
            db.execute("REPLACE INTO setting VALUES(?, unixepoch() * 1000000)", [name])
    return expected


def upgrade(lab, **options):
    return lab.pmpd("prune", "--keep", "36500d", **options)


def test_an_upgrade_keeps_totals_findings_and_views(lab):
    expected = unpack_for_upgrade(lab)
    before = views(lab)
    upgrade(lab)
    assert lab.sql("PRAGMA user_version") == [(RELEASED[-1],)]
    assert (answers(lab), views(lab)) == (expected, before)
    assert_whole(lab)


@pytest.mark.parametrize("journal, stride", [
    ("wal", 11), ("delete", 11),  # As pmpd leaves a file, and as export does.
    pytest.param("wal", 1, marks=pytest.mark.large),
    pytest.param("delete", 1, marks=pytest.mark.large)])
def test_a_kill_at_any_write_of_an_upgrade_loses_nothing(lab, journal, stride):
    expected = unpack_for_upgrade(lab)
    with connect(lab) as db:
        db.execute(f"PRAGMA journal_mode = {journal}")
    original, before, versions = lab.db.read_bytes(), views(lab), set()
    env = dict(LD_PRELOAD=program("dies_writing", flags="-O2 -shared -fPIC"),
               ASAN_OPTIONS=lab.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0")
    for write in itertools.count(1, stride):
        for path in lab.dir.glob("pmp.db*"):
            path.unlink()
        lab.db.write_bytes(original)
        status = upgrade(lab, env={**env, "FATAL_WRITE": write}, status=None).returncode
        if status == 0:
            break
        assert status == -signal.SIGKILL
        assert answers(lab) == expected, write
        with connect(lab) as db:
            versions.add(db.execute("PRAGMA user_version").fetchone()[0])
        upgrade(lab)
        assert (answers(lab), views(lab)) == (expected, before), write
    assert versions == {1, RELEASED[-1]}


def test_pmp_answers_from_an_older_file_that_it_cannot_write_to(user_lab):
    lab = user_lab
    expected = unpack(1, lab.dir / "original.db")
    folder = lab.dir / "archive"
    folder.mkdir()
    lab.db = shutil.copy(lab.dir / "original.db", folder / "pmp.db")
    lab.db.chmod(0o444)
    folder.chmod(0o555)
    assert answers(lab) == expected
    lab.pmp("export", "--db", lab.db, "-o", "copy.db")
    assert [path.read_bytes() for path in folder.iterdir()] == [
        (lab.dir / "original.db").read_bytes()]
    folder.chmod(0o755)
    lab.db = lab.dir / "copy.db"
    assert answers(lab) == expected


def test_an_older_pmpd_is_left_to_record_in_its_own_format(lab):
    expected = unpack(1, lab.db)
    before = layout(lab.db)
    with open(f"{lab.db}-lock", "w") as lock, connect(lab) as db:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1, 2 << 24)  # As that release announces itself.
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("BEGIN IMMEDIATE")
        assert answers(lab) == expected
        db.execute("COMMIT")
        assert "an older pmpd" in upgrade(lab, status=1).stderr
        db.execute("DELETE FROM evidence")
        assert lab.json("stuck", "--max-age", "36500d", "--threshold", "3s")["findings"] == []
    assert layout(lab.db) == before


def test_the_tables_do_not_change_without_a_new_version(lab):
    lab.pmpd("watch", lab.start(program("split")).pid, "--for", 0)
    version, tables = layout(lab.db)
    assert version in RELEASED, "add a fixture with tests/formats/make.py"
    unpack(version, lab.dir / "released.db")
    assert layout(lab.dir / "released.db") == (version, tables)

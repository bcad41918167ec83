"""No value from a command line is stored, printed or exported, unless that is asked for."""
import gzip
import json

import pytest

from harness import ROOT, program, wait_for
from recording import connect, unique_name

SECRET = "hunter2"
ARGUMENTS = [f"-p{SECRET}", "-a", SECRET, f"--token={SECRET}", f"-Dkey={SECRET}",
             f"user:{SECRET}@host"]
REDUCED = "-p*** -a *** --token=*** -Dkey=***"


def stored(lab):
    return b"".join(path.read_bytes() for path in lab.dir.glob(lab.db.name + "*"))


def commands(lab, *args):
    return [row["command"] for row in lab.json("status", "--db", lab.db, *args)["processes"]]


def test_a_recording_has_names_and_no_values(lab):
    target = lab.start(program("family"), 0, *ARGUMENTS)
    lab.record(target.pid, until=lambda: lab.sql("SELECT 1 FROM title"))
    assert SECRET.encode() not in stored(lab)
    assert lab.sql("SELECT DISTINCT command FROM pmp_coverage") == [
        (f"{program('family')} *** {REDUCED}",)]


def test_a_command_that_pmpd_runs_is_reduced_too(lab):
    pmpd = lab.start(lab.pmpd_path, "watch", "--", "sh", "-c", f"read line; : {SECRET}", ready=None)
    wait_for(lambda: ("sh -c ***",) in lab.sql("SELECT command FROM process"))
    pmpd.send()
    assert pmpd.wait() == 0
    assert SECRET.encode() not in stored(lab) and SECRET not in pmpd.errors()


@pytest.mark.parametrize("recorded_before", [False, True])
def test_match_finds_what_it_recorded_and_the_pattern_is_not_stored(lab, recorded_before):
    word = unique_name()
    target, other = (lab.start(program("family"), 0, f"--queue={name}") for name in (word, "x"))
    if recorded_before:
        lab.pmpd("sample", target.pid, "--for", 0)
    lab.pmpd("sample", "--match", f"queue={word}", other.pid, "--for", 0)
    assert word.encode() not in stored(lab)
    lab.pmp("export", "-o", "copy.db")
    for db in lab.db, "copy.db":
        found = lab.json("status", "--db", db, "--match", f"queue={word}")["processes"]
        assert [row["pid"] for row in found] == [target.pid]
    assert "without their values" in lab.pmp("status", "--match", "queue=x", status=1).stderr


def test_whole_lines_can_be_asked_for_in_the_configuration(lab):
    target = lab.start(program("family"), 0, *ARGUMENTS)
    (lab.dir / "pmpd.conf").write_text("whole-commands = yes\n")
    lab.pmpd("sample", "-c", "pmpd.conf", target.pid, "--for", 0)
    assert commands(lab, "--whole-commands")[0].endswith(" ".join(ARGUMENTS))
    assert commands(lab)[0].endswith(REDUCED)


@pytest.fixture
def old(lab):
    """A deadlock in format 1, whose command line and title hold the secret."""
    lab.db.write_bytes(gzip.decompress((ROOT / "tests/formats/1.db.gz").read_bytes()))
    with connect(lab) as db:
        db.execute("UPDATE process SET command = ?", [" ".join(["indexd", *ARGUMENTS] * 200)])
        db.execute("DELETE FROM title")
        db.execute("INSERT INTO title SELECT id, 1, ? FROM process", [f"indexd: worker {SECRET}"])
    return lab


@pytest.mark.parametrize("report", ["status", "top --by process", "stuck", "stuck --all"])
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_reports_on_an_older_database_are_reduced(old, report, form):
    args = [*report.split(), *form, "--db", old.db]
    args += ["--threshold", "3s", "--max-age", "36500d"] if "stuck" in report else []
    reduced, whole = (old.pmp(*args, *more, status=None).stdout
                      for more in ([], ["--whole-commands"]))
    assert SECRET in whole and SECRET not in reduced and "***" in reduced


@pytest.mark.parametrize("command, name", [
    ("export", "x.db"), ("export", "x.csv"), ("export", "x.json"), ("export", "x.folded"),
    ("export", "x.pb.gz"), ("flame", "x.html"), ("flame", "x.svg")])
def test_no_byte_of_an_export_from_an_older_database_has_it(old, command, name):
    old.pmp(command, "--mode", "wall", "-o", name)
    data = (old.dir / name).read_bytes()
    data = gzip.decompress(data) if name.endswith(".gz") else data
    assert b"start_thread" in data and SECRET.encode() not in data


def test_an_older_database_is_matched_and_can_be_exported_whole(old):
    old.pmp("export", "--match", f"token={SECRET}", "-o", "reduced.db")
    assert json.loads(old.pmp("top", "--db", "reduced.db", "--match", f"token={SECRET}", "--mode",
                              "wall", "--json").stdout)["rows"]
    old.pmp("export", "--whole-commands", "-o", "whole.db")
    assert SECRET.encode() in (old.dir / "whole.db").read_bytes()


@pytest.mark.parametrize("dump", [
    f'Thread 1 (LWP 7):\n#0  0x1000 in login (password=0x2000 "{SECRET}") at a.c:3\n',
    f"Process 7: python app.py --token={SECRET}\nPython v3.11.2 (/usr/bin/python3.11)\n\n"
    f'Thread 7 (idle): "MainThread"\n    login (a.py:3)\n        Arguments:\n'
    f'            password: "{SECRET}"\n'])
def test_an_import_keeps_no_arguments(lab, dump):
    (lab.dir / "dump.txt").write_text(dump)
    lab.pmp("import", "dump.txt", "--db", lab.db)
    assert b"login" in stored(lab) and SECRET.encode() not in stored(lab)

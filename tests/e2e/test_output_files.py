"""What -o may replace, and who can read the result."""
import os
import stat

import pytest

from harness import need_root, program

WRITERS = ["stuck", "stuck --no-such-option", "flame --format svg", "export --format csv",
           "export --format sqlite"]
NOBODY = 65534


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("command", WRITERS)
def test_a_recording_and_its_companions_are_never_replaced(lab, command):
    lab.pmpd("sample", lab.start(program("split")).pid, "--for", 0)
    paths = [lab.dir / (lab.db.name + end) for end in ("", "-wal", "-shm", "-lock", "-journal")]
    for number, path in enumerate(paths[:3]):
        paths.append(lab.dir / f"link{number}")
        paths[-1].symlink_to(path)
    os.link(lab.db, lab.dir / "hard")
    (lab.dir / "here").symlink_to(lab.dir)
    before = lab.db.read_bytes()
    for path in [*paths, lab.dir / "hard", lab.dir / "here" / lab.db.name]:
        inode = path.exists() and path.lstat().st_ino
        result = lab.pmp(*command.split(), "--db", lab.db, "-o", path, status=None)
        assert result.returncode and "left untouched" in result.stderr, path
        assert inode == (path.exists() and path.lstat().st_ino), path
    assert lab.db.read_bytes() == before


@pytest.mark.parametrize("command", WRITERS)
def test_a_copy_is_not_replaced_by_its_own_report(made, command):
    made.pmp("export", "-o", "copy.db")
    made.pmp("export", "-o", "copy.db")
    before = (made.dir / "copy.db").read_bytes()
    result = made.pmp(*command.split(), "--db", "copy.db", "-o", "copy.db", status=None)
    assert "left untouched" in result.stderr and (made.dir / "copy.db").read_bytes() == before


def test_a_baseline_and_the_place_of_a_log_are_safe_too(made):
    made.pmp("export", "-o", "old.db")
    (made.dir / "stacks").write_text("main;work 1\n")
    for args in (["flame", "--baseline", "old.db", "--format", "svg", "-o", "old.db"],
                 ["import", "stacks", "--db", "old.db-wal"]):
        assert "left untouched" in made.pmp(*args, status=1).stderr


@pytest.mark.parametrize("name", ["copy.db", "copy.csv"])
@pytest.mark.parametrize("source, expected", [(0o600, 0o600), (0o640, 0o640), (0o644, 0o644)])
def test_an_export_is_no_more_readable_than_its_source(made, name, source, expected):
    made.db.chmod(source)
    for _ in "new", "replaced":
        made.pmp("export", "-o", name, umask=0o022)
        assert mode(made.dir / name) == expected
        (made.dir / name).chmod(0o644)


def test_an_export_is_not_shared_with_another_group(made):
    need_root()
    os.chown(made.db, 0, NOBODY)
    made.db.chmod(0o640)
    made.pmp("export", "-o", "copy.db", umask=0o022)
    assert mode(made.dir / "copy.db") == 0o600


@pytest.mark.parametrize("plant", [os.mkfifo, lambda path: path.touch()], ids=["pipe", "file"])
def test_root_takes_nothing_over_from_another_users_file(made, plant):
    need_root()
    path = made.dir / "pmp.prom"
    plant(path)
    path.chmod(0o666)
    os.chown(path, NOBODY, NOBODY)
    made.pmp("stuck", "--format", "prometheus", "-o", path, status=None, umask=0o022)
    assert path.is_file() and mode(path) == 0o644 and "pmp_" in path.read_text()


def test_root_does_not_follow_another_users_link_to_a_folder(made):
    need_root()
    (made.dir / "etc").mkdir()
    (made.dir / "metrics").symlink_to("etc")
    os.lchown(made.dir / "metrics", NOBODY, NOBODY)
    assert "symlink" in made.pmp("stuck", "-o", "metrics/pmp.prom", status=3).stderr
    assert not list((made.dir / "etc").iterdir())


def test_ones_own_pipe_is_written_in_place(made):
    os.mkfifo(made.dir / "pipe")
    reader = made.start("cat", made.dir / "pipe", ready=None)
    made.pmp("export", "-o", "pipe")
    assert reader.wait() == 0 and reader.output().startswith("main;work ")

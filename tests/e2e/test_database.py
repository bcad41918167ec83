"""The database under bad luck, and among other users."""
import fcntl
import grp
import json
import os
import random
import shutil
import signal
import sqlite3
import stat
import struct
import sys
import time

import pytest
from harness import need_root, ordinary_user, program, skip, wait_for
from recording import (assert_whole, await_heartbeats, connect, counter, disk_bytes, heartbeat,
                       watched)

WARNING = "cannot store samples"
RECOVERY = "storing samples again"


@pytest.fixture
def busy(lab):
    return lab.start(program("split")).pid


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def in_mount_namespace(lab, setup):
    """Returns the process that keeps it, and a prefix that runs a command there."""
    need_root()
    if lab.run("unshare", "--mount", "sh", "-c", setup, status=None).returncode:
        skip("cannot mount in a namespace")
    keeper = lab.start("unshare", "--mount", "sh", "-c", f"{setup} && echo ready && read line")
    return keeper, ["nsenter", "--mount", "--target", keeper.pid]


def test_sigkill_leaves_a_whole_database_and_loses_two_seconds_at_most(lab, busy):
    for delay in (0, 0.005, 0.01, 0.02, 0.05):
        pmpd = lab.watch(busy, "--rate", 500)
        time.sleep(delay * random.uniform(1, 2))
        pmpd.stop(signal.SIGKILL)
    lab.pmpd("sample", busy, "--for", 0)
    pmpd = lab.watch(busy, "--rate", 500)
    await_heartbeats(lab, 2)
    time.sleep(random.random())
    killed_at = time.time()
    pmpd.stop(signal.SIGKILL)
    assert killed_at - heartbeat(lab) / 1e6 < 2
    assert_whole(lab)


def test_the_next_pmpd_names_what_a_killed_one_left(lab, busy):
    lab.record(busy, until=lambda: lab.recorded("main"))
    with connect(lab) as db:
        db.executescript("DELETE FROM symbol; UPDATE location SET symbol_quality = -1")
    lab.record(busy, until=lambda: not lab.sql(
        "SELECT 1 FROM location JOIN module ON module.id = module WHERE path LIKE '%split%'"
        " AND location.id NOT IN (SELECT location FROM symbol)"))
    assert "main" in [row["function"] for row in lab.json("top", "-n", 0)["rows"]]


def test_several_pmpd_may_create_and_share_a_database_at_once(lab):
    targets = [lab.start(program("family")).pid for _ in range(6)]
    recorders = [lab.watch(pid, "--for", 0.3) for pid in targets]
    assert [(pmpd.wait(), pmpd.errors()) for pmpd in recorders] == [(0, "")] * 6
    assert {thread["pid"] for thread in lab.threads()} == set(targets)
    assert_whole(lab)


def test_another_program_that_closes_the_database_leaves_the_log_to_pmpd(lab):
    with lab.watch(lab.start("sh", "-c", "sleep 0.1; echo ready; read line").pid):
        await_heartbeats(lab, 1)
        log = os.stat(f"{lab.db}-wal").st_ino
        with connect(lab) as db:
            db.execute("SELECT * FROM run").fetchall()
        assert os.stat(f"{lab.db}-wal").st_ino == log
        await_heartbeats(lab, 1)


def test_a_locked_database_is_one_warning_and_loses_nothing(lab, busy):
    with lab.watch(busy) as pmpd:
        wait_for(lab.samples)
        with connect(lab) as db:
            db.execute("BEGIN IMMEDIATE")
            wait_for(lambda: WARNING in pmpd.errors())
            wait_for(lambda: "another program has locked" in lab.pmp("status").stdout)
        wait_for(lambda: RECOVERY in pmpd.errors())
    assert pmpd.errors().count("locked") == 1
    assert counter(lab, "dropped") == 0


@pytest.mark.large
def test_a_long_outage_is_a_gap_whose_samples_are_counted(lab, busy):
    with lab.watch(busy) as pmpd:
        wait_for(lab.samples)
        with connect(lab) as db:
            db.execute("BEGIN IMMEDIATE")
            time.sleep(66)  # The backlog holds a minute.
        unlocked_us = time.time() * 1e6
        wait_for(lambda: heartbeat(lab) > unlocked_us)
    assert counter(lab, "dropped")
    assert pmpd.errors().count(WARNING) == 1
    runs = lab.sql("SELECT start_us, alive_us FROM run ORDER BY id")
    assert max(later[0] - earlier[1] for earlier, later in zip(runs, runs[1:])) > 2e6
    assert_whole(lab)


def test_a_reader_that_never_finishes_cannot_push_the_files_past_the_cap(lab, busy):
    with lab.watch(busy, "--max-size", "512K") as pmpd:
        wait_for(lab.samples)
        with connect(lab) as db:
            db.execute("BEGIN")
            db.execute("SELECT * FROM run").fetchall()
            wait_for(lambda: "a reader has not finished" in pmpd.errors())
            assert disk_bytes(lab) <= 512 << 10
        wait_for(lambda: RECOVERY in pmpd.errors())
    assert pmpd.errors().count(WARNING) == 1


def test_a_full_disk_is_one_warning_and_recording_resumes(lab, busy):
    (lab.dir / "disk").mkdir()
    keeper, enter = in_mount_namespace(lab, "mount -t tmpfs -o size=2m none disk")
    disk = lab.dir / "disk"

    def status():
        return json.loads(lab.run(*enter, lab.pmp_path, "status", "--db", disk / "db",
                                  "--json").stdout)
    with lab.start(*enter, lab.pmpd_path, "watch", busy, "--db", disk / "db", ready=None) as pmpd:
        wait_for(lambda: lab.run(*enter, lab.pmp_path, "top", "--db", disk / "db", "--mode", "cpu",
                                 status=None).stdout.count("%") > 2)
        # pmpd gets by for a while on the space that it frees by emptying its log.
        wait_for(lambda: lab.run(*enter, "sh", "-c", f"cat /dev/zero >>{disk}/filler", status=1)
                 and "disk is full" in pmpd.errors())
        wait_for(lambda: status()["failure"] == "the disk is full" and status()["dropped"])
        assert "the disk is full" in lab.run(*enter, lab.pmp_path, "stuck", "--db", disk / "db",
                                             status=3).stdout
        lab.run(*enter, "rm", disk / "filler")
        wait_for(lambda: RECOVERY in pmpd.errors())
        wait_for(lambda: status()["failure"] is None)
    assert pmpd.errors().count(WARNING) == 1
    # A pmpd from cron would fail and be gone.
    lab.run(*enter, "sh", "-c", f"cat /dev/zero >{disk}/filler", status=1)
    assert status()["failure"] == "the disk is full"
    shutil.copy(f"/proc/{keeper.pid}/root{disk}/db", lab.db)
    assert_whole(lab)


@pytest.mark.parametrize("pattern", ["pmp.db", "pmp.db*"])
def test_a_deleted_database_is_made_again(lab, pattern):
    sleeper = lab.start(program("family"), 1)
    pmpd = lab.watch(sleeper.pid, "--children")
    wait_for(lambda: lab.recorded("worker_waits"))
    for path in lab.dir.glob(pattern):
        path.unlink()
    wait_for(lambda: lab.recorded("worker_waits") and len(watched(lab)) == 2)
    lab.pmpd("stop")
    assert pmpd.wait() == 0
    assert pmpd.errors().count("\n") == 1 and "deleted" in pmpd.errors()
    assert_whole(lab)


@pytest.mark.parametrize("pattern", ["pmp.db", "pmp.db*"])
def test_a_database_that_is_moved_keeps_its_samples(lab, busy, pattern):
    (lab.dir / "old").mkdir()
    with lab.watch(busy) as pmpd:
        wait_for(lambda: lab.recorded("sixty"))
        samples = lab.samples()
        lab.run("sh", "-c", f"mv {pattern} old")
        wait_for(lambda: "was moved" in pmpd.errors())
        wait_for(lambda: lab.recorded("sixty"))
    assert_whole(lab)
    lab.db = lab.dir / "old/pmp.db"
    assert lab.samples() >= samples > 0
    assert_whole(lab)


def count_runs_since(lab, time_us):
    """Reading may fail until both recorders have let go of the damaged files."""
    try:
        return len(lab.sql("SELECT 1 FROM run WHERE alive_us > ?", time_us))
    except sqlite3.OperationalError:
        return 0


@pytest.mark.parametrize("command, news, loses_samples", [
    (": >pmp.db", "pmp.db was emptied", True),
    pytest.param("echo >pmp.db", "pmp.db was emptied", True, marks=pytest.mark.large),
    pytest.param("truncate -s 0 pmp.db*", "was emptied", True, marks=pytest.mark.large),
    (": >pmp.db-wal", "-wal was emptied", True),
    (": >pmp.db-shm", "-shm was emptied", False),
    ("rm pmp.db-wal pmp.db-shm", "was moved or deleted", False),
])
def test_a_file_that_is_emptied_is_a_warning_and_the_database_is_sound(
        lab, busy, command, news, loses_samples):
    other = lab.start(program("family")).pid
    with lab.watch(busy) as pmpd, lab.watch(other) as second:
        wait_for(lambda: len(watched(lab)) == 2 and lab.recorded("sixty"))
        samples = lab.samples()
        lab.run("sh", "-c", command)
        wait_for(lambda: news in pmpd.errors() + second.errors())
        now_us = time.time() * 1e6
        wait_for(lambda: count_runs_since(lab, now_us) >= 2)
        wait_for(lambda: "sixty" in lab.pmp("top", status=None).stdout)
    assert_whole(lab)
    [(kept,)] = lab.sql("SELECT total(n) FROM sample JOIN bucket ON id = bucket WHERE run <= 2")
    assert loses_samples or kept >= samples


@pytest.mark.large
def test_emptying_the_index_in_mid_transaction_does_not_kill_pmpd(lab):
    with lab.watch(lab.start(program("maze")).pid, "--rate", 49, "--max-size", "1M") as pmpd:
        wait_for(lab.samples)
        with open(f"{lab.db}-shm", "r+b") as index:
            for emptied in range(1, 4):
                # Byte 120 is locked for as long as a transaction lasts.
                while not is_write_locked(index, 120):
                    assert pmpd.alive()
                index.truncate(0)
                wait_for(lambda: pmpd.errors().count("-shm was emptied") >= emptied)
                await_heartbeats(lab, 1)
    assert_whole(lab)


def is_write_locked(file, offset):
    answer = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack("hhqqi", fcntl.F_RDLCK, 0, offset, 1, 0))
    return struct.unpack_from("h", answer)[0] != fcntl.F_UNLCK


@pytest.mark.large
def test_the_cap_holds_when_every_stack_is_deep_and_new(lab):
    cap = 1 << 20

    def has_turned_over():
        assert disk_bytes(lab) <= cap
        return lab.sql("SELECT 1 WHERE (SELECT min(id) FROM bucket) > 3")
    with lab.watch(lab.start(program("maze")).pid, "--rate", 49, "--max-size", "1M") as pmpd:
        wait_for(has_turned_over)
    assert pmpd.errors() == ""
    assert_whole(lab)


LOCK_ALL = """
import fcntl, glob, sys
files = []
for path in glob.glob("pmp.db*"):
    try:
        files.append(open(path))
        fcntl.lockf(files[-1], fcntl.LOCK_SH)
    except PermissionError:
        pass
print("ready", len(files), flush=True)
sys.stdin.read()
"""


def lock_as_reader(lab):
    """Another user, who can only read, puts a read lock on all of every file that opens."""
    user = ordinary_user()
    lab.start(sys.executable, "-c", LOCK_ALL, user=user.pw_uid, group=user.pw_gid, ready="ready 3")


def test_a_reader_cannot_stop_recording_by_locking_the_files(lab, busy):
    need_root()
    lab.db.touch()
    lab.db.chmod(0o644)
    lab.pmpd("sample", busy, "--for", 0)
    lock_as_reader(lab)
    with lab.watch(busy) as pmpd:
        wait_for(lambda: watched(lab) and lab.recorded("sixty"))
        await_heartbeats(lab, 1)
        assert len(lab.json("status")["recorders"]) == 1
    assert pmpd.errors() == ""
    assert_whole(lab)


def test_a_lock_file_that_readers_could_open_is_replaced(lab, busy):
    lock = lab.dir / "pmp.db-lock"
    lock.touch()
    lock.chmod(0o640)
    with open(lock) as held:
        fcntl.lockf(held, fcntl.LOCK_SH)
        lab.pmpd("sample", busy, "--for", 0)
    assert lab.threads() and mode(lock) == 0o600


@pytest.mark.large
def test_a_reader_that_never_finishes_only_delays_recording(lab, busy):
    with lab.watch(busy, "--max-size", "768K") as pmpd:
        wait_for(lab.samples)
        with connect(lab) as db:
            db.execute("BEGIN")
            db.execute("SELECT * FROM run").fetchall()
            wait_for(lambda: RECOVERY in pmpd.errors())
            await_heartbeats(lab, 5)
            assert disk_bytes(lab) <= 768 << 10
            assert pmpd.errors().count("results cannot be trusted") == 1
            assert (lab.dir / "pmp.db-lock").stat().st_size >= 2  # What tells pmp's own readers.
            # So small a log is overwritten often, and pmp then says to try again.
            top = wait_for(lambda: lab.pmp("top", "--json", status=None).stdout)
            assert json.loads(top)["rows"]
    assert counter(lab, "dropped") == 0
    assert_whole(lab)


def foreign_database(lab):
    with connect(lab) as db:
        db.execute("CREATE TABLE precious(x)")


def overwritten(offset, size):
    def damage(lab):
        lab.pmpd("watch", "--", "true")
        for companion in lab.dir.glob("pmp.db-*"):
            companion.unlink()
        with open(lab.db, "r+b") as file:
            file.seek(offset)
            file.write(b"\x55" * size)
    return damage


@pytest.mark.parametrize("spoil, message", [
    (lambda lab: lab.db.write_text("notes\n"), "not a pmp database"),
    (foreign_database, "not a pmp database"),
    (overwritten(60, 4), "newer pmp"),
    (overwritten(100, 4000), "corrupt"),
    (overwritten(8192, 60000), "corrupt"),
], ids=["text", "foreign", "newer", "schema", "tables"])
def test_a_file_that_is_not_sound_is_reported_and_left_untouched(lab, busy, spoil, message):
    spoil(lab)
    before = lab.db.read_bytes()
    assert message in lab.pmpd("sample", busy, "--for", 0.1, status=1).stderr
    assert message in lab.pmpd("prune", status=1).stderr
    lab.pmp("top", status=1)
    assert lab.db.read_bytes() == before


def test_triggers_and_views_in_a_database_are_never_run(lab, busy):
    lab.pmpd("sample", busy, "--for", 0.2)
    with connect(lab) as db:
        db.execute("CREATE TRIGGER t AFTER INSERT ON run BEGIN DELETE FROM run; END")
    lab.pmpd("sample", busy, "--for", 0.2)
    assert len(lab.sql("SELECT id FROM run")) >= 2
    with connect(lab) as db:
        db.executescript("DROP TABLE notice; CREATE VIEW notice(process, text) AS SELECT 1, 'x'")
    assert "view" in lab.pmp("top", status=1).stderr


@pytest.mark.parametrize("name", [":memory:", "file:a?mode=ro", "100% #1.db"])
def test_any_file_name_is_just_a_file_name(lab, busy, name):
    wait_for(lambda: lab.pmpd("sample", busy, "--for", 0.2, "--db", name)
             and lab.json("top", "--db", name)["samples"])
    assert (lab.dir / name).stat().st_size


def test_a_copy_of_the_main_file_answers_from_a_read_only_folder(user_lab):
    lab = user_lab
    lab.pmpd("sample", lab.start(program("split")).pid, "--for", 0.3)
    folder = lab.dir / "copy"
    folder.mkdir()
    shutil.copyfile(lab.db, folder / "pmp.db")
    folder.chmod(0o555)
    assert lab.json("top", "--db", folder / "pmp.db")["rows"] == lab.json("top")["rows"] != []
    folder.chmod(0o755)


def test_a_personal_database_is_private_whatever_the_umask(user_lab):
    lab = user_lab
    lab.pmpd("watch", "--", "true", env={"PMP_DB": None}, umask=0)
    folder = lab.dir / "state" / "pmp"
    assert mode(folder) == 0o700
    assert [mode(path) for path in folder.iterdir()] == [0o600] * 4


def test_the_group_can_read_the_system_database_with_or_without_pmpd(lab, busy):
    user, gid = ordinary_user(), max(group.gr_gid for group in grp.getgrall()) + 1
    (lab.dir / "group").write_text(f"pmp:x:{gid}:\n")
    _, enter = in_mount_namespace(
        lab, "mount -t tmpfs -o mode=755 none /var/lib && mount --bind group /etc/group")
    env, pmp = {"PMP_DB": None}, shutil.copy(lab.pmp_path, lab.dir)

    def query(groups):
        return lab.run(*enter, "setpriv", "--reuid", user.pw_uid, "--regid", user.pw_gid, groups,
                       pmp, "top", env=env, status=None)
    with lab.start(*enter, lab.pmpd_path, "watch", busy, env=env, ready=None):
        wait_for(lambda: "sixty" in query(f"--groups={gid}").stdout)
    assert "sixty" in query(f"--groups={gid}").stdout
    assert "usermod -aG pmp" in query("--clear-groups").stderr
    modes = lab.run(*enter, "sh", "-c", "stat -c '%a %u:%G' /var/lib/pmp/*").stdout
    # The second is the lock file.
    assert modes.splitlines() == ["640 0:pmp", "600 0:pmp", "640 0:pmp", "640 0:pmp"]


@pytest.mark.parametrize("planted", ["d", "d/db", "d/db-wal", "d/db-shm", "d/db-lock"])
def test_root_follows_no_symlink_of_another_user(lab, busy, planted):
    need_root()
    victim = lab.dir / "victim"
    victim.mkdir()
    (victim / "file").touch()
    if planted != "d":
        (lab.dir / "d").mkdir()
        lab.pmpd("watch", "--db", "d/db", "--", "true")
        (lab.dir / planted).unlink()
    (lab.dir / planted).symlink_to(victim if planted == "d" else victim / "file")
    os.lchown(lab.dir / planted, ordinary_user().pw_uid, -1)
    assert "symlink" in lab.pmpd("sample", busy, "--for", 0, "--db", "d/db", status=1).stderr
    assert [(path.name, path.stat().st_size) for path in victim.iterdir()] == [("file", 0)]


def test_ones_own_symlinks_are_followed(any_lab):
    lab = any_lab
    lab.run("sh", "-c", "mkdir real && ln -s real folder && ln -s folder/../real/x.db pmp.db")
    lab.pmpd("watch", "--", "sleep", 0.2)
    assert (lab.dir / "real" / "x.db").exists() and lab.threads()


@pytest.mark.parametrize("option", ["--db", "--config", "--pidfile"])
def test_only_regular_files_are_opened(lab, option):
    os.mkfifo(lab.dir / "fifo")
    target = [] if option == "--pidfile" else [lab.start(program("family")).pid]
    assert "not a regular file" in lab.pmpd("sample", *target, option, "fifo", status=1).stderr

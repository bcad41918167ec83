"""Choosing the processes to record."""
import os
import resource
import shlex
from pathlib import Path

import pytest
from harness import need_root, program, skip, wait_for
from recording import await_heartbeats, ever_watched, is_running, named, unique_name, watched


def test_a_name_selects_every_process_of_that_name_and_no_other(any_lab):
    lab, name = any_lab, unique_name()
    path = named(lab, name)
    chosen = {lab.start(path).pid, lab.start(path).pid}
    lab.start(named(lab, name + "x"))
    lab.pmpd("sample", name, "--for", 0)
    assert ever_watched(lab) == chosen
    assert {thread["pid"] for thread in lab.threads(name)} == chosen


def test_a_name_may_be_longer_than_the_kernel_keeps(lab):
    name = unique_name(24)
    target = lab.start(named(lab, name))
    lab.start(named(lab, name[:20]))
    lab.pmpd("sample", name, "--for", 0)
    assert ever_watched(lab) == {target.pid}


@pytest.mark.parametrize("option", ["--name", "--match", "--pidfile"])
def test_a_service_is_picked_up_when_it_starts_and_when_it_restarts(lab, option):
    name = unique_name()
    path, pidfile = named(lab, name), lab.dir / "service.pid"
    with lab.watch(option, pidfile if option == "--pidfile" else name) as pmpd:
        wait_for(lambda: "waiting" in pmpd.errors())
        for _ in range(2):
            service = lab.start(path)
            pidfile.write_text(f"{service.pid}\n")
            wait_for(lambda: watched(lab) == {service.pid})
            service.stop()


def test_a_process_is_selected_once_it_executes_the_program(lab):
    name = unique_name()
    shell = lab.start("sh", "-c", f"echo ready; read line; exec {named(lab, name)}")
    with lab.watch(name):
        await_heartbeats(lab, 1)
        assert not watched(lab)
        shell.send()
        wait_for(lambda: watched(lab) == {shell.pid})


def test_match_selects_neither_pmpd_nor_the_shells_that_started_it(lab):
    word = unique_name()
    target = lab.start(program("family"), 0, word)
    inner = f"{lab.pmpd_path} sample --for 0.3 --match \"$0\" | cat; true"
    lab.run("sh", "-c", f"sh -c {shlex.quote(inner)} {word}; true")
    assert ever_watched(lab) == {target.pid}


@pytest.mark.parametrize("text", ["{}", " {} \r\n", "\ufeff{}\r\n", '"{}"\n', "\n{}\n/pg\n5432\n"])
def test_an_untidy_pidfile_reads_like_a_clean_one(lab, text):
    target = lab.start(program("family"))
    (lab.dir / "pid").write_text(text.format(target.pid))
    lab.pmpd("sample", "--pidfile", "pid", "--for", 0)
    assert ever_watched(lab) == {target.pid}


@pytest.mark.parametrize("text", ["", "0\n", "-1\n", "12 34\n", "12abc\n", "99999999999999\n"])
def test_a_pidfile_without_a_pid_is_an_error(lab, text):
    (lab.dir / "pid").write_text(text)
    errors = lab.pmpd("sample", "--pidfile", "pid", status=1).stderr
    assert "does not start with a process id" in errors


def test_a_pidfile_older_than_its_process_is_stale(lab):
    target = lab.start(program("family"))
    (lab.dir / "pid").write_text(str(target.pid))
    os.utime(lab.dir / "pid", (1e9, 1e9))
    assert "stale" in lab.pmpd("sample", "--pidfile", "pid", status=1).stderr


@pytest.fixture(params=["cgroup", "cgroup2"])
def cgroup(request):
    """A new group named like a unit, with one below it."""
    need_root()
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    usable = [Path(mount[1]) for mount in mounts if mount[2] == request.param
              and "cpuset" not in mount[3] and os.access(mount[1], os.W_OK)]
    if not usable:
        skip(f"no writable {request.param} hierarchy")
    group = usable[-1] / f"{unique_name()}.service"
    (group / "inner").mkdir(parents=True)
    yield group
    (group / "inner").rmdir()
    group.rmdir()


def test_cgroups_and_units_select_their_members_in_both_programs(cgroup, lab):
    members = [lab.start(program("family")) for _ in range(2)]
    lab.start(program("family"))
    for member, group in zip(members, (cgroup, cgroup / "inner")):
        (group / "cgroup.procs").write_text(str(member.pid))
    forms = [("--cgroup", f"{cgroup}/"), ("--cgroup", cgroup.name), ("--unit", cgroup.stem)]
    for index, form in enumerate(forms):
        lab.db = lab.dir / f"{index}.db"
        lab.pmpd("sample", *form, "--for", 0, "--db", lab.db)
        assert ever_watched(lab) == {member.pid for member in members}
        assert {thread["pid"] for thread in lab.threads(*form)} == ever_watched(lab)
    lab.pmpd("sample", "--cgroup", cgroup.stem, status=1)


def test_children_old_and_new_are_followed_unless_that_is_declined(lab):
    parent = lab.start(program("family"), 2)
    lab.pmpd("sample", parent.pid, "--no-children", "--for", 0)
    assert ever_watched(lab) == {parent.pid}
    with lab.watch(parent.pid):
        wait_for(lambda: len(watched(lab)) == 3)
        parent.send()
        wait_for(lambda: len(watched(lab)) == 5)
        parent.stop()
        wait_for(lambda: len(watched(lab)) == 4)


def test_a_child_that_has_exited_is_passed_over_in_silence(lab):
    parent = lab.start("sh", "-c", "sleep 0.1 & echo ready $!; exec sleep 1000")
    child = int(parent.expect(r"ready (\d+)")[1])
    wait_for(lambda: not is_running(child))
    assert lab.pmpd("sample", parent.pid, "--children", "--for", 0).stderr == ""
    assert "zombie" in lab.pmpd("sample", child, status=1).stderr


def usual_file_limit():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 4096))


def test_300_workers_are_recorded_under_the_usual_file_limit(lab):
    parent = lab.start(program("family"), 300)
    result = lab.pmpd("sample", parent.pid, "--children", "--for", 0.3,
                      preexec_fn=usual_file_limit)
    assert result.stderr == ""
    stacks = [[frame["function"] for frame in thread["stack"]] for thread in lab.threads()]
    assert sum("worker_waits" in stack for stack in stacks) == 300


def test_10000_threads_are_recorded_under_the_usual_file_limit(lab):
    target = lab.start(program("crowd"), 10000)
    lab.record(target.pid, preexec_fn=usual_file_limit,
               until=lambda: len(lab.sql("SELECT thread FROM latest")) > 10000)
    whole = lab.sql("SELECT thread FROM latest JOIN stack ON stack.id = stack WHERE NOT cut")
    assert len(whole) >= 10000


def test_a_child_that_cannot_be_inspected_is_only_a_warning(user_lab):
    secret = named(user_lab, unique_name())
    secret.chmod(0o111)  # A program that its user cannot read is not dumpable.
    shell = user_lab.start("sh", "-c", f"{secret}; true")
    result = user_lab.pmpd("watch", shell.pid, "--children", "--for", 0.2)
    assert "not dumpable" in result.stderr
    assert ever_watched(user_lab) == {shell.pid}


def test_a_target_that_never_appears_is_a_failure(lab):
    name = unique_name()
    assert f"no process is named '{name}'" in lab.pmpd("sample", name, status=1).stderr
    assert "No such process" in lab.pmpd("watch", 2**22 + 1, status=1).stderr
    assert not lab.db.exists()
    assert "nothing was recorded" in lab.pmpd("watch", name, "--for", 0.1, status=1).stderr


def test_one_process_has_one_recorder_and_the_other_takes_over(lab):
    name = unique_name()
    target = lab.start(named(lab, name))
    (lab.dir / "conf").write_text(f"[service]\nname = {name}\n")
    first = lab.watch(target.pid)
    wait_for(lambda: watched(lab))
    assert "already recording" in lab.pmpd("watch", target.pid, status=1).stderr
    assert lab.pmpd("sample", target.pid).stderr == ""
    with lab.watch("--config", "conf") as second:
        wait_for(lambda: "already recording" in second.errors())
        assert first.stop() == 0
        wait_for(lambda: watched(lab) == {target.pid})


def with_blocked_file(lab, pid, name):
    """A prefix for a command, for which opening /proc/PID/NAME blocks. Nobody else is affected."""
    need_root()
    os.mkfifo(lab.dir / "fifo")
    script = f'mount --bind fifo /proc/{pid}/{name} && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", script, "-"]
    if lab.run(*prefix, "true", status=None).returncode:
        skip("cannot mount in a namespace")
    return prefix


def test_a_process_whose_command_line_blocks_hides_no_other(lab):
    word = unique_name()
    hung, target = lab.start(program("family")), lab.start(program("family"), 0, word)
    blocked = with_blocked_file(lab, hung.pid, "cmdline")
    lab.run(*blocked, lab.pmpd_path, "sample", "--match", word, "--for", 0)
    assert ever_watched(lab) == {target.pid}


@pytest.mark.parametrize("name", ["cmdline", "maps"])
def test_a_target_whose_proc_file_blocks_delays_no_other(lab, name):
    hung, busy = lab.start(program("family")), lab.start(program("split"))
    blocked = with_blocked_file(lab, hung.pid, name)
    with lab.start(*blocked, lab.pmpd_path, "watch", hung.pid, busy.pid, "--rate", 50, ready=None):
        wait_for(lambda: lab.samples() > 60)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_process_that_exits_between_bursts_is_noted_as_gone(lab, restarted):
    name = unique_name()
    path = named(lab, name)
    stays, leaves = lab.start(program("family")), lab.start(path)
    lab.pmpd("sample", name, stays.pid, "--for", 0)
    leaves.stop()
    if restarted:
        lab.start(path)
    lab.pmpd("sample", name, "--for", 0, status=0 if restarted else 1)
    assert lab.sql("SELECT pid FROM process WHERE exited_us") == [(leaves.pid,)]


def test_a_long_command_line_is_matched_and_an_endless_one_is_said_to_be_cut(lab):
    name = unique_name()
    lab.start(program("layers"), 1, "x" * 30000, name, "y" * 60000)
    lab.record("--match", name, "--whole-commands", until=lambda: lab.samples() >= 5)
    [row] = lab.json("top", "--by", "process", "--whole-commands")["rows"]
    assert row["command"].endswith("yyy...[cut]")
    assert "command line was too long" in lab.pmp("top", "--whole-commands").stdout

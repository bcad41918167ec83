"""pmp dump CORE and pmp stuck CORE, on real cores."""
import json
import os
import re
import resource
import shutil
import signal
import struct
from pathlib import Path

import pytest

from harness import PROGRAMS, functions, need, need_root, program, skip, wait_for

WAITERS = {"debit", "credit", "audit"}


def start(lab, *argv):
    """Returns once every thread has gone to sleep for good."""
    target = lab.start(*argv)

    def switches():
        return [(task / "schedstat").read_text()
                for task in Path(f"/proc/{target.pid}/task").iterdir()]

    wait_for(lambda: (before := switches()) and set(target.thread_states().values()) == {"S"}
             and before == switches())
    return target


def by_gcore(lab, pid):
    lab.run(need("gcore"), "-o", "core", pid)
    return lab.dir / f"core.{pid}"


def by_kernel(lab, target, end=lambda target: target.signal(signal.SIGABRT)):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if pattern.startswith(("|", "@")) or "/" in pattern:
        skip(f"kernel.core_pattern is '{pattern}', which puts no file in the working directory")
    _, most = resource.prlimit(target.pid, resource.RLIMIT_CORE)
    if most != resource.RLIM_INFINITY:
        skip("the size of cores is limited")
    resource.prlimit(target.pid, resource.RLIMIT_CORE, (most, most))
    before = set(lab.dir.iterdir())
    end(target)
    target.wait()
    core, = set(lab.dir.iterdir()) - before
    return core


@pytest.fixture(params=["kernel", "gcore"])
def dump_core(request, lab):
    """A function that takes a core of a process."""
    if request.param == "gcore":
        return lambda target: by_gcore(lab, target.pid)
    return lambda target: by_kernel(lab, target)


def copy_of_crossed(lab, flags=None):
    (lab.dir / "bin").mkdir()
    return Path(shutil.copy(program("crossed", flags=flags), lab.dir / "bin"))


def stacks(threads):
    return {thread["tid"]: [(frame["function"], frame["line"]) for frame in thread["stack"]]
            for thread in threads}


def names(result):
    return {name for thread in json.loads(result.stdout)["threads"]
            for name in functions(thread["stack"])}


def verdicts(lab, *args):
    report = lab.json("stuck", *args, status=2)
    return sorted((finding["verdict"], name) for finding in report["findings"]
                  for name in WAITERS & set(functions(finding["stack"])))


@pytest.mark.parametrize("flags", ["-O2 -g", "-O0 -g -static", "-O2 -g -fuse-ld=lld"])
def test_a_core_has_the_stacks_of_the_live_process(lab, dump_core, flags):
    target = start(lab, program("crossed", flags=flags))
    live = stacks(lab.json("dump", target.pid)["threads"])
    result = lab.pmp("dump", dump_core(target), "--json")
    assert stacks(json.loads(result.stdout)["threads"]) == live
    assert WAITERS < names(result)
    assert result.stderr == ""
    assert not lab.db.exists()


def test_a_mutex_cycle_is_a_deadlock(lab, dump_core):
    core = dump_core(start(lab, program("crossed")))
    assert verdicts(lab, core) == [("blocked", "audit"), ("deadlock", "credit"),
                                   ("deadlock", "debit")]
    text = lab.pmp("stuck", core.name, status=2).stdout
    assert "accounts" in text and "ledger" in text


def test_owners_are_found_in_a_core_taken_from_outside_a_container(lab):
    need_root()
    outer = lab.start(need("unshare"), "--pid", "--fork", "--kill-child", program("crossed"))
    pid = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
    wait_for(lambda: sum(thread["activity"] == "lock" and "ready_to_lock" not in str(thread)
                         for thread in lab.json("dump", pid)["threads"]) == 3)
    assert ("deadlock", "debit") in verdicts(lab, by_gcore(lab, pid))


def test_a_core_is_neither_replaced_nor_taken_for_a_process(lab):
    core = by_gcore(lab, start(lab, program("crossed")).pid)
    size = core.stat().st_size
    assert "left untouched" in lab.pmp("stuck", core, "-o", core, status=2).stderr
    assert core.stat().st_size == size
    assert "`pmp dump`" in lab.pmp("top", core, status=2).stderr
    assert "No such file" in lab.pmp("stuck", f"{core}0", status=3).stdout


def test_a_core_with_no_cycle_is_not_called_ok(lab):
    core = by_gcore(lab, start(lab, program("crowd")).pid)
    assert "UNKNOWN" in lab.pmp("stuck", core, status=3).stdout
    assert "exited" not in lab.pmp("dump", core).stdout


def test_python_frames_are_those_of_the_live_process(lab, dump_core):
    target = start(lab, "/usr/bin/python3", PROGRAMS / "pythons.py", "sleepers")
    live = stacks(lab.json("dump", target.pid)["threads"])
    threads = lab.json("dump", dump_core(target))["threads"]
    assert stacks(threads) == live
    assert all(any(frame["module"] == "[python]" for frame in thread["stack"])
               for thread in threads)


@pytest.mark.parametrize("crash", ["null", "wild", "overflow"])
def test_a_crash_shows_its_signal_and_where_it_was(lab, crash):
    target = start(lab, program("crossed"), crash)
    resource.prlimit(target.pid, resource.RLIMIT_STACK, (1 << 20, 1 << 20))
    core = by_kernel(lab, target, lambda target: target.send(""))
    assert f"signal 11 (Segmentation fault) in thread {target.pid}" in lab.pmp("dump", core).stdout
    thread, = lab.json("dump", core, "--tid", target.pid)["threads"]
    stack = functions(thread["stack"])
    assert stack[0] == ("overflow" if crash == "overflow" else "serve")
    assert [name for name in stack if name != "overflow"][:2] == ["serve", "main"]


@pytest.mark.parametrize("packer", ["zstd", "xz", "lz4"])
def test_a_compressed_core_of_any_age_reads_as_the_plain_one(lab, packer):
    core = by_kernel(lab, start(lab, program("crossed")))
    packed = lab.dir / "stored"
    packed.write_bytes(lab.run(need(packer), "-1c", core, text=False).stdout)
    os.utime(packed, (10**9, 10**9))
    (lab.dir / "tmp").mkdir()
    report = lab.json("dump", packed.name, env={"TMPDIR": lab.dir / "tmp"})
    assert stacks(report["threads"]) == stacks(lab.json("dump", core)["threads"])
    assert report["at"].startswith("2001-09-")
    assert not list((lab.dir / "tmp").iterdir())
    os.truncate(packed, packed.stat().st_size * 3 // 4)
    assert "cut short" in lab.pmp("dump", packed, status=None).stderr


def test_a_program_that_has_moved_is_found_again(lab, dump_core):
    path = copy_of_crossed(lab)
    core = dump_core(start(lab, path))
    moved = path.rename(lab.dir / "renamed")
    result = lab.pmp("dump", core, "--json")
    assert f"{path} is missing" in result.stderr and "--exe" in result.stderr
    assert not WAITERS & names(result)
    assert WAITERS < names(lab.pmp("dump", core, "--exe", moved, "--json"))
    in_root = lab.dir / "root" / path.relative_to("/")
    in_root.parent.mkdir(parents=True)
    moved.rename(in_root)
    assert WAITERS < names(lab.pmp("dump", core, "--sysroot", "root", "--json"))


@pytest.mark.parametrize("linking", ["", "-Wl,--build-id=none"])
def test_another_build_gives_no_names(lab, dump_core, linking):
    path = copy_of_crossed(lab, f"-O2 -g {linking}")
    core = dump_core(start(lab, path))
    assert WAITERS < names(lab.pmp("dump", core, "--json"))
    path.unlink()
    shutil.copy(program("crossed", flags=f"-O2 -g -Ddebit=WRONG {linking}"), path)
    result = lab.pmp("dump", core, "--json")
    doubt = "may not be" if linking else "is not"
    assert f"{path} {doubt} the build that was running" in result.stderr
    assert not {"WRONG", *WAITERS} & names(result)
    other = program("crossed", flags=f"-O1 -g {linking}")
    assert "not the build" in lab.pmp("dump", core, "--exe", other, status=1).stderr


def test_a_rebuild_without_a_build_id_is_not_believed_wherever_it_is(lab):
    flags = "-O2 -g -Wl,--build-id=none"
    path = copy_of_crossed(lab, flags)
    rebuilt = program("crossed", flags=f"{flags} -Ddebit=WRONG")
    core = by_gcore(lab, start(lab, path).pid)
    moved = path.rename(lab.dir / "moved")
    (lab.dir / "root").mkdir()
    other = shutil.copy(rebuilt, lab.dir / "root" / path.name)
    assert "newer than the core" in lab.pmp("dump", core, "--exe", other, status=1).stderr
    result = lab.pmp("dump", core, "--sysroot", "root", "--json")
    assert "newer than the core" in result.stderr and "WRONG" not in names(result)
    copy = shutil.copy(moved, lab.dir / "copy")
    lab.run("touch", "-r", core, copy)
    assert WAITERS < names(lab.pmp("dump", core, "--exe", copy, "--json"))


def test_a_cut_core_says_so_and_invents_nothing(lab, dump_core):
    core = dump_core(start(lab, program("crossed")))
    whole = stacks(lab.json("dump", core)["threads"])
    size = core.stat().st_size
    for length in size - 8192, size // 2, 40_000, 3000, 20, 0:
        os.truncate(core, length)
        result = lab.pmp("dump", core, "--json", status=None)
        assert "cut short" in result.stderr
        assert result.returncode in (0, 1)
        for tid, stack in stacks(json.loads(result.stdout or "{}").get("threads", [])).items():
            named = [frame for frame in stack if not re.match(r"\[|libc\.so|crossed$", frame[0])]
            assert named == whole[tid][:len(named)]


def test_what_is_no_core_of_this_machine_is_refused(lab):
    core = by_gcore(lab, start(lab, program("crossed")).pid)
    assert "not a core file" in lab.pmp("dump", program("crossed"), "--sysroot", "/",
                                        status=1).stderr
    assert "--exe" in lab.pmp("dump", program("crossed"), core, status=2).stderr
    with open(core, "r+b") as file:
        file.seek(18)
        file.write(struct.pack("<H", 22))  # EM_S390
    assert "another architecture" in lab.pmp("dump", core, status=1).stderr
    core.write_text("Segmentation fault (core dumped)\n" * 9)
    assert "not a core file" in lab.pmp("dump", core, status=1).stderr
    assert "not a core file" in lab.pmp("stuck", core, status=3).stdout


def test_a_file_that_has_a_processs_name_is_not_taken_for_a_core(lab):
    name = f"p{os.getpid()}"
    (lab.dir / "bin").mkdir()
    target = lab.start(shutil.copy(program("crossed"), lab.dir / "bin" / name))
    (lab.dir / name).write_text("its settings\n")
    assert {thread["pid"] for thread in lab.json("dump", name)["threads"]} == {target.pid}


def test_the_command_line_of_a_core_loses_its_secrets(lab):
    shutil.copy(program("crossed"), lab.dir)
    core = by_kernel(lab, start(lab, "./crossed", "--token=hunter2"))
    lab.pmpd("core", core, "--db", lab.db)
    assert lab.sql("SELECT command FROM process") == [("./crossed --token=***",)]
    assert "of its own" in lab.pmpd("core", core, "--db", lab.db, status=2).stderr

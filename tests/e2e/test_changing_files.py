"""Files that are deleted, replaced, elsewhere or damaged, and the worker that reads them."""
import os
import random
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import BUILD, functions, need, need_root, program, skip, wait_for
from harness.binaries import (LAYER_NAMES, LAYERS, by_build_id, children, copy, frames_of, helpers,
                              note_of, own_frames, record_once, split_off, start_asleep)

OTHER_BUILD = "-O0 -g -Dbottom=impostor"


def as_library(lab):
    """A launcher and the library that has the layers, main included."""
    library = copy(lab, program("layers", flags="-O2 -g -shared -fPIC"), "lib dir/liblayers.so")
    lab.dir.joinpath("lib dir").chmod(0o755)
    lab.run("gcc", "-o", "launcher", library)
    return lab.dir / "launcher", library


def replace(path):
    path.unlink()
    shutil.copy(program("layers", flags=OTHER_BUILD), path)


@pytest.mark.parametrize("change", [Path.unlink, replace])
def test_a_program_is_named_after_its_file_has_changed(any_lab, change):
    binary = copy(any_lab, program("layers"), "my app")
    target = start_asleep(any_lab, binary)
    change(binary)
    stack = record_once(any_lab, target.pid)["stack"]
    assert own_frames(stack) == LAYERS
    assert stack[-1]["module"] == "my app"


@pytest.mark.parametrize("change", [Path.unlink, replace])
def test_a_changed_library_is_unwound_and_never_misnamed(any_lab, change):
    launcher, library = as_library(any_lab)
    target = start_asleep(any_lab, launcher)
    change(library)
    thread = record_once(any_lab, target.pid)
    assert not thread["truncated"]
    names = [frame["function"] for frame in thread["stack"] if frame["module"] == library.name]
    if any_lab.user is None and os.geteuid() == 0:
        assert own_frames(thread["stack"]) == LAYERS
    else:  # Only what is mapped can be read, and that has only the exported names.
        assert [re.sub(r"0x\w+", "", name) for name in names] == ["liblayers.so+"] * 2 + ["main"]


def start_in_container(lab, set_up):
    need_root()
    namespaces = need("unshare"), "--mount", "--pid", "--fork", "--kill-child"
    if lab.run(*namespaces, "true", status=None).returncode:
        skip("namespaces are refused")
    (pid,) = children(lab.start(*namespaces, "sh", "-c", set_up).pid)
    return pid


def test_a_container_has_its_own_file_at_the_same_path(lab):
    copy(lab, program("layers", flags=OTHER_BUILD), "opt/app")
    split_off(lab, copy(lab, program("layers"), "theirs/app"), lab.dir / "theirs/x.dbg", link=True)
    pid = start_in_container(lab, "mount -t tmpfs - opt && mv theirs/* opt && exec opt/app")
    assert own_frames(record_once(lab, pid)["stack"]) == LAYERS


def test_a_container_has_its_own_debug_directory(lab):
    binary = copy(lab, program("layers", flags="-O2 -g -static"), "root/app")
    link = lab.dir / "root/usr/lib/debug" / by_build_id(lab, binary)
    link.parent.mkdir(parents=True)
    link.symlink_to("/kept/x.dbg")
    split_off(lab, binary, lab.dir / "root/kept/x.dbg")
    pid = start_in_container(lab, f"exec {need('chroot')} root /app")
    assert own_frames(record_once(lab, pid)["stack"]) == LAYERS


def section_extent(lab, binary, name):
    table = lab.run(need("readelf"), "-SW", binary).stdout
    fields = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", table)
    return int(fields[1], 16), int(fields[2], 16)


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize("name", [".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists"])
def test_corrupt_debug_information_leaves_the_names(lab, name):
    binary = copy(lab, program("layers"))
    offset, size = section_extent(lab, binary, name)
    overwrite(binary, offset, random.Random(name).randbytes(size))
    assert {name for name, _, _ in LAYER_NAMES} <= {name for name, _, _ in frames_of(lab, binary)}


def test_an_unknown_compression_gets_a_note(lab):
    binary = copy(lab, program("layers", flags="-O2 -g -gz"))
    overwrite(binary, section_extent(lab, binary, ".debug_info")[0], b"\x07")
    assert frames_of(lab, binary) == LAYER_NAMES
    assert "unknown compression" in note_of(lab, binary)
    assert "unknown compression" in lab.pmp("top", "--mode", "wall").stdout


def test_a_file_cut_off_before_its_section_headers_is_still_unwound(lab):
    binary = copy(lab, program("layers", flags="-O2 -g -rdynamic"))
    os.truncate(binary, section_extent(lab, binary, ".debug_info")[0])
    thread = record_once(lab, start_asleep(lab, binary).pid)
    assert not thread["truncated"] and "main" in functions(thread["stack"])


@pytest.mark.parametrize("seed", range(6))
def test_corrupt_unwind_tables_cost_only_that_module(lab, seed):
    binary = copy(lab, program("layers"))
    generator = random.Random(seed)
    offset, size = section_extent(lab, binary, ".eh_frame")
    for _ in range(size // 8):
        overwrite(binary, offset + generator.randrange(size), generator.randbytes(1))
    assert "pause" in functions(record_once(lab, start_asleep(lab, binary).pid)["stack"])


def test_files_truncated_under_pmpd_cost_nothing_else(lab):
    launcher, library = as_library(lab)
    debug_file = split_off(lab, library, library.with_suffix(".debug"), link=True)
    spinner = lab.start(launcher, 1)
    other = lab.start("sh", "-c", f"echo ready; read line; exec {program('known')}")
    with lab.watch(spinner.pid, other.pid, "--rate", 99):
        wait_for(lambda: lab.recorded("inner"))
        os.truncate(debug_file, 100)
        os.truncate(library, 0)
        other.send("")
        wait_for(lambda: any(frame["module"] == "known" and frame["function"] == "main"
                             for thread in lab.threads() for frame in thread["stack"]))
    assert not lab.sql("SELECT 1 FROM location WHERE symbol_quality < 0")


def worker_of(pmpd):
    return wait_for(lambda: next(
        (pid for pid, name in helpers(pmpd.pid).items() if name == "pmpd-symbols"), None))


@pytest.fixture
def late(lab):
    """A recording whose next new addresses come when `late.begin()` is called."""
    binary = copy(lab, program("layers"), "late")
    shell = lab.start("sh", "-c", f"echo ready; read line; exec {binary}")
    with lab.watch(shell.pid) as pmpd:
        wait_for(lambda: lab.recorded("read"))
        pmpd.begin = lambda: shell.send("")
        yield pmpd


def test_a_killed_worker_is_replaced(lab, late):
    os.kill(worker_of(late), signal.SIGKILL)
    late.begin()
    wait_for(lambda: lab.recorded("bottom", "inner"))


def test_the_worker_outlives_a_signal_to_the_whole_service(lab, late):
    worker = worker_of(late)
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        os.kill(worker, number)
    late.begin()
    wait_for(lambda: lab.recorded("bottom", "inner"))
    assert worker_of(late) == worker


def test_the_worker_has_no_privileges_and_no_other_descriptors(lab, late):
    need_root()
    proc = Path(f"/proc/{worker_of(late)}")
    status = dict(line.split(":\t") for line in (proc / "status").read_text().splitlines())
    assert "0" not in status["Uid"].split() + status["Gid"].split() + status["Groups"].split()
    assert int(status["CapPrm"], 16) == 0 and status["NoNewPrivs"] == "1"
    if b"__asan_init" not in (BUILD / "pmpd").read_bytes():
        assert status["Seccomp"] == "2"
        assert re.search(r"Max data size +2147483648", (proc / "limits").read_text())
    held = [os.readlink(fd) for fd in (proc / "fd").iterdir()]
    assert not [path for path in held if "pmp.db" in path or "anon_inode" in path]


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def test_the_worker_dies_with_pmpd(lab):
    pmpd = lab.watch(start_asleep(lab, program("layers")).pid)
    wait_for(lambda: lab.recorded("bottom"))
    worker = worker_of(pmpd)
    os.kill(worker, signal.SIGSTOP)
    pmpd.signal(signal.SIGKILL)
    wait_for(lambda: has_ended(worker))


@pytest.mark.large
def test_the_worker_leaves_when_idle_and_comes_back(lab, late):
    worker = worker_of(late)
    wait_for(lambda: worker not in helpers(late.pid))
    late.begin()
    wait_for(lambda: lab.recorded("bottom", "inner"))


@pytest.mark.large
def test_a_worker_that_hangs_is_replaced(lab, late):
    os.kill(worker_of(late), signal.SIGSTOP)
    late.begin()
    wait_for(lambda: lab.recorded("bottom", "middle"))


@pytest.mark.parametrize("name", ["liblayers.so", "lib\nlayers.so"])
def test_a_deleted_library_does_not_have_the_maps_read_at_every_tick(lab, name):
    library = copy(lab, program("layers", flags="-O2 -g -shared -fPIC"), name)
    lab.run("gcc", "-o", "launcher", library)
    target, trace = lab.start(lab.dir / "launcher", 1), lab.dir / "trace"
    pmpd = lab.start(need("strace"), "-f", "-e", "trace=openat", "-o", trace, lab.pmpd_path,
                     "watch", target.pid, "--rate", 49, ready=None,
                     env={"ASAN_OPTIONS": "detect_leaks=0"})
    before = wait_for(lab.samples)
    library.unlink()
    wait_for(lambda: lab.samples() > before + 100)
    target.stop()
    pmpd.wait()
    assert 2 <= trace.read_text().count('/maps"') < 10


def test_an_endless_function_name_is_cut_and_said_to_be(lab):
    binary = program("layers", flags=f"-O2 -g -Dbottom={'b' * 40000}")
    target = lab.start(binary, 1)
    lab.record(target.pid, until=lambda: lab.samples() >= 5)
    assert lab.json("top")["rows"][0]["function"].endswith("bbb...[cut]")
    assert "name was too long" in lab.pmp("top").stdout

"""Binaries, stacks and mappings that are made to hang pmpd, or to use up its memory."""
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import functions, need_root, program, skip, wait_for


def stack_of(lab, target):
    """Also checks that pmpd stayed small."""
    wait_for(lambda: set(target.thread_states().values()) == {"S"})
    with lab.watch(target.pid) as pmpd:
        wait_for(lambda: lab.recorded("sleep_here"))
        peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pmpd.pid}/status").read_text())
        assert int(peak_kb[0]) < 1 << 20
    thread, = lab.threads()
    names = functions(thread["stack"])
    return names[names.index("sleep_here") + 1:] + ["[cut]"] * thread["truncated"]


@pytest.mark.parametrize("kind, callers", [
    ("huge_register", ["huge_register", "main"]),
    ("looping_expression", ["looping_expression", "[cut]"]),
    ("many_candidates", ["recurse", "[cut]"]),
    ("many_mappings", ["many_mappings", "main"]),
])
def test_the_work_on_a_stack_is_bounded(any_lab, kind, callers):
    assert stack_of(any_lab, any_lab.start(program("crafted"), kind))[:2] == callers


def test_a_file_with_countless_unwind_tables_is_read_once(lab):
    path = Path(shutil.copy(program("crafted"), lab.dir))
    data = bytearray(path.read_bytes())
    offset, = struct.unpack_from("<Q", data, 0x28)
    count, names_index = struct.unpack_from("<HH", data, 0x3c)
    names_offset, = struct.unpack_from("<Q", data, offset + 64 * names_index + 24)
    name = data.index(b".eh_frame\0", names_offset) - names_offset
    size, most = 200 << 20, 0xfe00
    extra = struct.pack("<IIQQQQIIQQ", name, 1, 0, 0, 0, size, 0, 0, 1, 0)
    assert offset + 64 * count == len(data)
    struct.pack_into("<H", data, 0x3c, most)
    with open(path, "wb") as file:
        file.write(data + extra * (most - count))
        file.truncate(size)
    assert stack_of(lab, lab.start(path))[0] == "main"


def test_a_binary_that_cannot_be_read_stalls_only_its_own_process(lab):
    need_root()
    hung = lab.start(shutil.copy(program("crafted"), lab.dir), "hung_file")
    if "unsupported" in hung.output():
        skip("this kernel has no fanotify permission events")
    busy = lab.start(program("split"))
    lab.expect_blocked_threads()
    with lab.watch(hung.pid, busy.pid, "--rate", 49):
        wait_for(lambda: lab.recorded("sixty") and lab.samples() >= 20)
        assert not lab.recorded("hung_file")
        hung.kill()


def test_a_debug_file_that_cannot_be_opened_does_not_stop_naming(lab):
    need_root()
    path = shutil.copy(program("crafted"), lab.dir)
    lab.run("strip", "--strip-debug", path)
    shutil.copy(program("crafted"), f"{path}.debug")
    hung = lab.start(path, "hung_file", f"{path}.debug")
    if "unsupported" in hung.output():
        skip("this kernel has no fanotify permission events")
    lab.expect_blocked_threads()
    result = lab.pmp("dump", hung.pid)
    assert "hung_file" in result.stdout and "does not answer" in result.stderr

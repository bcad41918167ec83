"""The layers programs, the frames they should give, and ways to take them apart."""
import contextlib
import glob
import platform
import re
import shutil
from pathlib import Path

from .needs import need
from .process import wait_for
from .programs import find_source

HAS_LINK_REGISTER = platform.machine() == "aarch64"
PROTECTED = "-mbranch-protection=standard" if HAS_LINK_REGISTER else "-fcf-protection"


def marked_line(name, mark):
    lines = find_source(name).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// @{mark}"))


def expected(name, *frames):
    """Each frame is (function, the mark on its line, whether it is inlined)."""
    return [(function, marked_line(name, mark), inlined) for function, mark, inlined in frames]


LAYERS = expected("layers", ("bottom", "bottom", False), ("inner", "inner", True),
                  ("outer", "outer", True), ("middle", "middle", False), ("main", "main", False))
LAYER_NAMES = [(name, None, False) for name, _, inlined in LAYERS if not inlined]


def own_frames(stack):
    """From bottom to main, in the form of LAYERS."""
    frames = [(frame["function"], frame["line"], frame["inlined"]) for frame in stack]
    ends = [i for i, frame in enumerate(frames) if re.search(r"\b(bottom|main)$", frame[0])]
    first = next((i for i in ends if frames[i][0].endswith("bottom")), 0)
    last = next((i for i in ends if i > first), len(frames))
    return frames[first:last + 1]


def start_asleep(lab, *argv, **options):
    target = lab.start(*argv, **options)
    wait_for(lambda: ") S " in Path(f"/proc/{target.pid}/stat").read_text())
    return target


def record_once(lab, pid, *args, **options):
    """Records until there is a stack, and returns the main thread as `pmp dump` has it."""
    lab.record(pid, *args, until=lambda: lab.sql("SELECT 1 FROM latest"), **options)
    return next(thread for thread in lab.threads() if thread["tid"] == pid)


def frames_of(lab, binary, *args, **options):
    return own_frames(record_once(lab, start_asleep(lab, binary).pid, *args, **options)["stack"])


def copy(lab, binary, name="app"):
    path = lab.dir / name
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(binary, path)
    return path


def build_id(lab, binary):
    return re.search(r"Build ID: (\w+)", lab.run(need("readelf"), "-n", binary).stdout)[1]


def by_build_id(lab, binary):
    """Where a debug directory has this binary's debug file."""
    digits = build_id(lab, binary)
    return f".build-id/{digits[:2]}/{digits[2:]}.debug"


def split_off(lab, binary, debug_file, link=False):
    """Moves the symbols and debug information of `binary` into `debug_file`."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    lab.run(need("objcopy"), "--only-keep-debug", binary, debug_file)
    lab.run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * link, binary)
    return debug_file


def note_of(lab, binary):
    (note,), = lab.sql("SELECT note FROM module WHERE path = ?", str(binary))
    return note


def children(pid):
    """The names of a process's children, by PID."""
    found = {}
    for stat in map(Path, glob.glob("/proc/[0-9]*/stat")):
        with contextlib.suppress(OSError):
            head, _, tail = stat.read_text(errors="replace").rpartition(") ")
            if int(tail.split()[1]) == pid:
                found[int(stat.parent.name)] = head.partition("(")[2]
    return found


def helpers(pmpd_pid):
    """The same for the processes that pmpd's launcher has started."""
    return {pid: name for child in children(pmpd_pid) for pid, name in children(child).items()}

"""HotSpot as it is really run: no flags of ours, on each version and with each collector."""
import json
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, conda, functions, need, need_perf, need_root, wait_for
from harness.seeds import lie_about
from harness.stuck import ask_until, assert_stays_silent, describe

pytestmark = pytest.mark.large

KEEPER = "keeper of the index, with a long name: \u00e9\u4e16\U0001f600"
# Each thread of Waits.java that waits for another: for what, and for whom.
HOLDERS = {
    "post": ("a ReentrantLock", "audit"),
    "audit": ("the monitor of a java.lang.StringBuilder", "post"),
    "shape": ("the initialisation of class Waits$Circle", "circle"),
    "circle": ("the initialisation of class Waits$Shape", "shape"),
    "reader": ("a ReentrantReadWriteLock", KEEPER),
    "static": ("the monitor of class Waits", KEEPER),
    "notified": ("the monitor of a [I", KEEPER),
    "joiner": (None, KEEPER),
}
DEADLOCKED = {"post": "Waits.post", "audit": "Waits.audit", "shape": "Waits$Shape.<clinit>",
              "circle": "Waits$Circle.<clinit>"}


def tool(name, version=17):
    """Debian's JDK is 17."""
    return Path(need(name)).resolve() if version == 17 else conda(f"jdk{version}") / "bin" / name


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    sources = [path for path in (PROGRAMS / "java").glob("*.java") if path.stem != "Virtual"]
    subprocess.run([tool("javac"), "-J-XX:TieredStopAtLevel=1", "--release", "8", "-nowarn",
                    "-d", folder, *sources], check=True)
    return folder


def start(lab, classes, *args, version=17, java=None, under=()):
    return lab.start(*under, java or tool("java", version), "-Xmx32m", "-XX:-UsePerfData",
                     "-cp", classes, *args)


def start_waits(lab, classes, *flags, **options):
    return start(lab, classes, "-Xbatch", *flags, "Waits", **options)


def line_of(name, marker):
    lines = (PROGRAMS / "java" / name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {marker}"))


def java_frames(thread):
    return [(frame["function"], frame["line"] or None, Path(frame["file"] or "").name)
            for frame in thread["stack"]
            if frame["module"] == "[java]" and not frame["function"].startswith("[")]


def own_dump(target):
    """What jstack would print, which the JVM itself does at SIGQUIT. By the name of each thread."""
    target.signal(signal.SIGQUIT)
    target.expect("JNI global ref")
    threads = {}
    for name, body in re.findall(r'^"([^\n]*)" #\d+[^\n]*\n(.*?)\n\n', target.output(), re.M | re.S):
        frames = re.findall(r"^\tat (.*)\((?:[^()]*/)?([^():]*)(?::(\d+))?\)$", body, re.M)
        threads[name] = [(re.sub(r"(?<=\$\$Lambda)[^.]*|/\w+", "", function),
                          int(line) if line else None, file) for function, file, line in frames]
    return threads


def assert_frames_are_the_jvms_own(threads, target):
    """Returns how many frames that was."""
    ours = {thread["name"]: thread for thread in threads}
    # The JVM prints what is not ASCII in an encoding of its own.
    theirs = {KEEPER if name.startswith("keeper") else name: frames
              for name, frames in own_dump(target).items()}
    for name, frames in theirs.items():
        if frames:
            assert not ours[name]["truncated"], name
            assert [(function, line, line and file) for function, line, file
                    in java_frames(ours[name])] == [(function, line, line and file)
                                                    for function, line, file in frames], name
    return sum(map(len, theirs.values()))


def assert_deadlocks(answer):
    found = {finding["thread"]: finding["function"] for finding in answer["findings"]
             if finding["verdict"] == "deadlock"}
    assert found == DEADLOCKED, describe(answer)


def holders(lab):
    names = {thread["tid"]: thread["name"] for thread in lab.threads()}
    rows = lab.sql("SELECT tid, object, holder_tid FROM waits")
    return {names[tid]: (what, names.get(holder)) for tid, what, holder in rows
            if names.get(tid) in {*HOLDERS, "latch", "compiled"}}


def assert_waits_are_read(lab, target, pid=None):
    with lab.watch(pid or target.pid):
        try:
            wait_for(lambda: holders(lab) == HOLDERS, timeout=20)
        finally:
            assert holders(lab) == HOLDERS
    return lab.threads()


@pytest.mark.parametrize("version, flags", [
    (8, ""), (11, "-XX:-UseCompressedOops"), (17, "-XX:+UseG1GC"), (17, "-XX:+UseZGC"),
    (17, "-XX:+UseShenandoahGC -XX:-UseCompressedClassPointers"), (21, "-XX:+UseZGC"),
    (21, "-XX:+UseZGC -XX:+ZGenerational"), (25, "-XX:+UseZGC"),
    (25, "-XX:+UseParallelGC -XX:+UseCompactObjectHeaders")])
def test_frames_names_and_holders_are_the_jvms_own(lab, classes, version, flags):
    target = start_waits(lab, classes, *flags.split(), version=version)
    threads = assert_waits_are_read(lab, target)
    assert assert_frames_are_the_jvms_own(threads, target) > 80

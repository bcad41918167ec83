"""HotSpot as it is really run: no flags of ours, on each version and with each collector."""
import fcntl
import hashlib
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, conda, need, need_perf, need_root, program, skip, wait_for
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


def compile_java(sources, *flags, version=17):
    """The folder of the classes. They are kept, since under emulation javac takes minutes."""
    inputs = repr((flags, version, [path.read_text() for path in sources]))
    key = hashlib.sha256(inputs.encode()).hexdigest()[:16]
    folder = BUILD / "programs" / f"java-{key}"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            subprocess.run([tool("javac", version), "-J-XX:TieredStopAtLevel=1", "-proc:none",
                            "-J-XX:+UseSerialGC", "-nowarn", "-d", folder, *flags, *sources],
                           check=True)
            (folder / ".complete").touch()
    return folder


@pytest.fixture(scope="module")
def classes():
    sources = sorted(path for path in (PROGRAMS / "java").glob("*.java") if path.stem != "Virtual")
    return compile_java(sources, "--release", "8")


@pytest.fixture(scope="module")
def virtual_classes():
    return compile_java([PROGRAMS / "java/Virtual.java"], version=21)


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


def java_stacks(threads):
    return {thread["name"]: java_frames(thread) for thread in threads if java_frames(thread)}


def own_dump(target):
    """What jstack would print, which the JVM itself does at SIGQUIT. By the name of each thread."""
    target.signal(signal.SIGQUIT)
    target.expect("JNI global ref")
    threads = {}
    for name, body in re.findall(r'(?ms)^"([^\n]*)" #\d+[^\n]*\n(.*?)\n\n', target.output()):
        frames = re.findall(r"^\tat (.*)\((?:[^()]*/)?([^():]*)(?::(\d+))?\)$", body, re.M)
        threads[name] = [(re.sub(r"(?<=\$\$Lambda)[^.]*|/\w+", "", function),
                          int(line) if line else None, file) for function, file, line in frames]
    return threads


def assert_frames_are_the_jvms_own(threads, target):
    """Returns how many frames that was."""
    ours = {thread["name"]: thread for thread in threads}
    # The JVM prints what is not ASCII in an encoding of its own. Tomcat's utility threads take
    # turns to wait for its next tick.
    theirs = {KEEPER if name.startswith("keeper") else name: frames
              for name, frames in own_dump(target).items() if "Catalina-utility" not in name}
    for name, frames in theirs.items():
        if frames:
            assert not ours[name]["truncated"], name
            assert [(function, line, line and file) for function, line, file
                    in java_frames(ours[name])] == [(function, line, line and file)
                                                    for function, line, file in frames], name
    return sum(map(len, theirs.values()))


def assert_deadlocks(answer):
    found = {finding["name"]: finding["function"] for finding in answer["findings"]
             if finding["verdict"] == "deadlock"}
    assert found == DEADLOCKED, describe(answer)


def holders(lab):
    names = {thread["tid"]: thread["name"] for thread in lab.threads()}
    rows = lab.sql("SELECT tid, other_end.name, holder_tid FROM other_end "
                   "JOIN thread ON thread.id = other_end.thread "
                   "WHERE other_end.name NOTNULL OR holder_tid ORDER BY other_end.start_us")
    return {names[tid]: (what, names.get(holder)) for tid, what, holder in rows
            if names.get(tid) in {*HOLDERS, "latch", "compiled"}}


def assert_waits_are_read(lab, target, pid=None):
    with lab.watch(pid or target.pid):
        try:
            wait_for(lambda: holders(lab) == HOLDERS)
        finally:
            assert holders(lab) == HOLDERS
    return lab.threads()


def test_deadlocks_are_named_with_the_jvms_own_frames(lab):
    target = start_waits(lab, compile_java([PROGRAMS / "java/Waits.java"]), "-XX:+UseSerialGC",
                         "-XX:TieredStopAtLevel=1")
    with lab.watch(target.pid):
        answer = ask_until(lab, lambda answer: len(DEADLOCKED) == sum(
            finding["verdict"] == "deadlock" for finding in answer["findings"]))
    assert_deadlocks(answer)
    assert assert_frames_are_the_jvms_own(lab.threads(), target) > 80


@pytest.mark.parametrize("version, flags", [
    (8, ""), (11, "-XX:-UseCompressedOops"), (17, "-XX:+UseZGC"),
    (17, "-XX:+UseShenandoahGC -XX:-UseCompressedClassPointers"), (21, "-XX:+UseZGC"),
    (21, "-XX:+UseZGC -XX:+ZGenerational"), (25, "-XX:+UseZGC"),
    (25, "-XX:+UseParallelGC -XX:+UseCompactObjectHeaders")])
def test_frames_names_and_holders_are_the_jvms_own(lab, classes, version, flags):
    target = start_waits(lab, classes, *flags.split(), version=version)
    threads = assert_waits_are_read(lab, target)
    assert assert_frames_are_the_jvms_own(threads, target) > 80
    if version == 8 or "Compact" in flags:
        lie_about(lab, target.pid, rounds=40)


def copy_of_jdk(lab, change):
    """JDK 17's launcher, with a libjvm.so that `change` has made from the real one."""
    home, copy = tool("java").parent.parent, lab.dir / "jdk"
    lab.run("cp", "-rs", home, copy)
    for name in "bin/java", "lib/libjli.so", "lib/server/libjvm.so":
        (copy / name).unlink()
        shutil.copy(home / name, copy / name)
    change(copy / "lib/server/libjvm.so")
    return copy / "bin/java"


def test_a_stripped_jvm_in_a_container_has_its_deadlocks_named(lab, classes):
    need_root()
    java = copy_of_jdk(lab, lambda path: lab.run(need("strip"), "-R", ".gnu_debuglink", "-R",
                                                 ".note.gnu.build-id", path))
    outer = start_waits(lab, classes, java=java,
                        under=[need("unshare"), "--pid", "--mount-proc", "--kill-child"])
    with lab.watch(int(lab.run("pgrep", "-P", outer.pid).stdout)):
        answer = ask_until(lab, lambda answer: Counter(
            finding["verdict"] for finding in answer["findings"]) == {"deadlock": 4, "blocked": 2})
    assert_deadlocks(answer)
    assert {finding["name"]: finding["wait"] for finding in answer["findings"]} == {
        "post": "Java lock", "reader": "Java lock", "audit": "monitor", "static": "monitor",
        "shape": "class initialisation", "circle": "class initialisation"}
    assert not lab.recorded("ObjectMonitor::enter") and not lab.recorded("thread_native_entry")


def test_a_cycle_through_monitors_native_locks_and_two_processes_is_a_deadlock(lab, classes):
    library = program("java_mutexes", flags="-O2 -shared -fPIC")
    targets = [start(lab, classes, "Mutexes", library, own) for own in (0, 1)]
    for target in targets:
        target.send()
    expected = {(target.pid, function) for target in targets
                for function in ("Mutexes.report", "Java_Mutexes_lock")}
    with lab.watch(*(target.pid for target in targets)):
        ask_until(lab, lambda answer: expected == {
            (finding["pid"], finding["function"]) for finding in answer["findings"]
            if finding["verdict"] == "deadlock"})


def test_an_unknown_layout_gives_native_frames_and_one_notice(lab, classes):
    def rename_a_field(path):
        path.write_bytes(path.read_bytes().replace(b"_vm_major_version\0", b"_vm_major_vErsion\0"))
    target = start_waits(lab, classes, java=copy_of_jdk(lab, rename_a_field))
    lab.record(target.pid, until=lambda: lab.recorded("Unsafe_Park"))
    notice, = lab.sql("SELECT text FROM notice")
    assert "only native frames" in notice[0]
    assert not any(map(java_frames, lab.threads()))


def test_a_stopped_jvm_and_its_core_are_read(lab, classes):
    target = start_waits(lab, classes, "-XX:+UseSerialGC", "-XX:CompressedClassSpaceSize=4m",
                         "-XX:ReservedCodeCacheSize=8m", under=["env", "MALLOC_ARENA_MAX=1"])
    live = java_stacks(assert_waits_are_read(lab, target))
    lab.db.unlink()
    target.signal(signal.SIGSTOP)
    wait_for(lambda: set(target.thread_states().values()) == {"T"})
    lab.run(need("gcore"), "-o", "core", target.pid)
    core = lab.dir / f"core.{target.pid}"
    for source in target.pid, core:
        threads = lab.json("dump", source, env={"PMP_DB": None})["threads"]
        assert java_stacks(threads) == live
    assert_deadlocks(lab.json("stuck", core, status=2))


def running_stacks(lab, target, samples):
    """The main thread's, outermost first, with the share of each."""
    need_perf(lab)
    lab.record(target.pid, "--rate", 499, "--max-cpu", 50, until=lambda: lab.sql(
        "SELECT 1 FROM sample JOIN thread ON thread.id = sample.thread WHERE thread.name = 'main' "
        "GROUP BY thread.name HAVING sum(n) >= ?", samples))
    text = lab.pmp("export", "--mode", "cpu", "--format", "folded", "--thread", "main").stdout
    times = {stack: int(time) for stack, time in re.findall(r"(?m)^(.*) (\d+)$", text)}
    return {stack: time / sum(times.values()) for stack, time in times.items()}


def test_time_goes_to_the_methods_that_use_it(lab, classes):
    stacks = running_stacks(lab, start(lab, classes, "Split"), 700)
    for name, share in ("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1):
        under = f"Split.main;Split.round;Split.{name};Split.mix"
        assert sum(part for stack, part in stacks.items()
                   if stack.endswith(under)) == pytest.approx(share, abs=0.1)


def test_running_stacks_are_whole_and_the_jvms_own_work_is_told_apart(lab, classes):
    stacks = running_stacks(lab, start(lab, classes, "-XX:+UseG1GC", "Churn"), 500)
    assert sum(part for stack, part in stacks.items() if ";Churn.main" in stack) > 0.97
    text = lab.pmp("top").stdout
    assert "is JVM compilation" in text and "is JVM garbage collection" in text


@pytest.mark.parametrize("version", [17, 25])
@pytest.mark.parametrize("interpreted", ["caller", "callee"])
def test_calls_between_tiers_are_whole(lab, classes, interpreted, version):
    target = start(lab, classes, "-Xbatch", "-XX:CompileCommand=quiet",
                   f"-XX:CompileCommand=exclude,Tiers::{interpreted}", "Tiers", version=version)
    stacks = running_stacks(lab, target, 500)
    assert sum(part for stack, part in stacks.items() if "Tiers.main;Tiers.caller" in stack) > 0.97


def begin_work(lab, work, *targets):
    """Once pmpd has seen their pools idle."""
    wait_for(lab.samples)
    ask_until(lab, lambda answer: answer["watched_seconds"] >= 1)
    for target in targets:
        target.send(work)


def test_endless_jobs_are_named(lab, classes):
    need_perf(lab)
    expected = {(name, verdict, "observed", function, line_of("Jobs.java", marker))
                for name, verdict, function, marker in [
                    ("cold", "spinning", "Jobs.last", "walks"),
                    ("hot", "spinning", "Jobs.contains", "spins"),
                    ("worker", "long-call", "Jobs.crunch", "counts"),
                    ("sleeper", "blocked", "Jobs.awaitFlag", "polls")]}
    target = start(lab, classes, "-XX:CompileCommand=quiet",
                   "-XX:CompileCommand=exclude,Jobs::last", "Jobs")
    with lab.watch(target.pid):
        begin_work(lab, "endless", target)
        ask_until(lab, lambda answer: expected == {
            (finding["name"], finding["verdict"], finding["certainty"], finding["function"],
             finding["line"]) for finding in answer["findings"]})


def test_pools_with_more_short_jobs_than_they_can_do_are_healthy_and_not_slowed(lab, classes):
    need_perf(lab)
    target, trace = start(lab, classes, "Jobs"), lab.dir / "trace"
    lab.start(need("strace"), "-fv", "--seccomp-bpf", "-e", "trace=perf_event_open", "-o",
              trace, "-E", "ASAN_OPTIONS=detect_leaks=0", lab.pmpd_path, "watch",
              target.pid, "--db", lab.db, ready=None)
    begin_work(lab, "busy", target)
    assert_stays_silent(lab)
    assert lab.recorded("Jobs.crunch") and lab.recorded("Jobs.nap")
    # A breakpoint on data would slow every large copy that the thread makes.
    assert set(re.findall(r"bp_type=(\w+)", trace.read_text())) == {"HW_BREAKPOINT_X"}


def test_the_thread_that_holds_up_a_safepoint_is_named(lab, classes):
    def is_named(answer, pid):
        findings = [finding for finding in answer["findings"] if finding["pid"] == pid]
        causes = {(finding["verdict"], finding["function"], finding["line"])
                  for finding in findings if finding["name"] == "worker"}
        sleeper = [finding for finding in findings if finding["function"] == "Jobs.begin"]
        return (causes == {("long-call", "Jobs.grind", line_of("Jobs.java", "grinds"))}
                and re.search(r'waits for a safepoint, held by thread \d+ "worker"',
                              describe({**answer, "findings": sleeper})))
    targets = [start(lab, classes, "-XX:+UseSerialGC", "-Xbatch", "Jobs", version=version)
               for version in (8, 21)]
    with lab.watch(*(target.pid for target in targets)):
        begin_work(lab, "safepoint", *targets)
        ask_until(lab, lambda answer: all(is_named(answer, target.pid) for target in targets))


def jars(*patterns):
    found = [sorted(Path("/usr/share/java").glob(pattern)) for pattern in patterns]
    if not all(found):
        skip("Tomcat, Jetty or Netty is not installed")
    return [str(path) for paths in found for path in paths]


def test_idle_servers_are_idle_and_have_the_jvms_own_frames(lab):
    path = ":".join(jars("tomcat10-[a-hj-z]*[a-z].jar", "jetty9-io.jar", "jetty9-util.jar",
                         "jetty9-http.jar", "jetty9-server.jar",
                         "netty-[bcrt]*[a-z].jar", "servlet-api.jar"))
    target = lab.start(tool("java"), "-Xmx96m", "-XX:TieredStopAtLevel=1", "-cp", path,
                       PROGRAMS / "java/servers/Servers.java")
    with lab.watch(target.pid):
        assert_stays_silent(lab)
    threads = lab.threads()
    assert {"Tomcat pool", "Jetty pool", "Netty event loop", "Java pool"} <= {
        thread["wait"] for thread in threads}
    assert assert_frames_are_the_jvms_own(threads, target) > 200


@pytest.mark.parametrize("version", [21, 25])
def test_virtual_threads_are_read_on_and_off_their_carriers(lab, virtual_classes, version):
    need_perf(lab)
    target = start(lab, virtual_classes, "-XX:TieredStopAtLevel=1",
                   "-Djdk.virtualThreadScheduler.parallelism=2", "Virtual", 500, "spin",
                   version=version)
    expected = {("deadlock", "Virtual.takeBoth", line_of("Virtual.java", "deadlocks")),
                ("spinning", "Virtual.spin", line_of("Virtual.java", "spins"))}
    with lab.watch(target.pid):
        if version >= 24:
            ask_until(lab, lambda answer: re.search(
                r'StringBuilder, held by virtual thread \d+ "keeper"', describe(answer)))
        ask_until(lab, lambda answer: expected <= {
            (finding["verdict"], finding["function"], finding["line"])
            for finding in answer["findings"]})
    tasks = lab.json("dump")["tasks"]
    assert max(task["count"] for task in tasks) > 100
    assert sum(task["count"] for task in tasks) >= 503
    own = [(function, int(line)) for function, line in re.findall(r"^at (Virtual\S+) (\d+)$",
                                                                  target.output(), re.M)]
    assert own and own in [[(function, line) for function, line, file in java_frames(task)
                            if file == "Virtual.java"] for task in tasks]

"""One test's folder, database and processes."""
import contextlib
import ctypes
import itertools
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from .needs import need_safe_timers, skip, sysctl
from .paths import BUILD, ROOT
from .process import PATIENCE, Process, describe, wait_for
from .programs import program

PR_SET_PDEATHSIG, PR_SET_PTRACER = 1, 0x59616d61
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|\.[ch]:\d+:\d+: runtime error:")
UNWANTED = ("DEBUGINFOD_URLS", "NO_COLOR", "COLUMNS", "LINES", "NOTIFY_SOCKET")
EMULATED = "PMP_TEST_EMULATED" in os.environ
prctl = ctypes.CDLL(None).prctl


def functions(stack):
    return [frame["function"] for frame in stack]


def need_perf(lab):
    """Skips unless the lab's user may sample its own processes with perf events."""
    if lab.run(program("perf_allowed"), status=None).returncode:
        skip(f"perf events are refused (paranoid={sysctl('kernel.perf_event_paranoid')})")
    need_safe_timers()


def prepare_child():
    """It dies if the tests are killed, and Yama lets a pmpd that is not its ancestor read it."""
    prctl(PR_SET_PDEATHSIG, ctypes.c_long(signal.SIGKILL), 0, 0, 0)
    prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)
    # nohup and background jobs pass these on as ignored.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        signal.signal(number, signal.SIG_DFL)


class Lab:
    def __init__(self, user=None):
        """`user` is a pwd entry to run everything as, or None for ourselves."""
        self.user = user
        self.dir = Path(tempfile.mkdtemp(prefix="pmp-test-"))
        self.dir.chmod(0o755)
        self.db = self.dir / "pmp.db"
        self.env = {name: value for name, value in os.environ.items() if name not in UNWANTED}
        self.env.update(PMP_DB=str(self.db), XDG_STATE_HOME=str(self.dir / "state"),
                        UBSAN_OPTIONS="halt_on_error=1:print_stacktrace=1:exitcode=99",
                        # Removing a cancelled thread's signal stack trips ASan's own check.
                        ASAN_OPTIONS="exitcode=99:use_sigaltstack=0:"
                                     f"log_path={self.dir}/sanitizer")
        self._processes = []
        self._cleanups = []
        self._serial = itertools.count()
        if user:
            os.chown(self.dir, user.pw_uid, user.pw_gid)
            self.env.update(HOME=str(self.dir), USER=user.pw_name, LOGNAME=user.pw_name)
        self.pmp_path = self.reachable(BUILD / "pmp")
        self.pmpd_path = self.reachable(BUILD / "pmpd")

    def reachable(self, path):
        """`path`, or a copy if it is in the checkout, which another user may be unable to enter."""
        ours = isinstance(path, Path) and (BUILD in path.parents or ROOT in path.parents)
        if not (self.user and ours and path.is_file()):
            return path
        copy = self.dir / "copies" / path.parent.name / path.name
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        return copy

    def preloading(self, name):
        """The `env` in which a program has that library of tests/programs preloaded."""
        return dict(LD_PRELOAD=self.reachable(program(name, flags="-O2 -shared -fPIC")),
                    ASAN_OPTIONS=self.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0")

    def on_kernel(self, release):
        """The `env` in which a program is told that this is the kernel's release."""
        return dict(self.preloading("release"), KERNEL_RELEASE=release)

    def expect_blocked_threads(self):
        """LeakSanitizer stops every thread at exit, and would wait for ever for such a one."""
        self.env["ASAN_OPTIONS"] += ":detect_leaks=0"

    def _prepare(self, argv, env, options):
        defaults = dict(cwd=self.dir, env={**self.env, **(env or {})})
        defaults["env"] = {k: str(v) for k, v in defaults["env"].items() if v is not None}
        if self.user:
            defaults.update(user=self.user.pw_uid, group=self.user.pw_gid, extra_groups=[])
        argv = [word if isinstance(word, bytes) else str(self.reachable(word)) for word in argv]
        if EMULATED and not {"--max-cpu", "--config"} & set(argv):
            # There it takes far more than 2% of a core, and would lower its rate to almost nothing.
            for verb in "watch", "sample":
                if (str(self.pmpd_path), verb) in zip(argv, argv[1:]):
                    argv.insert(argv.index(verb) + 1, "--max-cpu=0")
        return argv, {**defaults, **options}

    def start(self, *argv, ready="ready", env=None, **options):
        """`env` adds variables, or removes those set to None. The rest is for Popen."""
        argv, options = self._prepare(argv, env, {"preexec_fn": prepare_child, **options})
        process = Process(argv, self.dir / f"log{next(self._serial)}", **options)
        self._processes.append(process)
        if ready:
            process.expect(ready)
        return process

    def run(self, *argv, status=0, env=None, **options):
        defaults = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, timeout=PATIENCE)
        if options.get("text", True):
            defaults.update(encoding="utf-8", errors="backslashreplace")
        if "input" not in options:
            defaults.update(stdin=subprocess.DEVNULL)
        argv, options = self._prepare(argv, env, {**defaults, **options})
        result = subprocess.run(argv, **options)
        assert not SANITIZER_REPORT.search(str(result.stderr)), result.stderr
        assert status in (None, result.returncode), (
            f"{argv} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
        return result

    def pmp(self, *args, **options):
        return self.run(self.pmp_path, *args, **options)

    def pmpd(self, *args, **options):
        return self.run(self.pmpd_path, *args, **options)

    def json(self, *args, **options):
        return json.loads(self.pmp(*args, "--json", **options).stdout)

    def watch(self, *args, **options):
        return self.start(self.pmpd_path, "watch", *args, ready=None, **options)

    def record(self, *args, until, **options):
        def done():
            alive = pmpd.alive()
            value = until()
            assert value or alive, f"pmpd exited with {pmpd.wait()}:\n{pmpd.errors()}"
            return value
        with self.watch(*args, **options) as pmpd:
            return wait_for(done, describe(until))

    def sql(self, query, *values):
        if not self.db.exists():
            return []
        with contextlib.closing(sqlite3.connect(f"{self.db.as_uri()}?mode=ro", uri=True)) as db:
            db.text_factory = lambda raw: raw.decode(errors="backslashreplace")
            if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                return []
            return db.execute(query, values).fetchall()

    def samples(self):
        """Captures stored so far, not counting threads in a long sleep."""
        return sum(n for n, in self.sql("SELECT coalesce(sum(n), 0) FROM sample"))

    def recorded(self, *names):
        """Whether all these functions have been seen and named."""
        return set(names) <= {name for name, in self.sql("SELECT raw_name FROM function")}

    def threads(self, *args):
        result = self.pmp("dump", *args, "--db", self.db, "--json", status=None)
        return json.loads(result.stdout)["threads"] if result.returncode == 0 else []

    def on_close(self, action):
        """For what a kill would leave behind, such as a server's shared memory."""
        self._cleanups.append(action)

    def close(self, show_errors=True):
        for action in self._cleanups:
            with contextlib.suppress(subprocess.TimeoutExpired):
                action()
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.wait()
        errors = [process.errors() for process in self._processes]
        errors += [path.read_text() for path in self.dir.glob("sanitizer.*")]
        shutil.rmtree(self.dir, ignore_errors=True)
        if show_errors:
            sys.stderr.write("".join(text[-4000:] for text in errors))
        assert not any(map(SANITIZER_REPORT.search, errors)), "a sanitizer reported an error"

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        # pytest tells a fixture nothing of a failure, but shows what it prints only after one.
        self.close(show_errors=failure or "PYTEST_CURRENT_TEST" in os.environ)

"""What the end-to-end tests and the benchmarks stand on.

Run tests with `./bootstrap test [--all] [PYTEST-ARGUMENT...]`, or, once built,
`/usr/bin/python3 -m pytest tests/e2e/test_NAME.py`. pmp and pmpd come from the folder in
$PMP_BUILD, by default ./build.

    from harness import program

    def test_the_hot_function_comes_first(lab):
        target = lab.start(program("split", flags="-O0 -g"))   # returns once it says "ready"
        lab.record(target.pid, "--rate", 99, until=lambda: lab.samples() >= 100)
        assert lab.json("top")["rows"][0]["function"] == "sixty"

Fixtures (conftest.py)
    lab        a Lab: a folder, a database in $PMP_DB, and processes that end with the test
    user_lab   the same, with everything run as an ordinary user
    any_lab    runs the test twice, as root and as an ordinary user
    route      runs the test twice: with --capture auto where that uses perf, and with ptrace
    quota      a cgroup with a tenth of a core; name it before the lab
    url        an empty fleet on two ClickHouse `shards`; see fleet.py
    made       a lab with a small database that is made by hand

A Lab (lab.py) has
    dir, db, env                  its folder, its database, the environment of its processes
    start(*argv, ready="ready")   a background Process; ready=None does not wait for a line
    run(*argv, status=0)          runs to the end and checks the status, unless that is None
    pmp(*args), pmpd(*args)       run() for our programs; lab.pmp_path and lab.pmpd_path
    json(*args)                   pmp ... --json, parsed
    watch(*args)                  `pmpd watch` in the background; `with` stops it and wants 0
    record(*args, until=)         watches until the condition holds, and returns what it gave
    sql(query, *values)           rows, or [] while there is no database yet
    samples(), recorded(name)     the number of samples; whether a function has been named
    threads(*args)                `pmp dump` as a list, or [] while there is nothing to show

A Process (process.py) has pid, output(), errors(), expect(regex), send(line), signal(number),
alive(), wait(), stop() and thread_states().

Functions
    program(name, cc=, flags=, libs=)   compiles tests/programs/NAME.{c,cc,rs,go}, cached
    wait_for(condition)                 polls until it is true, and returns its value
    functions(stack)                    the names in a JSON stack
    need("gdb"), need_root(), need_perf(lab), need_safe_timers(), conda("julia"), skip(reason)
                                        return what was asked for, or skip the test aloud

harness.servers starts Redis and PostgreSQL, and harness.shop a whole web service over them.
harness.host is a PID namespace, for --all and --host-wide: never run those outside one.

Mark a test that needs a large server or runtime with @pytest.mark.large. What ./bootstrap
installs is listed in packaging/dependencies/. A sanitizer report fails the test that caused it.
"""
from .lab import Lab, functions, need_perf
from .needs import conda, need, need_root, need_safe_timers, ordinary_user, skip, sysctl
from .paths import BUILD, PROGRAMS, ROOT
from .process import Process, free_port, wait_for
from .programs import program

__all__ = [
    "BUILD", "PROGRAMS", "ROOT", "Lab", "Process", "conda", "free_port", "functions", "need",
    "need_perf", "need_root", "need_safe_timers", "ordinary_user", "program", "skip", "sysctl",
    "wait_for",
]

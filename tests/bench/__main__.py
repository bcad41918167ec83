"""Measures pmp beside its peers, interleaved, and prints medians, ranges and ratios."""
import argparse
import importlib
import json
import os
import pkgutil
import subprocess
import sys
import time
import traceback
from pathlib import Path

import pytest

from harness import Lab

from .kit.report import Bench, describe_machine


def discover():
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = [module.name for module in modules if not module.ispkg and module.name[0] != "_"]
    return {name: importlib.import_module(f"bench.{name}") for name in names}


def parse_arguments(benchmarks):
    listing = "\n".join(f"  {name:<12}{module.__doc__.splitlines()[0]}"
                        for name, module in benchmarks.items())
    parser = argparse.ArgumentParser(
        "./bootstrap bench", description=__doc__, epilog=f"benchmarks:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    parser.add_argument("--rounds", type=int, help="repeats of each measurement (default: 3)")
    parser.add_argument("--quick", action="store_true",
                        help="one round at a small scale: shows that they run, and little else")
    parser.add_argument("--scale", type=int, default=1, metavar="N",
                        help="N times the processes or threads in host, hostwide, scale, wakers "
                             "and build; N times the pairs in throughput, pingpong, python and "
                             "suspects")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every value here")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(benchmarks):
        parser.error(f"no benchmark called {name}; there are: {', '.join(benchmarks)}")
    return arguments


def run_one(bench, name, module):
    """Whether it ran, or was skipped for a reason."""
    bench.begin(name, module.__doc__.splitlines()[0])
    try:
        with Lab() as lab:
            module.run(bench, lab)
    except pytest.skip.Exception as reason:
        print(f"  skipped: {reason}")
    except Exception:
        traceback.print_exc()
        return False
    return True


def isolate():
    """Starts again in a PID namespace, if that is allowed.

    pmpd searches /proc for children and for the other ends of pipes, so its cost would depend on
    whatever else the machine runs.
    """
    unshare = "unshare", "--pid", "--mount-proc", "--kill-child"
    if os.getppid() != 1 and not subprocess.run([*unshare, "true"], capture_output=True).returncode:
        # The shell stays, to reap orphans.
        os.execvp("unshare", [*unshare, "sh", "-c", '"$@"; exit', "sh", *sys.orig_argv])


def main():
    benchmarks = discover()
    arguments = parse_arguments(benchmarks)
    isolate()
    bench = Bench(arguments.rounds or (1 if arguments.quick else 3), arguments.quick,
                  arguments.scale)
    start = time.monotonic()
    print(describe_machine())
    broken = [name for name in arguments.names or benchmarks
              if not run_one(bench, name, benchmarks[name])]
    print(f"\n{bench.summary()} in {time.monotonic() - start:.0f} s")
    if arguments.json:
        arguments.json.write_text(json.dumps({"machine": describe_machine(), "rows": bench.rows}))
    return f"failed to run: {', '.join(broken)}" if broken else 0


sys.exit(main())

"""Tries hard to harm a target, to make pmpd leak, and to find what differs on another kernel."""
import argparse
import random
import sys

from . import endurance, harm, host, kernel, silence

PARTS = {"harm": harm, "endurance": endurance, "host": host, "silence": silence,
         "kernel": kernel}
ROUTES = ("auto", "auto-without-perf", "no-stop", "ptrace")
FULL = dict(captures=1_000_000, kills=1000, minutes=30, seconds=1800, seed=random.randrange(10**6))
SHORT = dict(captures=10_000, kills=30, minutes=1.5, seconds=20, seed=1)


def parse_arguments():
    listing = "\n".join(f"  {name:<11}{module.__doc__.splitlines()[0]}"
                        for name, module in PARTS.items())
    parser = argparse.ArgumentParser(
        "./bootstrap soak", description=__doc__, epilog=f"parts:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="default: all")
    add("--short", action="store_true", help="the seeded version for CI, without the kernel part")
    add("--seed", type=int, help="for the moments of the kills, and the target's timing")
    add("--route", action="append", choices=ROUTES, help="harm: may be repeated (default: all)")
    add("--captures", type=int, help="harm: of running threads, on each route (default: 1000000)")
    add("--limit", type=float, default=float("inf"), metavar="MINUTES",
        help="harm: settle for fewer captures after this long on a route")
    add("--kills", type=int, help="harm: on each route (default: 1000)")
    add("--minutes", type=float, help="endurance: how long (default: 30); host: a sixth of it")
    add("--seconds", type=float, help="silence: how long (default: 1800)")
    add("--tests", nargs="+", default=kernel.TESTS, metavar="FILE",
        help=f"kernel: from tests/e2e (default: {' '.join(kernel.TESTS)})")
    add("-k", default="", metavar="EXPRESSION", help="kernel: only the tests that match")
    parser.set_defaults(**(SHORT if "--short" in sys.argv else FULL))
    options = parser.parse_args()
    for name in set(options.parts) - set(PARTS):
        parser.error(f"no part called {name}; there are: {', '.join(PARTS)}")
    options.route = options.route or ROUTES
    options.parts = options.parts or [p for p in PARTS if p != "kernel" or not options.short]
    return options


def main():
    options = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)
    failures = []
    for name in options.parts:
        print(f"\n{name} (seed {options.seed}): {PARTS[name].__doc__.splitlines()[0]}")
        failures += [f"FAILED {name}: {failure}" for failure in PARTS[name].run(options)]
    print("", *failures or ["soak passed"], sep="\n")
    return bool(failures)


sys.exit(main())

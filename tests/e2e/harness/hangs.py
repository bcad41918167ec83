"""The programs in tests/programs/hangs, whose health is known."""
from pathlib import Path

from .binaries import HAS_LINK_REGISTER
from .needs import skip
from .paths import PROGRAMS
from .programs import program

# What each PROGRAM/SCENARIO should be found to be. That is "" if it is well.
CASES = dict(line.partition(" ")[::2]
             for line in (PROGRAMS / "hangs/cases.txt").read_text().splitlines()
             if line and not line.startswith("#"))
BUILDS = [(compiler, flags) for flags in ("-O2", "-O0", "-O2 -fno-omit-frame-pointer")
          for compiler in ("gcc", "clang")]


def start(lab, case, build):
    name, scenario = case.split("/")
    compiler, flags = build
    features = Path("/proc/cpuinfo").read_text().split()
    if scenario == "sum_widely" and "avx" not in features and "sve" not in features:
        skip("this CPU has neither AVX nor SVE")
    if scenario == "lock_file_twice" and HAS_LINK_REGISTER:
        skip("with no link register, this call of flock() cannot be told from another scenario's")
    if name == "bank":
        path = program("hangs/bank", flags="-g" if flags == "-O0" else "-O -g")
    elif name == "library":
        cxx = {"gcc": "g++", "clang": "clang++"}[compiler]
        path = program("hangs/library", cc=cxx, flags=f"-std=c++17 -g {flags}")
    else:
        path = program(f"hangs/{name}", cc=compiler, flags=f"-g {flags}")
    return lab.start(path, scenario)

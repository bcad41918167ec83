"""Inputs for the fuzz targets. `python3 -m harness.seeds TARGET FOLDER` copies them there."""
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

from .needs import need
from .paths import BUILD, ROOT
from .process import PATIENCE
from .programs import program

FUZZ = ROOT / "tests/fuzz"
SMALL = "-O2 -g -Wl,-z,noseparate-code"


def targets():
    return sorted(source.stem for source in FUZZ.glob("*/*.c"))


def with_split_unit(version, folder):
    """The module, and its package or its .dwo file appended."""
    source = ROOT / "tests/programs/layers.c"
    name = f"split-{version}"
    subprocess.run(["gcc", *SMALL.split(), "-gsplit-dwarf", f"-gdwarf-{version}",
                    "-c", source, "-o", f"{name}.o"], cwd=folder, check=True)
    subprocess.run(["gcc", *SMALL.split(), f"{name}.o", "-o", name], cwd=folder, check=True)
    second = folder / f"{name}.dwo"
    if version == 4:
        subprocess.run([need("llvm-dwp"), second.name, "-o", second.name + ".dwp"], cwd=folder,
                       check=True)
        second = second.with_suffix(".dwo.dwp")
    (folder / name).write_bytes((folder / name).read_bytes() + second.read_bytes())
    return folder / name


def elf_files(folder):
    yield program("layers", flags=SMALL)
    yield program("layers", flags=f"{SMALL} -gz -fno-asynchronous-unwind-tables")
    yield program("layers", cc="clang", flags=f"{SMALL} -gdwarf-4")
    yield program("layers", flags=f"{SMALL} -s -rdynamic")
    yield program("layers_cxx", flags=SMALL)
    yield program("variables.c", flags=SMALL)
    yield with_split_unit(4, folder)
    yield with_split_unit(5, folder)


def cores(folder):
    core = folder / "seed.core"
    subprocess.run([need("gdb"), "-nx", "-batch", "-ex", "break ready_to_lock", "-ex", "run",
                    "-ex", f"gcore {core}", program("crossed")],
                   check=True, capture_output=True, stdin=subprocess.DEVNULL)
    yield core
    for packer, suffix in ("zstd", "zst"), ("xz", "xz"), ("lz4", "lz4"):
        packed = folder / f"seed.{suffix}"
        packed.write_bytes(subprocess.check_output([need(packer), "-1c", core]))
        yield packed


def compressed_objects(folder):
    plain = program("split", flags="-Os -g1 -c").read_bytes()
    for name, packed in (("zlib", zlib.compress(plain)),
                         ("zstd", subprocess.check_output([need("zstd"), "-c"], input=plain))):
        (folder / name).write_bytes(len(plain).to_bytes(2, "little") + packed)
        yield folder / name


def scopes(folder):
    """As daemon/symbols/scope.h has them: a variable of each kind of type, in several places."""
    def record(*fields):
        return b"".join(field.to_bytes(8, "little") if isinstance(field, int) else field
                        for field in fields)

    kinds = range(15)
    # In the frame; a register; two pieces; a literal; a computed value.
    places = [bytes.fromhex(code) for code in ("9170", "53", "50930877089308", "9e0161", "73019f")]
    scope = record(0, 1, b"\x9c")
    for kind in kinds:
        scope += record(2, kind, 8, (kind + 5) % len(kinds))
        scope += record(3, b"a\0", 1, 0, 0, 0, 1) + record(3, b"b\0", kind, 64, 0, 1, 0)
        for flags, place in enumerate(places):
            scope += record(1, b"v\0\0", 1, flags, kind, 0, len(place), place)
    scope += record(4, b"global\0", 4, 9, b"\x03", 0x7000)
    (folder / "scope").write_bytes(scope)
    yield folder / "scope"


def perf_records(folder):
    """As linux/perf_event.h has them: a fork, an exec, a mapping, samples and an exit."""
    def record(kind, misc, body):
        return struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    task = struct.pack("<IIQ", 7, 7, 1000)
    family = struct.pack("<IIIIQ", 7, 6, 7, 6, 1000) + task
    mapping = struct.pack("<IIQQQIIQQII", 7, 7, 4096, 4096, 0, 8, 1, 99, 0, 5, 2)
    # Every word after the ABI is 8: the registers, and the size of the stack wherever that falls.
    capture = struct.pack("<Q", 2) + struct.pack("<Q", 8) * 40
    (folder / "records").write_bytes(
        record(7, 0, family) + record(3, 1 << 13, task[:8] + b"make\0\0\0\0" + task)
        + record(10, 0, mapping + b"/bin/sh\0" + task) + record(9, 0, task + capture)
        + record(9, 0, capture) + record(4, 0, family))
    yield folder / "records"


def seeds(target, folder):
    """`folder` is for those that have to be made."""
    if target.startswith("elf_"):
        return list(elf_files(folder))
    if target == "core_file":
        return list(cores(folder))
    if target == "jit_object":
        return [program("split", flags="-Os -g1 -c")]
    if target == "scope":
        return list(scopes(folder))
    if target == "perf_records":
        return list(perf_records(folder))
    if target == "inflate":
        return list(compressed_objects(folder))
    if target == "import":
        return sorted((ROOT / "tests/data/dumps").glob("*.txt")) + sorted(
            (FUZZ / "seeds/import").iterdir())
    return sorted((FUZZ / "seeds" / target).iterdir())


def mutate(lab, target, rounds, *files, **env):
    options = lab.env["ASAN_OPTIONS"] + ":allocator_may_return_null=1"
    result = lab.run(BUILD / "tests/fuzz" / target, rounds, *files,
                     env={"ASAN_OPTIONS": options, **env}, timeout=5 * PATIENCE)
    assert result.stdout.count(f": {rounds} mutations") == len(files) > 0


def lie_about(lab, pid, rounds=100):
    """Has the frame providers read a sleeping process through memory that lies."""
    mutate(lab, "runtimes", rounds, *seeds("runtimes", lab.dir), PMP_FUZZ_PID=pid)


if __name__ == "__main__":
    corpus = Path(sys.argv[2])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(sys.argv[1], corpus)):
        shutil.copy(seed, corpus / f"seed{number}")

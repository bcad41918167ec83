"""Whole stacks, inlined calls and lines, whatever built the program."""
import re
import shutil
import sqlite3
import struct

import pytest

from harness import PROGRAMS, functions, need, program, skip
from harness.binaries import (LAYER_NAMES, LAYERS, copy, expected, frames_of, note_of, own_frames,
                              record_once, start_asleep)

NO_EH_FRAME = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
GC = "-ffunction-sections -Wl,--gc-sections"
BUILDS = [
    *(f"{cc} -O{level}" for cc in ("gcc", "clang") for level in range(4)),
    *(f"{cc} -O2 {flags}" for cc in ("gcc", "clang") for flags in (
        "-gdwarf-4", "-gdwarf-5", "-gdwarf64", "-gz=zlib", "-fno-omit-frame-pointer", NO_EH_FRAME,
        "-gsplit-dwarf -gdwarf-4", "-gsplit-dwarf -gdwarf-5", GC)),
    "gcc -O2 -gdwarf-3", "gcc -O2 -gz=zlib-gnu", f"gcc -O2 -gz {NO_EH_FRAME}",
    "gcc -O2 -flto", "clang -O2 -flto -fuse-ld=lld", "clang -O2 -flto=thin -fuse-ld=lld",
    "gcc -O2 -static", "gcc -O2 -static-pie", "gcc -O2 -no-pie", "gcc -O2 -fno-plt -Wl,-z,now",
    "gcc -O2 -Wl,--build-id=none", "gcc -O2 -Wl,-z,noseparate-code,-z,max-page-size=0x200000",
    *(f"gcc -O2 {GC} -fuse-ld={linker}" for linker in ("gold", "lld", "mold")),
    "gcc -O2 -no-pie -fuse-ld=lld", "musl-gcc -O2", "musl-gcc -O2 -static",
    "musl-gcc -O2 -fno-omit-frame-pointer",
]

CXX_LAYERS = expected(
    "layers_cxx", ("bottom", "bottom", False), ("shop::Till::ring", "ring", True),
    ("shop::Queue::drain::{lambda}::operator()", "lambda", True),
    ("shop::Queue::drain", "drain", False), ("main", "main", False))
RUST_LAYERS = expected(
    "layers_rust", ("layers_rust::bottom", "bottom", False),
    ("<layers_rust::shop::Till as layers_rust::shop::Serve>::serve", "serve", True),
    ("layers_rust::shop::drain", "drain", False), ("layers_rust::main", "main", False))
GO_LAYERS = expected(
    "layers_go", ("main.bottom", "bottom", False), ("main.inner", "inner", True),
    ("main.middle", "middle", False), ("main.main", "main", False))


def build(name, command):
    cc, flags = command.split(maxsplit=1)
    for flag in flags.split():
        if flag.startswith("-fuse-ld="):
            need("ld." + flag.partition("=")[2])
    return program(name, cc=cc, flags=f"-g {flags}")


@pytest.mark.parametrize("command", BUILDS)
def test_a_sleeping_c_program_gives_its_calls_and_lines(lab, command):
    thread = record_once(lab, start_asleep(lab, build("layers", command)).pid)
    assert own_frames(thread["stack"]) == LAYERS
    assert {frame["file"] for frame in thread["stack"] if frame["function"] == "inner"} == {
        str(PROGRAMS / "layers.c")}
    assert not thread["truncated"], functions(thread["stack"])


@pytest.mark.parametrize("command", ["gcc -O0", "clang -O3 -fuse-ld=lld", "gcc -O2 -static",
                                     f"gcc -O2 {NO_EH_FRAME}", "musl-gcc -O2"])
def test_a_running_c_program_gives_its_calls_and_lines(lab, route, command):
    target = lab.start(build("layers", command), 1)
    stack = record_once(lab, target.pid, "--capture", route)["stack"]
    assert own_frames(stack)[1:] == LAYERS[1:]


@pytest.mark.parametrize("command", ["g++ -O0", "g++ -O2", "g++ -O3 -flto", "g++ -O2 -gsplit-dwarf",
                                     "clang++ -O0", "clang++ -O2", "clang++ -O2 -gsplit-dwarf"])
def test_cplusplus_names_are_short_and_keep_their_scopes(lab, command):
    frames = frames_of(lab, build("layers_cxx", command))
    unnumbered = [(re.sub(r"lambda[#:]\d+", "lambda", name), *rest) for name, *rest in frames]
    assert unnumbered == CXX_LAYERS


@pytest.mark.parametrize("flags", ["-O", "-O -Csymbol-mangling-version=v0", "-Copt-level=0",
                                   "-O -Clto", "-O -Csplit-debuginfo=packed"])
def test_rust_names_are_short_in_both_manglings(lab, flags):
    assert frames_of(lab, program("layers_rust", flags=f"-g {flags}")) == RUST_LAYERS


def test_full_names_and_raw_names_are_there_when_asked_for(lab):
    frames_of(lab, build("layers_cxx", "g++ -O2"))
    drain = next(frame for frame in lab.threads("--full-names")[0]["stack"]
                 if not frame["inlined"] and "drain" in frame["function"])
    assert drain["function"] == (
        "shop::Queue<int>::drain(std::vector<int, std::allocator<int> > const&) const")
    assert drain["raw_function"] == "_ZNK4shop5QueueIiE5drainERKSt6vectorIiSaIiEE"


@pytest.mark.large
@pytest.mark.parametrize("flags", ["", "-ldflags=-s", "-ldflags=-s -buildmode=pie"])
def test_go_is_named_even_when_stripped(lab, flags):
    target = lab.start(program("layers_go", flags=flags), env={"GODEBUG": "asyncpreemptoff=1"})
    # The first capture has a stack, but no CPU time yet.
    lab.record(target.pid, until=lambda: any(
        own_frames(thread["stack"]) == GO_LAYERS for thread in lab.threads())
        and lab.sql("SELECT sum(cpu_seconds) > 0.05 FROM pmp_samples") == [(1,)])
    assert lab.json("top", "--mode", "cpu")["rows"][0]["function"] == "main.bottom"


def as_go_1_27(lab, binary):
    """Its bytes, with the three words that 1.27 added to moduledata. They will not run."""
    sections = lab.run(need("readelf"), "-SW", binary).stdout
    table = int(re.search(r"\.gopclntab +PROGBITS +(\w+)", sections)[1], 16)
    data = bytearray(binary.read_bytes())
    variables = int(re.search(r"\.noptrdata +PROGBITS +\w+ (\w+)", sections)[1], 16)
    at = data.index(struct.pack("<Q", table), variables)
    words = struct.unpack_from("<41Q", data, at)
    magic = data[int(re.search(r"\.gopclntab +PROGBITS +\w+ (\w+)", sections)[1], 16)]
    first = 35 if magic == 0xf0 else 37  # Go 1.20 added two before these.
    types, end, rodata, gofunc = words[first:first + 4]
    struct.pack_into("<7Q", data, at + 8 * first, types, 4096, end, 8192, 64, rodata, gofunc)
    return data


@pytest.mark.large
def test_inlined_calls_are_found_in_the_layout_of_go_1_27(lab):
    keeps_build_id = "-ldflags='-s -w -linkmode=external -extldflags=-Wl,--build-id'"
    binary = copy(lab, program("layers_go", flags=keeps_build_id))
    target = lab.start(binary, env={"GODEBUG": "asyncpreemptoff=1"})
    lab.record(target.pid, until=lambda: lab.recorded("main.inner"))
    target.stop()
    binary.write_bytes(as_go_1_27(lab, binary))
    with sqlite3.connect(lab.db) as db:
        db.executescript("DELETE FROM symbol; UPDATE location SET symbol_quality = 0")
    db.close()
    lab.pmpd("symbolize")
    assert GO_LAYERS in [own_frames(thread["stack"]) for thread in lab.threads()]


def test_the_address_table_is_not_needed(lab):
    binary = copy(lab, program("layers"))
    lab.run(need("objcopy"), "--remove-section=.debug_aranges", binary)
    assert frames_of(lab, binary) == LAYERS


def test_zstd_sections_are_read(lab):
    binary = copy(lab, program("layers"))
    if lab.run(need("objcopy"), "--compress-debug-sections=zstd", binary, status=None).returncode:
        skip("this objcopy cannot write zstd")
    assert frames_of(lab, binary) == LAYERS


def compile_split(lab, *flags):
    """In a folder that only its owner can enter, with a second unit in front."""
    folder = lab.dir / "private"
    folder.mkdir(mode=0o700)
    (folder / "first.c").write_text("int first(int x) { return x + 1; }\n")
    lab.run(*flags, "-O2", "-g", "-gsplit-dwarf", "-c", "first.c", PROGRAMS / "layers.c",
            cwd=folder)
    lab.run(flags[0], "-pthread", "first.o", "layers.o", "-o", "app", cwd=folder)
    return folder


@pytest.mark.parametrize("cc, version, packer", [("gcc", 4, "dwp"), ("clang", 5, "llvm-dwp")])
def test_a_package_of_split_units_is_read(lab, cc, version, packer):
    folder = compile_split(lab, need(cc), f"-gdwarf-{version}")
    lab.run(need(packer), "first.dwo", "layers.dwo", "-o", "app.dwp", cwd=folder)
    (folder / "layers.dwo").unlink()
    assert frames_of(lab, folder / "app") == LAYERS


def test_a_missing_split_unit_gets_a_note_and_can_be_supplied_later(lab):
    folder = compile_split(lab, "gcc")
    (lab.dir / "later").mkdir()
    shutil.move(folder / "layers.dwo", lab.dir / "later")
    assert [name for name, _, _ in frames_of(lab, folder / "app")] == [n for n, _, _ in LAYER_NAMES]
    assert "layers.dwo is missing" in " ".join(lab.json("top", "--mode", "wall")["notes"])
    lab.pmpd("symbolize", "--debug-dir", lab.dir / "later")
    assert own_frames(lab.threads()[0]["stack"]) == LAYERS
    assert note_of(lab, folder / "app") is None

"""Generated code: perf maps as files, then Node.js itself."""
import os
import struct
from pathlib import Path

import pytest

from harness import PROGRAMS, functions, need, need_root, program, wait_for
from harness.nodes import disguise_version

large = pytest.mark.large
BUSY = PROGRAMS / "busy.js"
NODE_FLAGS = ["--perf-basic-prof", "--interpreted-frames-native-stack"]


def map_of(lab, pid):
    path = Path(f"/tmp/perf-{pid}.map")
    lab.on_close(lambda: path.unlink(missing_ok=True))
    return path


def stack_with(lab, *names):
    """The newest stack of some thread, if it has all these functions."""
    return next((thread for thread in lab.threads()
                 if set(names) <= set(functions(thread["stack"]))), None)


def await_stack(lab, pid, *names):
    return lab.record(pid, until=lambda: stack_with(lab, *names))


def notices(lab):
    return [text for text, in lab.sql("SELECT text FROM notice")]


@pytest.fixture
def generated(lab):
    """A process that spins in generated code, its address in hex, and the path of its map."""
    target = lab.start(program("generated"))
    return target.pid, target.output().split()[0][2:], map_of(lab, target.pid)


def test_a_map_is_followed_as_it_appears_grows_and_is_rewritten(lab, generated):
    pid, address, path = generated
    with lab.watch(pid):
        wait_for(lambda: stack_with(lab, "[anon]", "main"))
        path.write_text(f"{address} 10 first name\n{address} 10 sec")
        wait_for(lambda: stack_with(lab, "first name", "main"))
        with path.open("a") as file:
            file.write("ond\n")
        wait_for(lambda: stack_with(lab, "second"))
        path.write_text(f"0x{address} 0x10 third, which is longer than all that was there\n")
        wait_for(lambda: stack_with(lab, "third, which is longer than all that was there"))
    assert not lab.recorded("sec")


def test_bad_lines_of_a_map_are_passed_over(lab, generated):
    pid, address, path = generated
    path.write_bytes(f"{address} 10 good\n".encode() + b"\0\xff\n\nzz 1 a\n" + b"7" * 200000
                     + f"\n{address} 0 empty\n{address} {'f' * 16} huge\n{address} 10\n".encode())
    assert functions(await_stack(lab, pid, "main")["stack"])[0] == "good"


def give_away(path):
    need_root()
    os.chown(path, 12345, 12345)


def make_link(path):
    moved = path.with_suffix(".moved")
    path.rename(moved)
    path.symlink_to(moved)
    moved.unlink()


def make_fifo(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize("spoil, reason", [
    (give_away, "it belongs to another user"),
    (make_link, "it is not a regular file"),
    (make_fifo, "it is not a regular file"),
    (lambda path: os.truncate(path, 2 << 30), "it is larger than 1 GB"),
    (lambda path: os.utime(path, (1e9, 1e9)), "it is older than the process"),
], ids=["owner", "symlink", "fifo", "size", "age"])
def test_a_map_that_cannot_be_trusted_is_refused_aloud(lab, generated, spoil, reason):
    pid, address, path = generated
    path.write_text(f"{address} 10 untrusted\n")
    spoil(path)
    assert functions(await_stack(lab, pid, "main")["stack"])[0] == "[anon]"
    assert notices(lab) == [f"{path} was not read: {reason}."]


def test_a_link_in_a_containers_root_does_not_lead_to_the_hosts_map(lab):
    need_root()
    root, outside = lab.dir / "root", lab.dir / "outside"
    root.mkdir()
    outside.mkdir()
    (root / "tmp").symlink_to("../outside")
    lab.run("cp", program("generated", flags="-O2 -static"), root / "generated")
    target = lab.start("chroot", root, "/generated")
    line = f"{target.output().split()[0][2:]} 10"
    (outside / f"perf-{target.pid}.map").write_text(f"{line} the host's\n")
    assert functions(await_stack(lab, target.pid, "main")["stack"])[0] == "[anon]"
    inside = root / "outside"
    inside.mkdir()
    (inside / f"perf-{target.pid}.map").write_text(f"{line} its own\n")
    await_stack(lab, target.pid, "its own", "main")


def test_code_is_named_after_a_million_moves_in_a_jitdump(lab):
    path = lab.dir / "jit-1.dump"
    path.write_bytes(struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 1, 0, 0))
    target = lab.start(program("generated"), path)
    address = int(target.output().split()[0], 16)

    def load(start, name):
        return struct.pack("<IIQII4Q8s", 0, 64, 0, 1, 1, start, start, 16, 0, name)

    def move(old, new):
        return struct.pack("<IIQII5Q", 1, 64, 0, 1, 1, new, old, new, 16, 0)
    with path.open("ab") as file:
        file.write(load(0x1000, b"moved") + load(0x2000, b"other") * 500000)
        file.write(move(0x3000, 0x4000) * 1000000 + move(0x1000, 0x5000) + move(0x5000, address))
    await_stack(lab, target.pid, "moved", "main")


def start_node(lab, *flags):
    """A Node.js whose heap pmpd cannot read, so that only its files can name its code."""
    target = lab.start(need("node"), *flags, BUSY)
    map_of(lab, target.pid)
    disguise_version(lab, target.pid)
    return target


@large
def test_node_is_named_as_its_map_grows(lab):
    target = start_node(lab, *NODE_FLAGS)
    with lab.watch(target.pid):
        thread = wait_for(lambda: stack_with(lab, "leaf", "middle", "processImmediate"))
        target.send("")
        wait_for(lambda: stack_with(lab, "late", "middle"))
    leaf = next(frame for frame in thread["stack"] if frame["function"] == "leaf")
    assert (leaf["file"], leaf["line"], thread["truncated"]) == (str(BUSY), 2, False)
    assert ["V8 99" in text for text in notices(lab)] == [True]


@large
def test_node_is_named_from_a_jitdump(lab):
    # V8 buffers this file, so other code has to push the records out.
    (lab.dir / "filler.js").write_text("""
        const source = (_, i) => `(function f${i}() { return ${Date.now()}; })();`;
        setInterval(() => eval(Array.from({ length: 500 }, source).join("")), 100);""")
    target = start_node(lab, "--perf-prof", NODE_FLAGS[1], "-r", "./filler.js")
    stack = await_stack(lab, target.pid, "leaf", "middle")["stack"]
    leaf = next(frame for frame in stack if frame["function"] == "leaf")
    assert leaf["file"] == str(BUSY) and 2 <= leaf["line"] <= 6


@large
def test_nodes_map_is_found_in_a_container(lab):
    need_root()
    script = (f'exec 3<"$1"; mount -t tmpfs none /tmp; cd /tmp; cat <&3 >busy.js; '
              f'exec "$0" {" ".join(NODE_FLAGS)} busy.js')
    outer = lab.start(need("unshare"), "--pid", "--mount", "--kill-child",
                      "sh", "-c", script, need("node"), BUSY)
    pid = int(lab.run("pgrep", "-P", outer.pid).stdout)
    disguise_version(lab, pid)
    assert await_stack(lab, pid, "leaf", "middle")

"""Stripped programs, and the ways to their debug files."""
import itertools
import os
import re
import select
import shutil
import socket

import pytest

from harness import need, need_root, program, skip, wait_for
from harness.binaries import (LAYER_NAMES, LAYERS, build_id, by_build_id, copy, frames_of,
                              helpers, note_of, own_frames, record_once, split_off, start_asleep)

NO_BUILD_ID = "-O2 -g -Wl,--build-id=none"


@pytest.fixture
def app(lab):
    return copy(lab, program("layers"), "bin dir/my app")


def is_unnamed(frames):
    return not {"bottom", "middle"} & {name for name, _, _ in frames}


@pytest.mark.parametrize("flags", ["-O2 -g", NO_BUILD_ID])
@pytest.mark.parametrize("place", ["bin/x.dbg", "bin/.debug/x.dbg", "debug/x.dbg"])
def test_a_debuglink_is_followed(lab, place, flags):
    binary = copy(lab, program("layers", flags=flags), "bin/app")
    split_off(lab, binary, lab.dir / place, link=True).chmod(0o600)
    assert frames_of(lab, binary, "--debug-dir", lab.dir / "debug") == LAYERS


@pytest.mark.parametrize("flags", ["-O2 -g", NO_BUILD_ID])
def test_the_debug_file_of_another_build_is_refused(lab, flags):
    binary = copy(lab, program("layers", flags=flags))
    debug_file = split_off(lab, binary, lab.dir / "app.debug", link=True)
    shutil.copy(program("layers", flags=f"{flags} -O0"), debug_file)
    assert is_unnamed(frames_of(lab, binary))


def test_a_debuglink_to_a_fifo_does_not_hang(lab, app):
    debug_file = split_off(lab, app, app.parent / "app.debug", link=True)
    debug_file.unlink()
    os.mkfifo(debug_file)
    assert is_unnamed(frames_of(lab, app))
    assert note_of(lab, app) is None


def test_a_strangers_debug_file_is_refused(lab, app):
    need_root()
    os.chown(split_off(lab, app, app.parent / "app.debug", link=True), 12345, 12345)
    assert is_unnamed(frames_of(lab, app))


@pytest.mark.parametrize("place", [None, "any/where/at.all"])
def test_a_debug_dir_is_searched_by_build_id(lab, app, place):
    split_off(lab, app, lab.dir / "debug" / (place or by_build_id(lab, app)))
    (lab.dir / "debug").chmod(0o700)
    assert frames_of(lab, app, "--debug-dir", "debug") == LAYERS


def test_minidebuginfo_gives_names(lab, app):
    mini = split_off(lab, app, lab.dir / "mini")
    lab.run("objcopy", "--strip-debug", mini)
    lab.run(need("xz"), mini)
    lab.run("objcopy", f"--add-section=.gnu_debugdata={mini}.xz", app)
    assert frames_of(lab, app) == LAYER_NAMES


def share_with_dwz(lab, app):
    shared = lab.dir / "debug/.dwz/shared.debug"
    shared.parent.mkdir(parents=True)
    twin = copy(lab, app, "twin")
    lab.run(need("dwz"), "-m", shared, "-M", "/usr/lib/debug/.dwz/shared.debug", app, twin)
    return shared


def test_what_dwz_moved_out_is_found(lab, app):
    share_with_dwz(lab, app)
    split_off(lab, app, lab.dir / "debug" / by_build_id(lab, app))
    assert frames_of(lab, app, "--debug-dir", "debug") == LAYERS


def test_a_missing_dwz_file_gets_a_note(lab, app):
    share_with_dwz(lab, app).unlink()
    assert {"bottom", "middle", "main"} <= {name for name, _, _ in frames_of(lab, app)}
    assert "shared.debug" in note_of(lab, app)


def test_an_unnamed_function_is_one_row_with_its_caller_and_a_hint(lab):
    binary = copy(lab, program("layers", flags="-O0 -rdynamic"))
    start = int(re.search(r"(\w+) t bottom", lab.run(need("nm"), binary).stdout)[1], 16)
    lab.run("strip", binary)
    lab.record(lab.start(binary, 1).pid, "--rate", 499, until=lambda: lab.samples() >= 100)
    row = lab.json("top")["rows"][0]
    assert (row["function"], row["named_caller"]) == (f"app+{start:#x}", "main")
    assert row["self_percent"] > 95
    text = " ".join(lab.pmp("top").stdout.split())
    assert f"app+{start:#x} < main" in text and "pmpd symbolize" in text
    assert "-dbgsym" in lab.pmp("dump").stdout


def test_symbolize_names_old_samples_after_the_program_is_gone(lab, app):
    split_off(lab, app, lab.dir / "debug/app.debug")
    assert is_unnamed(frames_of(lab, app))
    identity = build_id(lab, app)
    app.unlink()
    before = lab.threads()[0]["stack"]
    assert identity in lab.pmpd("symbolize").stdout
    assert lab.threads()[0]["stack"] == before
    assert "my app: 4 addresses named again" in lab.pmpd("symbolize", "--debug-dir", "debug").stdout
    assert own_frames(lab.threads()[0]["stack"]) == LAYERS
    assert "my app" not in lab.pmpd("symbolize").stdout


def test_symbolize_does_not_use_a_newer_build_at_the_same_path(lab, app):
    lab.run(need("strip"), app)
    frames_of(lab, app)
    app.unlink()
    shutil.copy(program("layers", flags="-O0 -g"), app)
    lab.pmpd("symbolize")
    assert is_unnamed(own_frames(lab.threads()[0]["stack"]))


def test_symbolize_refuses_paths_that_do_not_exist(lab, app):
    assert "No such file" in lab.pmpd("symbolize", status=1).stderr
    assert not lab.db.exists()
    frames_of(lab, app)
    assert "nowhere" in lab.pmpd("symbolize", "--debug-dir", "nowhere", status=1).stderr


def test_an_address_that_has_its_line_is_not_looked_up_again(lab):
    target = start_asleep(lab, program("layers"))
    record_once(lab, target.pid)
    if lab.sql("SELECT 1 FROM location WHERE symbol_quality < 3"):
        skip("libc has no debug file here")
    trace = lab.dir / "trace"
    lab.run(need("strace"), "-f", "-e", "trace=execve", "-o", trace, lab.pmpd_path, "sample",
            target.pid, "--for", "200ms", env={"LSAN_OPTIONS": "detect_leaks=0"})
    assert "execve" in trace.read_text() and "symbol-worker" not in trace.read_text()


def asking(lab, port, cache="cache"):
    need("debuginfod-find")
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": lab.dir / cache}


def start_debuginfod(lab, folder, identities):
    """It listens on every address, so it gets a network of its own. Returns the way in."""
    need_root()
    if lab.run(need("unshare"), "--net", need("ip"), "link", status=None).returncode:
        skip("network namespaces are refused")
    set_up = 'ip link set lo up && echo ready && exec "$@"'
    server = lab.start("unshare", "--net", "sh", "-c", set_up, "-", need("debuginfod"),
                       "-p", 8002, "-d", lab.dir / "index", "-F", folder)
    inside = need("nsenter"), f"--net=/proc/{server.pid}/ns/net"
    attempts = itertools.count()
    for identity in identities:
        wait_for(lambda: not lab.run(*inside, "debuginfod-find", "debuginfo", identity, status=None,
                                     env=asking(lab, 8002, f"probe{next(attempts)}")).returncode)
    return inside


@pytest.mark.parametrize("verb", ["sample", "symbolize"])
def test_debuginfod_supplies_a_debug_file_and_its_dwz_file(lab, app, verb):
    identities = build_id(lab, share_with_dwz(lab, app)), build_id(lab, app)
    split_off(lab, app, lab.dir / "debug/app.debug")
    inside = start_debuginfod(lab, lab.dir / "debug", identities)
    target = start_asleep(lab, app)
    assert is_unnamed(own_frames(record_once(lab, target.pid)["stack"]))
    arguments = [target.pid, "--for", "200ms"] if verb == "sample" else []
    lab.run(*inside, lab.pmpd_path, verb, "--debuginfod", *arguments, env=asking(lab, 8002))
    assert own_frames(lab.threads()[0]["stack"]) == LAYERS


@pytest.fixture
def silent_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def has_caller(server):
    return bool(select.select([server], [], [], 0)[0])


def test_debuginfod_is_not_asked_unless_wanted(lab, app, silent_server):
    lab.run(need("strip"), app)
    assert is_unnamed(frames_of(lab, app, env=asking(lab, silent_server.getsockname()[1])))
    assert not has_caller(silent_server)


def test_a_silent_debuginfod_delays_no_name_and_is_given_up(lab, app, silent_server):
    lab.run(need("strip"), "--strip-debug", app)
    env = asking(lab, silent_server.getsockname()[1])
    with lab.watch(start_asleep(lab, app).pid, "--debuginfod", env=env) as pmpd:
        wait_for(lambda: has_caller(silent_server) and lab.recorded("bottom", "pause"))
        assert "debuginfod-find" in helpers(pmpd.pid).values()
    assert own_frames(lab.threads()[0]["stack"]) == LAYER_NAMES


def test_debuginfod_without_a_server_says_so(lab, app):
    frames_of(lab, app)
    assert "DEBUGINFOD_URLS" in lab.pmpd("symbolize", "--debuginfod").stderr

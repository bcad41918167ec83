"""PHP's frames, and verdicts on scripts and on PHP-FPM."""
import json
import socket
import struct
from pathlib import Path

import pytest

from harness import PROGRAMS, conda, functions, need, need_perf, wait_for
from harness.runtimes import await_finding, findings, marked, shares, stack_asleep_in, watched_s
from harness.seeds import lie_about

pytestmark = pytest.mark.large
SCRIPT = PROGRAMS / "phps.php"
OPCACHE = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"]
JIT = [*OPCACHE, "-dopcache.jit_buffer_size=8M", "-dopcache.jit=tracing"]


def php(version="system"):
    return need("php") if version == "system" else conda(version) / "bin/php"


@pytest.mark.parametrize("version, options", [
    ("system", []), ("system", OPCACHE), ("system", [*JIT, "-dopcache.jit=function"]),
    ("php8.0", []), ("php8.1", []), ("php8.5", [])])
def test_the_frames_are_those_of_debug_backtrace(lab, version, options):
    target = lab.start(php(version), *options, SCRIPT, "sleeper")
    stack = stack_asleep_in(lab, target.pid, "sleep")
    ours = [frame for frame in stack if frame["module"] == "[php]"]
    assert functions(ours[:2]) == ["sleep", "Shop\\rest"] and ours[-1]["function"] == "{main}"
    assert ours[1]["line"] == marked(SCRIPT, "rest")
    # PHP gives each function the place of its call.
    assert [(frame["function"], caller["line"] and caller["file"], caller["line"] or None)
            for frame, caller in zip(ours[1:], ours[2:]) if frame["function"] != "{fiber}"] == [
        ("::".join(filter(None, (call.get("class"), call["function"]))),
         call.get("file"), call.get("line"))
        for call in json.loads(target.output().splitlines()[0])]
    assert "execute_ex" not in functions(stack)


def test_the_reader_survives_memory_that_lies(lab):
    target = lab.start(php(), SCRIPT, "sleeper")
    stack_asleep_in(lab, target.pid, "sleep")
    lie_about(lab, target.pid)


@pytest.mark.parametrize("options", [[], JIT], ids=["plain", "jit"])
def test_time_is_shared_out_among_functions(lab, options):
    need_perf(lab)
    names = [f"Shop\\{name}" for name in ("sixty", "thirty", "ten", "burn")]
    found = shares(lab, lab.start(php(), *options, SCRIPT, "split").pid, *names)
    assert found == pytest.approx([60, 30, 10, 100], abs=10)
    rows = lab.json("top", "--sort", "total")["rows"]
    assert any(row["function"] == "__libc_start_main" and row["total_percent"] > 90 for row in rows)


@pytest.mark.parametrize("scenario, mark, function, verdicts", [
    ("spin", "settle", "Shop\\Cart::settle", {"spinning", "long-call"}),
    ("header", "header", "Shop\\read_header", {"spinning", "long-call"}),
    ("lock", "lock", "Shop\\lock_twice", {"blocked", "deadlock"})])
def test_a_hang_is_reported_at_its_line(lab, scenario, mark, function, verdicts):
    finding = await_finding(lab, lab.start(php(), SCRIPT, scenario).pid)
    assert (finding["function"], finding["line"]) == (function, marked(SCRIPT, mark))
    assert finding["verdict"] in verdicts


def test_a_loop_that_gets_on_in_a_property_is_no_spin(lab):
    """Its ops are in the part of the evaluator that the compiler took to be cold."""
    lab.record(lab.start(php(), SCRIPT, "work").pid, until=lambda: watched_s(lab) >= 3)
    assert "spinning" not in [finding["verdict"] for finding in findings(lab)]
    rows = lab.json("top")["rows"]
    assert rows[0]["function"] == "Shop\\Cart::work" and rows[0]["self_percent"] > 95


def test_an_unknown_version_gives_native_frames_and_a_notice(lab):
    api = int(lab.run(php(), "-r", "echo basename(PHP_EXTENSION_DIR);").stdout[-8:])
    image = Path(php()).read_bytes()
    future = lab.dir / "php"
    future.write_bytes(image.replace(struct.pack("<I", api), struct.pack("<I", 20991231)))
    future.chmod(0o755)
    stack_asleep_in(lab, lab.start(future, "-n", SCRIPT, "sleeper").pid, "execute_ex")
    assert lab.pmp("top", "--mode", "wall").stdout.count("This PHP shows only native frames") == 1


def start_fpm(lab, options):
    version = lab.run(php(), "-r", "echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;").stdout
    (lab.dir / "fpm.conf").write_text(
        f"[global]\nerror_log = {lab.dir}/fpm.log\n[www]\nlisten = {lab.dir}/fpm\n"
        f"pm = static\npm.max_children = 2\n")
    server = lab.start(need(f"php-fpm{version}"), *options, "-FRy", lab.dir / "fpm.conf",
                       ready=None)
    wait_for((lab.dir / "fpm").exists)
    return server


def request(lab, scenario):
    """Sends a FastCGI request, and returns the connection."""
    def record(kind, body=b""):
        return struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body
    pairs = {"SCRIPT_FILENAME": str(SCRIPT), "REQUEST_METHOD": "GET",
             "QUERY_STRING": f"scenario={scenario}"}
    parameters = b"".join(struct.pack(">II", 1 << 31 | len(key), 1 << 31 | len(value))
                          + (key + value).encode() for key, value in pairs.items())
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(lab.dir / "fpm"))
    connection.sendall(record(1, struct.pack(">H6x", 1)) + record(4, parameters) + record(4)
                       + record(5))
    return connection


def serve_brief_requests(lab, count):
    for connection in [request(lab, "brief") for _ in range(count)]:
        with connection:
            assert b"ready" in connection.recv(4096)


@pytest.mark.parametrize("options", [[], ["-n"]], ids=["opcache", "plain"])
def test_a_backlog_in_fpm_is_no_long_request(lab, options):
    need_perf(lab)
    with lab.watch(start_fpm(lab, options).pid, "--children"):
        for second in range(1, 5):
            wait_for(lambda: watched_s(lab) >= second)
            serve_brief_requests(lab, 2)
        serve_brief_requests(lab, 120)
    assert not findings(lab, "--threshold", "3s", "--since", "1h")


@pytest.mark.parametrize("options", [[], ["-n"]], ids=["opcache", "plain"])
def test_fpm_is_quiet_until_a_request_hangs(lab, options):
    with lab.watch(start_fpm(lab, options).pid, "--children"):
        wait_for(lambda: watched_s(lab) >= 3)
        assert findings(lab, "--all") and not findings(lab)
        while watched_s(lab) < 6:
            serve_brief_requests(lab, 8)
        assert not findings(lab)
        with request(lab, "flag"):
            # The request passes the threshold a moment before the call that it makes does.
            finding, = wait_for(lambda: (found := findings(lab))
                                and found[0]["function"] != "{main}" and found)
    assert (finding["function"], finding["line"]) == ("Shop\\await_flag",
                                                      marked(SCRIPT, "flag"))

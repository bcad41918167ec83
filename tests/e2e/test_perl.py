"""Perl's frames, and verdicts on Perl programs."""
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, conda, functions, need, need_perf
from harness.runtimes import await_finding, findings, marked, shares, stack_asleep_in, watched_s
from harness.seeds import lie_about

pytestmark = pytest.mark.large
SCRIPT = PROGRAMS / "perls.pl"


@pytest.fixture(params=["system", "perl5.32", "perl5.44"])
def perl(request):
    return need("perl") if request.param == "system" else conda(request.param) / "bin/perl"


def assert_equal_to_caller(stack, target):
    ours = [frame for frame in stack if frame["module"] == "[perl]"]
    assert ours[0]["line"] == marked(SCRIPT, "rest")
    # Perl gives each sub the place of its call.
    assert [(frame["function"], str(caller["line"]), caller["file"])
            for frame, caller in zip(ours, ours[1:])] == re.findall(
        r"^call (\S+) (\d+) (.*)", target.output(), re.MULTILINE)


def test_the_frames_are_those_of_caller(lab, perl):
    target = lab.start(perl, SCRIPT, "sleeper")
    stack = stack_asleep_in(lab, target.pid, "main::rest")
    assert_equal_to_caller(stack, target)
    names = functions(stack)
    assert stack[names.index("main::compare") - 1]["module"] == "Util.so"
    assert "Perl_runops_standard" not in names


def test_each_thread_has_its_own_frames(lab, perl):
    target = lab.start(perl, SCRIPT, "in_thread")
    assert_equal_to_caller(stack_asleep_in(lab, target.pid, "main::rest"), target)
    assert "main::rest" not in functions(stack_asleep_in(lab, target.pid, "main::in_thread"))


def test_the_reader_survives_memory_that_lies(lab):
    target = lab.start(need("perl"), SCRIPT, "sleeper")
    stack_asleep_in(lab, target.pid, "main::rest")
    lie_about(lab, target.pid)


def test_time_is_shared_out_among_subs(lab):
    need_perf(lab)
    names = [f"main::{name}" for name in ("sixty", "thirty", "ten", "burn")]
    found = shares(lab, lab.start(need("perl"), SCRIPT, "shares").pid, *names)
    assert found == pytest.approx([60, 30, 10, 100], abs=10)


@pytest.mark.parametrize("scenario, mark, verdicts", [
    ("spin", "spin", {"spinning", "long-call"}), ("lock_twice", "lock", {"blocked", "deadlock"})])
def test_a_hang_is_reported_at_its_line(lab, scenario, mark, verdicts):
    finding = await_finding(lab, lab.start(need("perl"), SCRIPT, scenario).pid)
    assert finding["function"] == f"main::{scenario}"
    assert finding["line"] == marked(SCRIPT, mark) and finding["verdict"] in verdicts


def test_a_wait_for_a_shared_variable_is_no_idle_wait(lab):
    finding = await_finding(lab, lab.start(need("perl"), SCRIPT, "lock_shared").pid)
    assert (finding["verdict"], finding["line"]) == ("blocked", marked(SCRIPT, "shared"))


def test_a_healthy_program_is_not_reported(lab):
    lab.record(lab.start(need("perl"), SCRIPT, "idle").pid, until=lambda: watched_s(lab) >= 3)
    assert findings(lab, "--all") and not findings(lab)


def test_an_endless_loop_of_calls_that_finish_is_a_long_call(lab):
    finding = await_finding(lab, lab.start(need("perl"), SCRIPT, "shares").pid)
    assert (finding["verdict"], finding["function"]) == ("long-call", "main::shares")


def test_an_unknown_version_gives_native_frames_and_a_notice(lab):
    binary = Path(need("perl"))
    future = lab.dir / "perl"
    image = bytearray(binary.read_bytes())
    symbol = re.search(r"(\w+) R PL_version$", lab.run("nm", "-D", binary).stdout, re.MULTILINE)
    image[int(symbol[1], 16)] = 98
    future.write_bytes(image)
    future.chmod(0o755)
    stack_asleep_in(lab, lab.start(future, SCRIPT, "idle").pid, "Perl_runops_standard")
    assert lab.pmp("top", "--mode", "wall").stdout.count("This Perl shows only native frames") == 1

"""The shell's functions and lines."""
import pytest

from harness import PROGRAMS
from harness.runtimes import await_finding, marked, shares, sleeping_frames
from harness.seeds import lie_about

SCRIPT = PROGRAMS / "chores.sh"


def test_frames_are_those_that_caller_gives(lab):
    target = lab.start("bash", SCRIPT, "sleeper")
    innermost, *callers = sleeping_frames(lab, target.pid, "[bash]")
    assert innermost == ("rest", str(SCRIPT), marked(SCRIPT, "rest"))
    assert [f"{line} {name} {file}" for name, file, line in callers] == (
        target.output().splitlines()[:-1])
    lie_about(lab, target.pid)


def test_commands_from_the_command_line_have_lines(lab):
    target = lab.start("bash", "-c", "nap() {\n echo ready; read; }\n:\nnap\n:")
    frames = sleeping_frames(lab, target.pid, "[bash]")
    assert [(name, line) for name, _, line in frames] == [("nap", 2), ("main", 4)]


@pytest.mark.large
def test_time_is_shared_out_among_functions(lab):
    target = lab.start("bash", SCRIPT, "split")
    assert shares(lab, target.pid, "sixty", "thirty", "ten") == pytest.approx([60, 30, 10], abs=9)


def test_a_substitution_that_an_orphan_holds_open_is_named_at_its_line(lab):
    finding = await_finding(lab, lab.start("bash", SCRIPT, "orphan").pid, "--follow-waits")
    assert (finding["function"], finding["line"]) == ("orphan", marked(SCRIPT, "orphan"))

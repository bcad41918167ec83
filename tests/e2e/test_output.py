"""What holds for every report: its width, its colours, hostile names and wrong usage."""
import os
import pty
import re
import unicodedata

import pytest

from harness.handmade import Handmade

HOSTILE = "</script>a;b=cmd()\n\x1b]0;title\x07\x9b\u202e".encode() + b"\xff"
LONG = "very_long_" * 20 + "名前"
REPORTS = [
    *(["top", "--by", by]
      for by in ("function", "line", "module", "thread", "process", "wait", "stack")),
    ["dump"], ["status"], ["calls"], ["source", "main"], ["timeline"],
    ["diff", "--baseline", "10s"],
]
each_report = pytest.mark.parametrize("report", REPORTS, ids=" ".join)


@pytest.fixture
def awkward(lab):
    with Handmade(lab.db, source="app.c") as db:
        db.watch(0, 20, name=HOSTILE, command=HOSTILE + LONG.encode())
        for when in (0, 10):
            db.sample(when, [HOSTILE, "main:1"], thread=HOSTILE, syscall="flock", wchan=HOSTILE)
            db.sample(when, [LONG, "main:2"], thread="名前" * 5)
    (lab.dir / "app.c").write_bytes(HOSTILE + LONG.encode())
    return lab


def has_controls(text):
    return any(unicodedata.category(c) in ("Cc", "Cf") and c != "\n" for c in text)


@each_report
def test_names_from_a_target_stay_plain_text(awkward, report):
    for extra in ([], ["--json"]):
        assert not has_controls(awkward.pmp(*report, *extra, text=False).stdout.decode())
    assert {"version", "window", "coverage_percent"} <= set(awkward.json(*report))


def test_json_keeps_all_of_a_name_that_is_utf8(awkward):
    names = {thread["name"] for thread in awkward.json("dump")["threads"]}
    assert HOSTILE.decode(errors="backslashreplace") in names


@each_report
@pytest.mark.parametrize("width", [40, 80])
def test_reports_fit_the_terminal(awkward, report, width):
    text = awkward.pmp(*report, env={"COLUMNS": width, "LC_ALL": "C.UTF-8"}).stdout
    assert max(len(line) + line.count("名") + line.count("前")
               for line in text.splitlines()) <= width


def test_a_pipe_gets_whole_names(awkward):
    assert LONG in awkward.pmp("top").stdout


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False),
                                           ({"TERM": "dumb"}, False)])
def test_a_terminal_gets_colours_unless_they_are_refused(awkward, env, coloured):
    ours, theirs = pty.openpty()
    awkward.pmp("top", "-n", 1, stdout=theirs, env={"TERM": "xterm", **env})
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        assert (b"\x1b[" in terminal.read(4096)) == coloured


def test_output_that_cannot_be_written_is_a_failure(awkward):
    with open("/dev/full", "w") as full:
        assert "No space left" in awkward.pmp("top", stdout=full, status=1).stderr


@pytest.mark.parametrize("args, advice", [
    (["tpo"], "Did you mean `pmp top`?"),
    (["watch"], "`pmpd watch`"),
    (["top", "--sinse", "5m"], "Did you mean --since?"),
    (["top", "--since"], "--since needs a value"),
    (["top", "--since", "teatime"], "'teatime' is not a time"),
    (["top", "--since", "5m", "--until", "10m"], "earlier than --until"),
    (["top", "--at", "5m", "--since", "9m"], "cannot be combined"),
    (["top", "--by", "colour"], "not one of: function line"),
    (["top", "-n", "-1"], "not a whole number"),
    (["top", "--json=yes"], "takes no value"),
    (["dump", "--focus", "("], "not a regular expression"),
])
def test_wrong_usage_is_explained(lab, args, advice):
    result = lab.pmp(*args, status=2)
    assert advice in result.stderr and not result.stdout


def test_every_command_has_help_with_examples(lab):
    listing = lab.pmp("--help").stdout.split("Commands:")[1].split("\n\n")[0]
    commands = re.findall(r"^  (\w+)", listing, re.MULTILINE)
    assert "top" in commands
    for command in commands:
        assert f"pmp {command}" in lab.pmp(command, "--help").stdout.split("Examples:")[1]


def test_help_lists_every_choice_however_long_the_line(lab):
    choices = re.search(r"--by (\S+)", lab.pmp("top", "--help").stdout)[1].split("|")
    assert (choices[0], choices[-1]) == ("function", "place")


def test_a_missing_database_says_how_to_record(lab):
    assert "pmpd watch" in lab.pmp("top", status=1).stderr
    assert not lab.db.exists()

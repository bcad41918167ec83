"""The live screen of pmp top, driven through tmux."""
import os
import re
from signal import SIGINT, SIGSEGV, SIGTERM

import pytest

from harness import need, program, wait_for
from harness.stuck import ask_until

# The shell reports the terminal's settings around pmp, and pmp's pid and status.
SCRIPT = """ulimit -c 0; trap : INT; stty -g >before
sh -c 'echo $$ >pid; exec "$@"' sh "$@"
status=$?; stty -g >after; echo "exited $status"; read -r _"""


class Terminal:
    def __init__(self, lab, *args):
        self.lab = lab
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 80, "-y", 24,
                  "sh", "-c", SCRIPT, "sh", lab.pmp_path, "top", *args)
        lab.on_close(lambda: self.tmux("kill-server", status=None))

    def tmux(self, *args, **options):
        return self.lab.run(need("tmux"), "-u", "-S", self.lab.dir / "tmux", *args,
                            env={"LC_ALL": "C.UTF-8"}, **options).stdout

    def text(self):
        return self.tmux("capture-pane", "-p")

    def expect(self, pattern):
        def shown():
            self.last = self.text()
            return re.search(pattern, self.last, re.DOTALL) and self.last
        try:
            return wait_for(shown)
        except AssertionError:
            pytest.fail(f"no {pattern!r} in\n{self.last}")

    def press(self, *keys, expect):
        self.tmux("send-keys", *keys)
        return self.expect(expect)

    def pid(self):
        return int((self.lab.dir / "pid").read_text())

    def is_restored(self):
        modes = self.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}").split()
        settings = {(self.lab.dir / name).read_text() for name in ("before", "after")}
        return modes == ["0", "1"] and len(settings) == 1


@pytest.fixture
def pmpd(lab):
    target = lab.start(program("known"))
    with lab.watch(target.pid) as pmpd:
        wait_for(lambda: lab.recorded("spin", "middle", "outer", "doze") and lab.samples() > 10)
        yield pmpd


@pytest.fixture
def screen(lab, pmpd):
    terminal = Terminal(lab)
    terminal.expect("LIVE.*SELF.*spin")
    return terminal


def samples(text):
    return int(re.search(r"(\d+) sample", text)[1])


def test_it_follows_the_recording_until_it_is_paused(lab, screen):
    first = samples(screen.text())
    wait_for(lambda: samples(screen.text()) > first)
    paused = screen.press("p", expect="PAUSED.*p live")
    stored = lab.samples()
    wait_for(lambda: lab.samples() > stored + 25)
    assert screen.text() == paused
    screen.press("p", expect="LIVE")
    wait_for(lambda: samples(screen.text()) > samples(paused))


def test_keys_sort_filter_and_change_the_mode_and_the_rows(screen):
    assert "doze" not in screen.text()
    screen.press("m", "m", expect="mode wall.*doze")
    screen.press("s", expect=r"sort total.*start_thread.*middle")
    assert "middle" not in screen.press("/", "DOZ", "Enter", expect=r"doze.*Filter: DOZ  \?")
    screen.press("Escape", expect="middle")
    screen.press("b", expect="by function")
    screen.press("b", expect=r"by line.*known\.c:\d+")
    screen.press("?", expect="Step 10s in time.*Quit")


def test_a_row_opens_to_its_callers_callees_and_lines(screen):
    screen.press("/", "middle", "Enter", "Enter",
                 expect=r"Callers:\s+\S+  outer\s+Callees:\s+\S+  inlined.*// middle")
    screen.press("Enter", expect=r"outer in known.*Callees:\s+\S+  middle")
    screen.press("Escape", expect="middle in known")


def test_the_threads_view_opens_a_threads_stack(screen):
    screen.press("t", expect=r"runner\s+\S+  running.*sleeper.*idle")
    screen.press("Enter", expect=r'"runner"\s+\* spin\s+known\.c')


def test_it_steps_back_through_time_and_returns(lab, screen):
    wait_for(lambda: lab.sql("SELECT 1 FROM run WHERE alive_us % 10000000 > 2500000"
                             " AND alive_us / 10000000 > start_us / 10000000"))
    screen.press("Left", expect=r"PAUSED \S+ back")
    screen.press("Right", "Right", expect="LIVE")
    screen.press("-", expect="window 1m")


def test_it_survives_any_size(screen):
    for width, height in ((1, 1), (20, 3), (200, 60)):
        screen.tmux("resize-window", "-x", width, "-y", height)
        screen.tmux("send-keys", "End", "Enter", "PageDown", "t", "Home", "b", "B")
    screen.expect(r"MODULE +FILE")
    assert len(screen.text().splitlines()) == 60


def test_it_says_when_the_recording_stops(screen, pmpd):
    pmpd.stop()
    screen.expect("NOT RECORDING.*spin")


@pytest.mark.parametrize("ending, status", [
    ("q", 0), (SIGINT, 0), (SIGTERM, 128 + SIGTERM), (SIGSEGV, 128 + SIGSEGV)])
def test_the_terminal_is_restored_however_it_ends(screen, ending, status):
    if ending == "q":
        screen.tmux("send-keys", "q")
    else:
        os.kill(screen.pid(), ending)
    screen.expect(f"exited {status}\n")
    assert screen.is_restored()


@pytest.mark.parametrize("args", [["--once"], ["--until", "now"]])
def test_once_or_a_past_window_prints_the_table(lab, pmpd, args):
    assert "LIVE" not in Terminal(lab, *args).expect("SELF.*spin.*exited 0")


def test_a_banner_shows_while_something_is_stuck(lab):
    target = lab.start(program("held_lock"))
    with lab.watch(target.pid):
        wait_for(lambda: lab.recorded("update_table"))
        screen = Terminal(lab, "--threshold", "1s")
        screen.expect(r"STUCK[^\n]*blocked")
        screen.press("!", expect=r"blocked.*update_table held_lock\.c")
        target.send()
        screen.expect("nothing is stuck")
        assert "STUCK" not in screen.text()


def test_the_strip_marks_a_stall_and_leads_back_to_it(lab):
    target = lab.start(program("hangs/sleeps"), "on_and_off")
    with lab.watch(target.pid):
        ask_until(lab, lambda answer: answer["findings"])
        target.send()
        ask_until(lab, lambda answer: answer["status"] == 0)
        screen = Terminal(lab, "--threshold", "1s")
        assert "STUCK" not in screen.expect(r"LIVE.*[▁-█] \S+\nshown +─*!.* e stall")
        screen.press("e", expect="PAUSED.*STUCK")
        screen.press("E", expect="LIVE")

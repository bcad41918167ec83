"""pmpd confines itself, and not its COMMAND. unit/daemon/sandbox.c tries the filter."""
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import program, wait_for
from harness.usage import family, gone


def filters(status):
    return int(re.search(r"Seccomp_filters:\t(\d+)", status)[1])


def test_every_thread_of_a_recording_pmpd_is_filtered(any_lab, route):
    with any_lab.watch(any_lab.start(program("split")).pid, "--capture", route) as pmpd:
        wait_for(lambda: any_lab.recorded("sixty"))
        statuses = {}
        for task in Path(f"/proc/{pmpd.pid}/task").iterdir():
            with gone:
                statuses[(task / "comm").read_text().strip()] = (task / "status").read_text()
    assert {"pmpd", "pmpd-store", "pmpd-names"} <= statuses.keys()
    ours = filters(Path("/proc/self/status").read_text())
    assert {filters(status) for status in statuses.values()} == {ours + 1}
    assert pmpd.errors() == ""


def test_without_its_launcher_pmpd_fails_so_that_it_is_restarted(lab):
    pmpd = lab.watch(lab.start(program("split")).pid)
    wait_for(lambda: lab.recorded("sixty"))
    os.kill(family(pmpd.pid)[1], signal.SIGKILL)
    assert pmpd.wait() == 1
    assert "pmpd-launcher was killed" in pmpd.errors()
    assert lab.sql("SELECT min(ended) FROM run") == [(1,)]


@pytest.mark.parametrize("has_child", [False, pytest.param(True, marks=pytest.mark.large)])
def test_without_its_launcher_a_timeout_ends_the_command_and_names_what_is_left(lab, has_child):
    script = "sleep 20 & echo job $!; wait" if has_child else "echo job $$; exec sleep 20"
    pmpd = lab.start(lab.pmpd_path, "watch", "--timeout", "1s", "--", "sh", "-c", script,
                     ready=None)
    job = int(pmpd.expect(r"job (\d+)")[1])
    os.kill(family(pmpd.pid)[1], signal.SIGKILL)
    assert pmpd.wait() == 124
    assert Path(f"/proc/{job}").exists() == has_child
    assert (f"process {job} could not be ended" if has_child else "was ended") in pmpd.errors()
    if has_child:
        os.kill(job, signal.SIGKILL)


def test_a_command_is_not_confined(any_lab):
    probe = "grep", "-E", "Seccomp|NoNewPrivs", "/proc/self/status"
    assert any_lab.pmpd("watch", "--", *probe).stdout == any_lab.run(*probe).stdout


def test_a_filter_that_cannot_be_installed_is_reported_and_recording_goes_on(lab):
    refusing = program("without_seccomp", libs="-lseccomp")
    errors = lab.run(refusing, lab.pmpd_path, "sample", lab.start(program("split")).pid,
                     "--for", 0.2).stderr
    assert "cannot install a seccomp filter" in errors
    assert lab.recorded("main")
    for through, status in ([refusing], "limited"), ([], "ok"):
        checks = json.loads(lab.run(*through, lab.pmp_path, "doctor", "--json").stdout)["checks"]
        assert [check["status"] for check in checks if check["name"] == "sandbox"] == [status]


@pytest.mark.parametrize("options, cause", [(["--db", "none/pmp.db"], "cannot write the database"),
                                            (["--config", "none.conf"], "none.conf")])
def test_a_job_runs_even_if_it_cannot_be_recorded(lab, options, cause):
    result = lab.pmpd("watch", *options, "--", "sh", "-c", "echo done; exit 7", status=7)
    assert result.stdout == "done\n"
    assert re.search(f"running sh without recording it: .*{cause}", result.stderr)
    result = lab.pmpd("watch", *options, "--timeout", "0.1s", "--", "sleep", 1000, status=124)
    assert "timed out" in result.stderr and "pmp dump" not in result.stderr

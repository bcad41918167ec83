"""The whole host, which here is a PID namespace."""
import shutil

import pytest
from harness import need, ordinary_user, program, wait_for
from harness.host import Host


@pytest.fixture
def host(lab):
    return Host(lab)


def names(lab):
    return {name for name, in lab.sql("SELECT name FROM process")}


def sleeper(lab, name):
    return shutil.copy(need("sleep"), lab.dir / name)


def test_all_records_present_and_future_processes_but_not_the_excluded(lab, host):
    host.sh("echo ready; exec $1 1000", sleeper(lab, "early"), ready="ready")
    host.start(program("crowd"), 1)
    pmpd = host.watch("--all", "--exclude", "crowd", "--exclude", "match=secret")
    wait_for(lambda: "early" in names(lab))
    host.sh("exec $1 1000", sleeper(lab, "late"))
    shutil.copy(need("bash"), lab.dir / "wrapper")
    (lab.dir / "script").write_text(f"read; exec {sleeper(lab, 'secret')} 1000")
    wrapper = host.start("./wrapper", "script", ready=None)
    wait_for(lambda: {"late", "wrapper"} <= names(lab))
    wrapper.send("")
    wait_for(lambda: lab.sql("SELECT 1 FROM process WHERE name = 'wrapper' AND exited_us"))
    host.pmpd("stop")
    assert (pmpd.wait(), pmpd.errors()) == (0, "")
    assert not {"crowd", "secret"} & names(lab)


def test_a_configuration_with_no_target_means_the_host(lab, host):
    host.start(program("crowd"), 1)
    (lab.dir / "conf").write_text("all = no\n")
    host.pmpd("sample", "--config", "conf", "--for", 0)
    assert not names(lab)
    (lab.dir / "conf").write_text("exclude = bash\n")
    assert host.pmpd("sample", "--config", "conf", "--for", 0).stderr == ""
    assert names(lab) == {"crowd", "sleep"}


def test_what_may_not_be_inspected_is_counted_in_one_line(lab, user_lab, host):
    user = ordinary_user()
    become = "setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"
    host.sh("for i in {1..9}; do sleep 1000 & done; echo ready; wait", ready="ready")
    host.start(*become, user_lab.reachable(program("crowd")), 1)
    said = host.run(*become, user_lab.pmpd_path, "watch", "--all", "--for", 0,
                    "--db", user_lab.db).stderr
    assert said == ("pmpd: passing over 12 processes that cannot be inspected; "
                    "use sudo to record all\n")
    assert names(user_lab) == {"crowd"}
    assert user_lab.sql("SELECT value FROM counter WHERE name = 'uninspected'") == [(12,)]

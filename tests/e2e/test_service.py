"""The shipped systemd unit."""
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, ROOT, need, need_perf, need_root, program, sysctl, wait_for
from harness.usage import family

UNIT = BUILD / "packaging/pmpd.service"
DROP_IN = ROOT / "packaging/perf-paranoid.conf"


def unit_for(pmpd):
    return re.sub(r"(?m)^(Exec\w+)=\S+/pmpd ", rf"\1={pmpd} ", UNIT.read_text())


def install(lab):
    """As the package does. The lab gets the service's database."""
    shutil.copy(lab.pmpd_path, "/usr/local/bin")
    Path("/etc/systemd/system/pmpd.service").write_text(unit_for("/usr/local/bin/pmpd"))
    lab.run("install", "-D", "-t", "/etc/systemd/system/pmpd.service.d", DROP_IN)
    lab.run("systemd-sysusers", ROOT / "packaging/pmp.sysusers")
    lab.db = Path("/var/lib/pmp/pmp.db")
    lab.run("install", "-D", "-t", "/etc/pmp", ROOT / "packaging/pmpd.conf")
    lab.run("systemctl", "daemon-reload")
    lab.on_close(lambda: lab.run("sh", "-c", "systemctl stop pmpd; rm -rf /var/lib/pmp"))


def with_the_units_capabilities():
    files = [UNIT, DROP_IN] if sysctl("kernel.perf_event_paranoid") > 2 else [UNIT]
    lines = re.findall(r"(?m)^CapabilityBoundingSet=(.*)", "".join(map(Path.read_text, files)))
    names = [name.removeprefix("CAP_").lower() for name in " ".join(lines).split()]
    return need("setpriv"), "--no-new-privs", "--bounding-set=" + ",+".join(["-all", *names])


def counter(lab, name):
    return sum(n for n, in lab.sql("SELECT value FROM counter WHERE name = ?", name))


def start_deleted_program(user_lab):
    """Another user's busy program, with a library that is no longer on disk."""
    library = user_lab.dir / "libgone.so"
    shutil.copy(program("changeling_plugin", flags="-O2 -g -shared -fPIC"), library)
    target = user_lab.start(program("changeling"))
    target.send(f"dlopen {library}")
    target.send("exit")
    wait_for(lambda: target.thread_states()[target.pid] == "Z")
    library.unlink()
    return target


def assert_fully_recorded(lab, pmpd_pid):
    wait_for(lambda: lab.recorded("in_plugin", "survivor") and counter(lab, "perf"))
    assert counter(lab, "ptrace") == 0
    [_launcher, worker] = family(pmpd_pid)[1:]
    with open(f"/proc/{worker}/status") as status:
        assert re.search(r"Uid:\t65534\t.*CapEff:\t0+\n", status.read(), re.DOTALL)


@pytest.mark.large
def test_the_unit_is_clean_and_hardened(lab):
    unit = lab.dir / "pmpd.service"
    unit.write_text(unit_for(lab.pmpd_path))
    result = lab.run(need("systemd-analyze"), "verify", "--man=no", unit)
    assert "pmpd.service" not in result.stdout + result.stderr
    lab.run("systemd-analyze", "security", "--offline=yes", "--threshold=40", unit)


def test_the_unit_lets_pmpd_confine_itself_and_enter_network_namespaces():
    settings = dict(re.findall(r"(?m)^(\w+)=(.*)", UNIT.read_text()))
    assert settings["RestrictNamespaces"] == "net"
    assert "seccomp" in settings["SystemCallFilter"].split()


def test_the_units_capabilities_are_enough(lab, user_lab):
    need_root()
    need_perf(lab)
    target = start_deleted_program(user_lab)
    with lab.start(*with_the_units_capabilities(), lab.pmpd_path, "watch", target.pid,
                   ready=None) as pmpd:
        assert_fully_recorded(lab, pmpd.pid)


@pytest.mark.skipif("PMP_TEST_DISPOSABLE_MACHINE" not in os.environ,
                    reason="installs a service, so only ./bootstrap soak kernel runs it")
def test_the_service_starts_records_reloads_and_stops(lab, user_lab):
    def configure(text):
        lab.run("install", "-D", "/dev/stdin", "/etc/pmp/pmpd.conf", input=text)

    def show(name):
        return lab.run("systemctl", "show", "--value", "-p", name, "pmpd").stdout.strip()

    install(lab)
    configure(f"[first]\nrate = 19\npid = {start_deleted_program(user_lab).pid}\n")
    lab.run("systemctl", "start", "pmpd")
    assert_fully_recorded(lab, int(show("MainPID")))
    assert lab.run("stat", "-c", "%a %U:%G", lab.db).stdout == "640 root:pmp\n"
    petted = show("WatchdogTimestampMonotonic")

    configure("[second]\nnonsense = 1\n")
    lab.run("systemctl", "reload", "pmpd", status=1)
    configure(f"[second]\npid = {user_lab.start(program('crowd'), 1).pid}\n")
    lab.run("systemctl", "reload", "pmpd")
    wait_for(lambda: lab.recorded("stay_asleep") and show("WatchdogTimestampMonotonic") != petted)

    lab.run("systemctl", "stop", "pmpd")
    assert (show("Result"), show("NRestarts")) == ("success", "0")

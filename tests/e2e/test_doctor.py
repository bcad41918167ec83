"""pmp doctor says what this user can do here, and how to fix the rest."""
import json
import os
import platform
import re
import shutil
import struct

import pytest

from harness import need, need_perf, need_root, need_safe_timers, program, skip, sysctl, wait_for


def checks(lab, *args, through=(), **options):
    report = lab.run(*through, lab.pmp_path, "doctor", "--json", *args, **options).stdout
    return json.loads(report)["checks"]


def find(found, name, detail=""):
    [check] = [c for c in found if c["name"] == name and detail in c["detail"]]
    return check


def test_the_host_is_described_as_it_is_and_nothing_is_written(any_lab):
    need_safe_timers()
    found = checks(any_lab)
    assert {"ptrace", "Yama", "perf", "call watches", "kernel stacks"} <= {c["name"] for c in found}
    has_perf = any_lab.run(program("perf_allowed"), status=None).returncode == 0
    is_root = not any_lab.user and os.geteuid() == 0
    restricted = bool(sysctl("kernel.yama.ptrace_scope")) and not is_root
    sees_kernel = is_root or sysctl("kernel.perf_event_paranoid") < 2
    assert (find(found, "perf")["status"] == "ok") == (has_perf and sees_kernel)
    assert (find(found, "other users")["status"] == "ok") == is_root
    assert (find(found, "Yama")["status"] == "limited") == restricted
    assert all(bool(check["fix"]) == (check["status"] != "ok") for check in found)
    assert not any_lab.db.exists()


def test_refused_perf_events_are_a_limit_and_not_a_failure(lab):
    found = checks(lab, through=[program("without_perf")])
    assert find(found, "perf")["status"] == find(found, "call watches")["status"] == "limited"
    assert find(found, "ptrace")["status"] == "ok"


@pytest.mark.parametrize("release, status", [("6.16.9-arch1-1", "limited"), ("6.18.2", "limited"),
                                             ("6.18.6", "ok")])
def test_a_kernel_that_timers_would_freeze_is_named(lab, release, status):
    need_perf(lab)
    check = find(checks(lab, env=lab.on_kernel(release)), "perf")
    assert check["status"] == status
    assert ("6.18.6" in (check["fix"] or "")) == (status == "limited")


def test_a_missing_capability_is_named(lab):
    need_root()
    found = checks(lab, through=(need("setpriv"), "--bounding-set=-sys_ptrace"))
    assert "--cap-add SYS_PTRACE" in find(found, "other users", "CAP_SYS_PTRACE")["fix"]


def test_modules_without_symbols_are_listed_with_a_fix(lab):
    builds = {"full": "-O2 -g", "names": "-O2", "bare; reboot": "-O2 -s"}
    pids = [lab.start(shutil.copy(program("crowd", flags=flags + f" -Wl,--build-id=0x{n}0{n}0"),
                                  lab.dir / name)).pid
            for n, (name, flags) in enumerate(builds.items(), 1)]
    found = checks(lab, *pids)
    assert find(found, "target", "3 of 3")["status"] == "ok"
    assert find(found, "symbols", "/full has names and lines")["status"] == "ok"
    assert f"{lab.dir}/names" in find(found, "symbols", "/names has function names, but no")["fix"]
    assert "reboot" not in find(found, "symbols", "/bare; reboot has")["fix"]


def test_a_target_that_cannot_be_watched_fails_with_the_remedy(lab, user_lab):
    need_root()
    result = user_lab.pmp("doctor", lab.start(program("crowd")).pid, status=1)
    assert re.search(r"^failed +target +.*another user.*\n +Use sudo", result.stdout, re.MULTILINE)


def test_a_target_that_is_not_running_fails(lab):
    assert find(checks(lab, f"absent-{os.getpid()}", status=1), "target")["status"] == "failed"


def test_a_database_that_cannot_be_used_fails(user_lab):
    (user_lab.dir / "locked").mkdir(mode=0o555)
    found = checks(user_lab, "--db", "locked/new/pmp.db", status=1)
    assert find(found, "database", "cannot write")["status"] == "failed"
    user_lab.run("sh", "-c", "seq 1000 >notes")
    find(checks(user_lab, "--db", "notes", status=1), "database", "not a pmp database")


# Its ELF machine and flags, and a loop around pause(), which is call 29 on both.
PAUSES_32 = {"x86_64": (3, 0, "b81d000000 cd80 ebf7"),
             "aarch64": (40, 0x5000000, "1d70a0e3 000000ef fcffffea")}


def test_a_32_bit_process_is_passed_over_with_a_notice(lab):
    machine, flags, code = PAUSES_32[platform.machine()]
    base, headers, code = 0x100000, 52 + 32, bytes.fromhex(code)
    size = headers + len(code)
    path = lab.dir / "pauses32"
    path.write_bytes(
        struct.pack("<16s2H5I6H", b"\x7fELF\1\1\1", 2, machine, 1, base + headers, 52, 0, flags,
                    52, 32, 1, 0, 0, 0)
        + struct.pack("<8I", 1, 0, base, base, size, size, 5, 0x10000) + code)
    path.chmod(0o755)
    try:
        target = lab.start(path, ready=None)
    except OSError:
        skip("this machine runs no 32-bit programs")
    wait_for(lambda: target.thread_states() == {target.pid: "S"})
    assert find(checks(lab, target.pid, status=1), "target", "32-bit")["status"] == "failed"
    assert "32-bit" in lab.pmpd("watch", target.pid, "--for", 1, status=1).stderr
    parent = lab.start("sh", "-c", f"{path} & echo ready; wait")
    with lab.watch(parent.pid, "--children") as pmpd:
        wait_for(lambda: "is a 32-bit program" in pmpd.errors() and lab.threads())
    assert pmpd.errors().count("is a 32-bit program") == 1

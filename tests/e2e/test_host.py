"""The whole host, which here is a PID namespace."""
import json
import os
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from harness import PROGRAMS, free_port, need, need_root, ordinary_user, program, skip, wait_for
from harness.host import Host
from harness.stuck import ask, ask_until, assert_stays_silent, describe, watch_for
from test_service import install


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


ORDINARY = PROGRAMS / "ordinary_host.sh"


def test_an_ordinary_host_has_no_finding_until_there_is_a_deadlock(lab, host):
    for name in "tmux", "less", "vi":
        need(name)
    host.start("bash", ORDINARY)
    said = host.pmp("stuck", "--host-wide", "--threshold", "4s", status=None)
    assert said.returncode == 0, said.stdout + said.stderr

    host.start(program("crossed"))
    answer = host.json("stuck", "--host-wide", status=2)
    assert {(f["process"], f["verdict"], f["incident"]) for f in answer["findings"]} == {
        ("crossed", "deadlock", 1), ("crossed", "blocked", 1)}
    assert all(finding["line"] for finding in answer["findings"])


def start_logins(host):
    """Returns once there is a session, in which commands are typed after a line on stdin."""
    for name in "tmux", "less", "vi", "nano", "top", "sshd", "cron", "dbus-daemon", "rsyslogd":
        need(name)
    return host.start("bash", ORDINARY, free_port())


@pytest.mark.large
def test_daemons_and_people_who_log_in_are_no_finding(lab, host):
    logins = start_logins(host)
    host.watch("--all", "--rate", 19)
    wait_for(lambda: {"sshd", "ssh", "cron", "dbus-daemon", "rsyslogd"} <= names(lab))
    logins.send()
    logins.expect("typed")
    assert_stays_silent(lab, threshold=4)
    assert not {"stopped", "full pipe"} & {row["wait"] or row["activity"] for row in
                                           lab.json("top", "--by", "wait")["rows"]}
    assert not ask(lab, "python3")["findings"]
    assert "full pipe" in lab.pmp("top", "seq").stdout


def test_a_loop_that_waits_for_a_file_is_a_finding_unless_it_is_in_a_terminal(lab, host):
    loop = "until test -e flag; do sleep 0.1; done"
    unattended = host.sh(f"echo $$ ready; {loop}", ready="ready", start_new_session=True)
    host.start(need("script"), "-qc", f"exec bash -c '{loop}'", "/dev/null", ready=None)
    host.watch("--all")
    ask_until(lab, lambda answer: len(answer["findings"]) == 2, "bash")
    [finding] = ask_until(lab, lambda answer: answer["findings"])["findings"]
    assert finding["pid"] == int(unattended.output().split()[0])


# A search has to read what /proc says of the pipe, and here that is a FIFO with no writer.
HIDDEN_HANG = """
(sleep 1000 &) | cat &
until [ "$(cat /proc/$!/comm)" = cat ]; do sleep 0.05; done
mkdir info && mkfifo info/0 && mount --bind info /proc/$!/fdinfo
echo ready; read
umount --lazy /proc/$!/fdinfo && cat /proc/$!/fdinfo/0 > info/0
wait
"""


def test_a_wait_whose_other_end_is_still_being_sought_is_not_ok(lab, host):
    script = host.sh(HIDDEN_HANG, ready="ready")
    host.watch("--all")
    answer = ask_until(lab, lambda answer: answer["watched_seconds"] > 2)
    assert answer["status"] == 3 and "has yet to find" in answer["reason"], describe(answer)
    script.send()
    ask_until(lab, lambda answer: "an orphan" in describe(answer))


def test_a_burst_that_is_too_short_to_look_up_a_wait_is_not_ok(lab, host):
    host.sh("(sleep 1000 &) | cat")
    wait_for(lambda: int(host.run("ps", "-C", "cat", "-o", "etimes=", status=None).stdout or 0) > 3)
    for length, statuses in ("0", {3}), ("100ms", {1, 3}), ("2s", {1}):
        host.pmpd("sample", "--all", "--exclude", 1, "--for", length, "--db", length)
        answer = host.json("stuck", "--db", length, "--threshold", "2s", status=None)
        assert answer["status"] in statuses, describe(answer)


def test_processes_that_are_costly_or_block_their_reader_starve_no_other(lab, host):
    def samples_of(name):
        return lab.sql("SELECT total(n) FROM sample JOIN thread ON thread.id = thread"
                       " JOIN process ON process.id = process WHERE process.name = ?", name)[0][0]

    hostile = [host.start(program("unreadable"), ready="ready|refused") for _ in range(3)]
    if "refused" in hostile[0].output():
        skip("userfaultfd is refused")
    lab.expect_blocked_threads()
    host.start(shutil.copy(program("crowd"), lab.dir / "costly"), 0, 0, 300, 0, 50)
    host.start(shutil.copy(program("crowd"), lab.dir / "modest"), 0, 0, 1, 0, 20)
    host.watch("--all")
    wait_for(lambda: names(lab) >= {"costly", "modest", "unreadable"} and samples_of("costly"))
    for process in hostile:
        process.send()
    wait_for(lambda: len(lab.sql("SELECT 1 FROM notice WHERE text LIKE '%blocked%'")) == 3)
    before = samples_of("costly"), samples_of("modest")
    host.start(program("crossed"))
    ask_until(lab, lambda answer: "deadlock" in answer["reason"])
    # Each thread of the costly one is looked at far less often than the only one of the other.
    wait_for(lambda: samples_of("modest") - before[1] >
             20 + 2 * (samples_of("costly") - before[0]) / 300)


def stuck_with(host, count):
    def answer():
        found = host.json("stuck", "--threshold", "1s", status=None)
        blocked = [f for f in found["findings"] if any(
            text.startswith(("file system:", "has had no reply")) for text in f["evidence"])]
        return blocked if len(blocked) == count else None
    return wait_for(answer)


SILENT = """
import ctypes, os, socket, sys
for name in "one", "two":
    os.mkdir(name)
    options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0"
    assert not ctypes.CDLL(None).mount(b"filer", name.encode(), b"fuse", 0, options.encode())
listener = socket.create_server(("127.0.0.1", 0))
print("port", listener.getsockname()[1], "ready", flush=True)
sys.stdin.read()
"""
CLIENTS = """
cat one/a & cat one/b & stat "$PWD/one/c" & ls two/d &
ask() { exec 3<> /dev/tcp/127.0.0.1/$1; echo hello >&3; shift; exec "$@" <&3; }
ask $1 cat & ask $1 head -1 &
wait
"""


def test_all_that_wait_on_one_mount_or_peer_are_one_incident(lab, host):
    if not os.access("/dev/fuse", os.W_OK):
        skip("needs /dev/fuse")
    port = host.start(sys.executable, "-c", SILENT).output().split()[1]
    host.sh(CLIENTS, port)
    host.watch("--all")
    incidents = defaultdict(list)
    for finding in stuck_with(host, 6):
        incidents[finding["incident"]].append(finding["process"])
    assert sorted(map(sorted, incidents.values())) == [["cat", "cat", "stat"], ["cat", "head"],
                                                       ["ls"]]
    text = host.pmp("stuck", "--threshold", "1s", status=1).stdout
    assert text.count(f"file system: {lab.dir}/one (fuse, filer)") == 1, text


# A namespace has no kernel threads, so this one's /proc says that it has.
DISGUISE = """
ls one/a &
until grep -q fuse /proc/$!/wchan; do sleep 0.05; done
awk '{ $3 = "D"; $9 = 2097216; $26 = $27 = $28 = 0; print }' /proc/$!/stat > stat
mount --bind stat /proc/$!/task/$!/stat && mount --bind stat /proc/$!/stat
echo ready; wait
"""


def test_a_kernel_thread_in_a_long_wait_is_blocked(lab, host):
    if not os.access("/dev/fuse", os.W_OK):
        skip("needs /dev/fuse")
    host.start(sys.executable, "-c", SILENT)
    host.sh(DISGUISE, ready="ready")
    [finding] = host.json("stuck", "--host-wide", "--threshold", "2s", status=1)["findings"]
    assert (finding["verdict"], finding["module"]) == ("blocked", "[kernel]")
    assert finding["function"].startswith("fuse")


def test_idle_programs_get_names_only_when_asked_about_or_at_the_end(lab, host):
    def unnamed():
        return {Path(path).name for path, in lab.sql(
            "SELECT path FROM location JOIN module ON module.id = module"
            " WHERE location.symbol_quality < 0")}

    host.start(need("timeout"), 1000, program("crossed"))
    pmpd = host.watch("--all")
    wait_for(lambda: lab.recorded("debit", "credit") and unnamed() == {"sleep", "timeout"})
    wait_for(lambda: host.pmp("stuck", status=None).returncode == 2)
    assert unnamed() == {"sleep", "timeout"}
    host.pmp("dump", "sleep")
    assert unnamed() == {"timeout"}
    host.pmpd("stop")
    assert pmpd.wait() == 0
    assert not unnamed()


@pytest.fixture
def cgroups():
    need_root()
    root = next((path for path in map(Path, ("/sys/fs/cgroup/unified", "/sys/fs/cgroup"))
                 if (path / "cgroup.procs").exists()), None)
    if not root or not os.access(root, os.W_OK):
        skip("cannot make a cgroup")
    top = root / f"pmp-test-{os.getpid()}.slice"
    top.mkdir()
    yield top
    for group in [path for path in top.iterdir() if path.is_dir()] + [top]:
        wait_for(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()


A, B, C, D = (digit * 64 for digit in "abcd")
CRI = {"io.kubernetes.cri.sandbox-name": "shop-7", "io.kubernetes.cri.container-name": "api"}
STATE = {
    f"/var/lib/docker/containers/{A}/config.v2.json": {"Name": "/web", "Config": {"Labels": None}},
    "/var/lib/containers/storage/overlay-containers/containers.json":
        [{"id": D + "0", "names": ["other"]}, {"id": B, "names": ["db"]}],
    f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{C}/config.json": {"annotations": CRI},
}


def test_units_and_containers_group_and_select(cgroups, lab, host):
    host.run("mount", "-t", "tmpfs", "none", "/var/lib")
    for path, state in STATE.items():
        host.run("install", "-D", "/dev/stdin", path, input=json.dumps(state))
    for group, argv in {f"docker-{A}.scope": [program("crowd"), 0, 1],
                        f"libpod-{B}.scope": [program("crossed")],
                        f"cri-containerd-{C}.scope": [program("crowd"), 1],
                        D: [program("crowd"), 2], "mail.service": [program("crowd"), 3]}.items():
        (cgroups / group).mkdir()
        host.sh('echo 0 > $1/cgroup.procs; exec "${@:2}"', cgroups / group, *argv, ready="ready")
    host.watch("--all")
    wait_for(lambda: lab.samples() > 20 and host.pmp("stuck", status=None).returncode == 2)

    def with_the_busy_one_second():
        rows = host.json("stuck", "--by", "container", status=2)["rows"]
        return rows[1]["container"] == "web" and rows
    rows = wait_for(with_the_busy_one_second)
    assert [(row["container"], row["stuck"]) for row in rows[:2]] == [("db", 3), ("web", 0)]
    assert {row["container"] for row in rows[2:]} == {"shop-7/api", D[:12], "[host]"}
    top = host.json("top", "--by", "container", "--mode", "cpu")
    assert (top["stuck"][0]["container"], top["rows"][0]["container"]) == ("db", "web")
    text = host.pmp("top").stdout.splitlines()
    assert text[1].split()[:2] == ["crossed", "3"] and any("PROGRAM" in line for line in text)
    assert "(crossed)" in host.json("stuck", status=2)["reason"]
    units = host.json("stuck", "--by", "unit", status=2)["rows"]
    assert [row["threads"] for row in units if row["unit"] == "mail.service"] == [4]
    for target, threads in ("api", 2), ("shop-7", 2), (C[:12], 2), (D, 3):
        assert len(host.json("dump", "--container", target)["threads"]) == threads
    assert "no process in" in host.pmp("dump", "--container", "ap", status=1).stderr
    host.pmpd("sample", "--container", "db", "--for", 0, "--db", "db.db")
    assert {t["process"] for t in host.json("dump", "--db", "db.db")["threads"]} == {"crossed"}


def test_a_service_restarts_but_a_command_is_only_run_again(cgroups, lab, host):
    def count(name):
        return len(lab.sql("SELECT 1 FROM process WHERE name = ?", name))

    (cgroups / "mail.service").mkdir()
    again = "while read; do kill $!; wait; (echo 0 > $2; exec $1 1000) & done"
    starters = [host.sh(again, sleeper(lab, "maild"), cgroups / "mail.service/cgroup.procs"),
                host.sh(again, sleeper(lab, "command"), cgroups / "cgroup.procs")]
    host.watch("--all")
    for started in 1, 2:
        for starter in starters:
            starter.send()
        wait_for(lambda: count("maild") == count("command") == started)
        watch_for(lab, 3 if started == 1 else 0)
    assert [row["process"] for row in lab.json("timeline")["restarts"]] == ["maild"]


FROZEN_LOOP = """
mkdir outer && truncate -s 32M disk && mkfs.ext2 -q disk && mount -o loop disk outer
truncate -s 4M outer/file && device=$(losetup --find --show outer/file)
fsfreeze --freeze outer
for n in 1 2 3; do dd if=/dev/zero of=$device bs=4k count=1 seek=$n oflag=direct status=none & done
touch outer/a & mkdir outer/b &
echo ready; read
fsfreeze --unfreeze outer; wait; losetup --detach $device; umount outer
"""


@pytest.mark.skipif("PMP_TEST_DISPOSABLE_MACHINE" not in os.environ,
                    reason="records a whole machine, so only ./bootstrap soak kernel runs it")
def test_a_real_host_is_calm_until_a_kernel_thread_hangs(lab):
    def answer(*args):
        result = lab.pmp("stuck", "--db", lab.db, *args, status=None)
        return result.returncode != 3 and result

    def incidents():
        result, members = answer("--json"), defaultdict(list)
        for finding in json.loads(result.stdout)["findings"] if result else []:
            members[finding["incident"]].append(finding["process"].split("/")[0])
        return sorted(map(sorted, members.values()))

    install(lab)
    lab.run("systemctl", "enable", "rsyslog")  # Its socket needs the alias.
    lab.run("systemctl", "start", "dbus", "cron", "rsyslog", "ssh", "systemd-logind")
    lab.run("systemctl", "start", "pmpd")
    calm = wait_for(lambda: answer("--by", "unit"))
    print(calm.stdout)
    assert calm.returncode == 0
    assert names(lab) >= {"systemd", "systemd-journal", "systemd-logind", "dbus-daemon", "cron",
                          "rsyslogd", "sshd"}
    script = lab.start("bash", "-e", "-c", FROZEN_LOOP)
    try:
        wait_for(lambda: incidents() == [["dd"] * 3, ["kworker"], ["mkdir", "touch"]])
    finally:
        text = lab.pmp("stuck", "--db", lab.db, status=None).stdout
        print(text)
        script.send("")
    assert text.count("\nblocked") == 3 and "loop_process_work" in text
    wait_for(lambda: (result := answer()) and result.returncode == 0)

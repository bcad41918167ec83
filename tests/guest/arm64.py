"""Runs tests on Debian's arm64 kernel and programs, under QEMU.

The guest has no network. It shares the checkout and the build with this machine, and forgets
whatever else it writes.
"""
import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from harness import BUILD, ROOT
from harness.paths import CACHE

from . import debian
from .boot import EPILOGUE, boot

SELECTION = Path(__file__).with_name("selection.txt")
# An instruction takes 2 ns on the guest's clock, so a busy machine makes tests slow and not wrong.
# QEMU 7.2 shares that time unfairly between CPUs, so there is one.
COUNTED_TIME = "-smp", "1", "-icount", "shift=1"
REAL_TIME = "-smp", "2"
MODULES = ("virtio_pci", "virtio_blk", "9pnet_virtio", "9p", "crc32c_generic", "ext4", "fuse",
           "unix_diag", "tcp_diag", "udp_diag", "veth")
INIT = """#!/busybox sh
for module in /modules/*; do /busybox insmod $module; done
/busybox mkdir /new
/busybox mount -t devtmpfs none /dev
/busybox mount -t ext4 /dev/vda /new
/busybox mount --move /dev /new/dev
/busybox cp /busybox /job /new
exec /busybox switch_root /new /bin/bash /job
"""
JOB = """
export PATH=/usr/local/bin:/usr/bin:/usr/sbin HOME=/root LANG=C.UTF-8
export PMP_BUILD={build} XDG_CACHE_HOME={cache} PMP_TEST_PATIENCE={patience} PMP_TEST_EMULATED=1
export PYTHONPYCACHEPREFIX={cache}/python # Or it would compile its library at every boot.
mount_at() {{ /busybox mkdir -p "$1" && /busybox mount "${{@:2}}" "$1"; }}
mount_at /proc -t proc none
mount_at /sys -t sysfs none
mount_at /sys/fs/cgroup -t cgroup2 none
mount_at /dev/pts -t devpts none
mount_at /dev/shm -t tmpfs none
{mounts}
ln -s /proc/self/fd /proc/self/fd/0 /dev && mv /dev/0 /dev/stdin
ln -s /proc/self/fd/1 /dev/stdout && ln -s /proc/self/fd/2 /dev/stderr
chmod 666 /dev/fuse
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
/busybox hostname guest
/busybox ip link set lo up
cd {root}
/busybox setsid bash -c {command} </dev/null 2>&1 | cat
status=${{PIPESTATUS[0]}}
sync
"""
MOUNT = "mount_at {} -t 9p -o trans=virtio,version=9p2000.L,cache=loose,msize=512000 share{}"


def qemu(options, shares, real_time):
    disk = debian.disk("arm64", options.release)
    # QEMU's own cipher signs pointers many times faster than the architecture's.
    argv = ["qemu-system-aarch64", "-machine", "virt", "-cpu", options.cpu, "-m", "3G",
            *(REAL_TIME if real_time else COUNTED_TIME),
            "-append", "console=ttyAMA0 quiet panic=-1 mitigations=off",
            "-drive", f"file={disk},format=raw,if=virtio,snapshot=on"]
    for index, folder in enumerate(shares):
        argv += ["-virtfs", f"local,path={folder},mount_tag=share{index},security_model=none,"
                 "multidevs=remap"]
    return argv


def run(options, command, real_time):
    """Its status, or what went wrong."""
    cache = CACHE / "arm64"
    (cache / "pmp").mkdir(parents=True, exist_ok=True)
    shares = [ROOT, cache] + ([] if ROOT in BUILD.parents else [BUILD])
    mounts = [MOUNT.format(shlex.quote(str(folder)), index) for index, folder in enumerate(shares)]
    words = dict(build=BUILD, cache=cache, root=ROOT, command=command,
                 patience=300 if real_time else 60)
    job = JOB.format(mounts="\n".join(mounts), **{k: shlex.quote(str(v)) for k, v in words.items()})
    kernel = options.kernel or debian.kernel("arm64", "16k" if options.pages == "16k" else "",
                                             options.release)
    files = dict(init=INIT, job=job + EPILOGUE)
    status = boot(qemu(options, shares, real_time), kernel, MODULES, files)
    return "the guest did not finish" if status is None else status


def pytest(arguments):
    return "cd tests/e2e && python3 -m pytest -p no:cacheprovider -v --tb=short " + shlex.join(
        arguments)


def run_selection(options):
    """The statuses of its parts."""
    quick, rest = SELECTION.read_text().split("# Without --short")
    tests = shlex.split(quick if options.short else f"{quick}#{rest}", comments=True)
    harm = [test for test in tests if test.startswith("test_harmless.py")]
    yield subprocess.run(["meson", "test", "-C", BUILD, "--no-rebuild", "--print-errorlogs",
                          "--timeout-multiplier", "5"]).returncode
    yield run(options, pytest([test for test in tests if test not in harm]), options.real_time)
    # Harm comes of races, which take two CPUs. The unit tests that need seccomp skip in qemu-user.
    units = "$PMP_BUILD/tests/unit/daemon_sandbox && $PMP_BUILD/tests/unit/daemon_symbolizer"
    yield run(options, f"{units} && {pytest(harm)}", real_time=True)


def main():
    parser = argparse.ArgumentParser("./bootstrap arm64", description=__doc__, allow_abbrev=False,
                                     epilog="Other arguments go to pytest.")
    add = parser.add_argument
    add("--short", action="store_true", help="only the tests that CI runs")
    add("--runtimes", action="store_true", help="first install conda-forge's for the guest")
    add("--release", default=debian.RELEASE, help="of Debian, in the guest (default: %(default)s)")
    add("--pages", choices=("4k", "16k"), default="4k", help="the kernel's size of page")
    add("--kernel", type=Path, metavar="FOLDER", help="with boot/, lib/modules/ and bin/busybox")
    add("--cpu", default="max,pauth-impdef=on,sve=off", help="for QEMU (default: %(default)s)")
    add("--real-time", action="store_true", help="two CPUs and the true clock, on a quiet machine")
    add("--run", metavar="COMMAND", help="a shell command, in place of the tests")
    options, tests = parser.parse_known_args()
    if options.run or tests:
        return run(options, options.run or pytest(tests), options.real_time)
    return next(filter(None, list(run_selection(options))), 0)


if __name__ == "__main__":
    sys.exit(main())

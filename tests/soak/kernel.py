"""The capture, harm, permission and service tests on the distribution's kernel, under QEMU.

The guest has no network. It sees this machine's files read-only, under a layer in its memory,
and has ptrace_scope=1 and perf_event_paranoid=3. The kernel is unpacked, never installed.
"""
import shlex
import subprocess
import sys

from guest import debian
from guest.boot import EPILOGUE, boot
from harness import BUILD, ROOT, need

TESTS = ["test_capture.py", "test_harmless.py", "test_follow.py", "test_errors.py",
         "test_doctor.py", "test_service.py", "test_host.py"]
MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay", "loop", "crc32c_generic", "ext4")
# The checkout may be in /tmp, which that service would empty.
COMMAND_LINE = "console=ttyS0 quiet panic=-1 systemd.mask=systemd-tmpfiles-setup.service"
INIT = """#!/busybox sh
/busybox mkdir -p /host /layer /new
for module in /modules/*; do /busybox insmod $module; done
/busybox mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
/busybox mount -t tmpfs none /layer
/busybox mkdir /layer/upper /layer/work
/busybox mount -t overlay -o lowerdir=/host,upperdir=/layer/upper,workdir=/layer/work none /new
/busybox cp /busybox /job /new
/busybox chmod 755 /new
# None of this machine's own services, mounts or recordings belong in the guest.
for folder in etc/systemd/system run; do /busybox mount -t tmpfs none /new/$folder; done
/busybox rm -rf /new/etc/fstab /new/.dockerenv /new/var/lib/pmp
/busybox cp /job.service /new/etc/systemd/system
exec /busybox switch_root /new /lib/systemd/systemd --unit=job.service --show-status=no
"""
SERVICE = """
[Unit]
Wants=sysinit.target
[Service]
ExecStart=/bin/sh /job
StandardOutput=tty
"""
JOB = """
export HOME=/tmp TMPDIR=/dev/shm LANG=C.UTF-8 PMP_TEST_PATIENCE=120 PMP_TEST_DISPOSABLE_MACHINE=1
/busybox sysctl -w kernel.yama.ptrace_scope=1 kernel.perf_event_paranoid=3
uname -srv
cd {tests} && PMP_BUILD={build} {pytest}
status=$?
journalctl --quiet --no-pager --unit=pmpd
"""


def run(options):
    kernel = debian.kernel("amd64")
    pytest = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--color=no", "--tb=short",
              "-m", "not large", "-k", options.k, *options.tests]
    print("  on this kernel first, which also compiles the programs:")
    subprocess.run([*pytest, "-q", "-n", "2"], cwd=ROOT / "tests/e2e")
    job = JOB.format(tests=shlex.quote(str(ROOT / "tests/e2e")), build=shlex.quote(str(BUILD)),
                     pytest=shlex.join([*pytest, "-v", "-rP"]))
    qemu = [need("qemu-system-x86_64"), "-smp", "2", "-m", "2G", "-append", COMMAND_LINE,
            # With a thread for each CPU, QEMU 7.2 locked up the guest.
            "-accel", "tcg,thread=single", "-virtfs",
            "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"]
    status = boot(qemu, kernel, MODULES,
                  {"init": INIT, "job": job + EPILOGUE, "job.service": SERVICE})
    if status != 0:
        yield "the guest did not finish" if status is None else "tests failed in the guest"

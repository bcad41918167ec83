"""The capture, harm, permission and service tests on the distribution's kernel, under QEMU.

The guest has no network. It sees this machine's files read-only, under a layer in its memory,
and has ptrace_scope=1 and perf_event_paranoid=3. The kernel is unpacked, never installed.
"""
import lzma
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, ROOT, need
from harness.paths import CACHE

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
echo "guest status $status"
/busybox poweroff -f
"""


def output_of(*argv, **options):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def unpack_kernel():
    depends = output_of("apt-cache", "depends", "linux-image-amd64")
    package = re.search(r"Depends: (linux-image-\S+)", depends)[1]
    folder = CACHE / package
    if not (folder / ".complete").exists():
        print(f"  unpacking {package} in {folder}")
        folder.mkdir(parents=True, exist_ok=True)
        output_of("apt-get", "download", "-qq", package, cwd=folder)
        [archive] = folder.glob("*.deb")
        output_of("dpkg-deb", "-x", archive, folder)
        archive.unlink()
        (folder / ".complete").touch()
    return folder


def modules_in_order(kernel, names, ordered):
    """Adds to `ordered` (name -> image) each module not built in, after those it depends on."""
    for name in names:
        for path in kernel.rglob(f"{name}.ko*"):
            image = path.read_bytes()
            image = lzma.decompress(image) if path.suffix == ".xz" else image
            depends = re.search(rb"\0depends=([^\0]*)", image)[1].decode()
            modules_in_order(kernel, filter(None, depends.split(",")), ordered)
            ordered.setdefault(name, image)
    return ordered


def make_initramfs(folder, kernel, job):
    tree = folder / "tree"
    (tree / "modules").mkdir(parents=True)
    for index, (name, image) in enumerate(modules_in_order(kernel, MODULES, {}).items()):
        (tree / "modules" / f"{index:02}-{name}.ko").write_bytes(image)
    shutil.copy(need("busybox"), tree)
    (tree / "job").write_text(job)
    (tree / "job.service").write_text(SERVICE)
    (tree / "init").write_text(INIT)
    (tree / "init").chmod(0o755)
    output_of("sh", "-c", "find . | ./busybox cpio -o -H newc >../initramfs 2>/dev/null", cwd=tree)
    return folder / "initramfs"


def boot(kernel, initramfs):
    """Shows the console, and returns the job's status, or None if it did not finish."""
    qemu = [need("qemu-system-x86_64"), "-nodefaults", "-nic", "none", "-display", "none",
            "-serial", "stdio", "-no-reboot", "-smp", "2", "-m", "2G",
            # With a thread for each CPU, QEMU 7.2 locked up the guest.
            "-accel", "tcg,thread=single",
            "-kernel", next(kernel.glob("boot/vmlinuz-*")), "-initrd", initramfs,
            "-append", COMMAND_LINE, "-virtfs",
            "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"]
    status = None
    with subprocess.Popen(qemu, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                          errors="replace") as guest:
        for line in guest.stdout:
            print(f"  {line.rstrip()}")
            if match := re.match(r"guest status (\d+)", line):
                status = int(match[1])
    return status


def run(options):
    kernel = unpack_kernel()
    pytest = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--color=no", "--tb=short",
              "-m", "not large", "-k", options.k, *options.tests]
    print("  on this kernel first, which also compiles the programs:")
    subprocess.run([*pytest, "-q", "-n", "2"], cwd=ROOT / "tests/e2e")
    job = JOB.format(tests=shlex.quote(str(ROOT / "tests/e2e")), build=shlex.quote(str(BUILD)),
                     pytest=shlex.join([*pytest, "-v", "-rP"]))
    with tempfile.TemporaryDirectory() as folder:
        status = boot(kernel, make_initramfs(Path(folder), kernel, job))
    if status != 0:
        yield "the guest did not finish" if status is None else "tests failed in the guest"

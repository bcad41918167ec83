"""Boots a kernel that has been unpacked, with no network, and shows its console."""
import lzma
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

# A job ends with these lines.
EPILOGUE = """
echo "guest status $status"
/busybox poweroff -f
"""


def modules_in_order(kernel, names, ordered):
    """Adds to `ordered` (name -> image) each module not built in, after those it depends on."""
    for name in names:
        for path in (kernel / "lib/modules").rglob(f"{name}.ko*"):
            image = path.read_bytes()
            image = lzma.decompress(image) if path.suffix == ".xz" else image
            depends = re.search(rb"\0depends=([^\0]*)", image)[1].decode()
            modules_in_order(kernel, filter(None, depends.split(",")), ordered)
            ordered.setdefault(name, image)
    return ordered


def make_initramfs(folder, kernel, modules, files):
    tree = folder / "tree"
    (tree / "modules").mkdir(parents=True)
    for index, (name, image) in enumerate(modules_in_order(kernel, modules, {}).items()):
        (tree / "modules" / f"{index:02}-{name}.ko").write_bytes(image)
    shutil.copy(kernel / "bin/busybox", tree)
    for name, text in files.items():
        (tree / name).write_text(text)
    (tree / "init").chmod(0o755)
    subprocess.run("find . | cpio --quiet -o -H newc >../initramfs", shell=True, cwd=tree,
                   check=True)
    return folder / "initramfs"


def boot(qemu, kernel, modules, files):
    """Runs `files["init"]`. Returns the job's status, or None if it did not finish."""
    status = None
    with tempfile.TemporaryDirectory() as folder:
        argv = [*qemu, "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio",
                "-no-reboot", "-kernel", next(kernel.glob("boot/vmlinuz-*")),
                "-initrd", make_initramfs(Path(folder), kernel, modules, files)]
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                              errors="replace") as guest:
            for line in guest.stdout:
                print(line.rstrip(), flush=True)
                if match := re.search(r"guest status (\d+)$", line):
                    status = int(match[1])
    return status

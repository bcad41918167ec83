"""Debian's packages for a guest, unpacked in the cache and never installed."""
import fcntl
import hashlib
import platform
import shutil
import subprocess

from harness import ROOT
from harness.paths import CACHE

RELEASE = platform.freedesktop_os_release().get("VERSION_CODENAME")
MERGE_USR = 'for d in bin sbin lib; do mkdir -p "$1/usr/$d" && ln -s usr/$d "$1/$d"; done'
# What the packages' scripts would have made, had they run.
ALTERNATIVES = {"awk": "mawk", "c++": "g++", "cc": "gcc", "php": "php.default",
                "which": "which.debianutils"}


def listed(*names):
    folder = ROOT / "packaging/dependencies"
    lines = [line for name in names for line in (folder / name).read_text().splitlines()]
    return sorted({line for line in lines if line and not line.startswith("#")})


def cached(name, key, make):
    """A folder that `make` has filled. Checkouts share the cache, so each `key` has its own."""
    folder = CACHE / "guest" / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:8]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.parent / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            print(f"unpacking {name} in {folder}", flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / ".complete").touch()
    return folder


def extract(folder, architecture, release, packages, *options):
    subprocess.run(["mmdebstrap", "--quiet", "--variant=extract", f"--arch={architecture}",
                    f"--setup-hook={MERGE_USR}", *(f"--include={name}" for name in packages),
                    *options, release, folder], check=True)


def kernel(architecture, flavour="", release=RELEASE):
    """A folder with boot/, lib/modules/ and bin/busybox. Other flavours are among the backports."""
    package, options = f"linux-image-{architecture}", []
    if flavour:
        package += f"-{flavour}/{release}-backports"
        options = ["--setup-hook=sed -n '1{s/ main/-backports&/;p}' \"$1/etc/apt/sources.list\" "
                   '>"$1/etc/apt/sources.list.d/backports.list"']

    def make(folder):
        extract(folder, architecture, release, [package, "busybox-static"], *options)
    return cached(package.split("/")[0], release, make)


def configure(root):
    for name in "passwd", "group":
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    (root / "etc/hosts").write_text("127.0.0.1 localhost guest\n")
    links = {**ALTERNATIVES, **{it.name: f"../lib/jvm/default-java/bin/{it.name}"
                                for it in (root / "usr/lib/jvm/default-java/bin").iterdir()}}
    for name, target in links.items():
        (root / "usr/bin" / name).symlink_to(target)
    [php] = (root / "etc/php").iterdir()
    (php / "cli/conf.d").mkdir(parents=True, exist_ok=True)
    for extension in root.glob("usr/share/php*/*/*.ini"):
        shutil.copy(extension, php / "cli/conf.d")


def disk(architecture, release):
    """An ext4 image of Debian, with what the tests need."""
    packages = ["?essential", *listed("build", "test", "guest")]

    def make(folder):
        extract(folder / "root", architecture, release, packages)
        configure(folder / "root")
        subprocess.run(["/sbin/mke2fs", "-q", "-t", "ext4", "-d", "root", "disk", "8G"], cwd=folder,
                       stdout=subprocess.DEVNULL, check=True)
        shutil.rmtree(folder / "root")
    return cached(f"debian-{architecture}", (release, packages), make) / "disk"

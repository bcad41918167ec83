"""What a test may find missing on this machine. Each skips with the reason."""
import os
import pwd
import re
import shutil
from pathlib import Path

import pytest

from .paths import CACHE


def skip(reason):
    pytest.skip(reason)


def need(command):
    """The path of a command."""
    search = os.environ["PATH"] + ":/usr/sbin:/sbin"
    return shutil.which(command, path=search) or skip(f"{command} is not installed")


def need_root():
    if os.geteuid() != 0:
        skip("needs root")


def ordinary_user():
    """The account to run as, or None if we are an ordinary user already."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def need_safe_timers():
    if re.match(r"6\.(16|17|18\.[0-5]|19\.0\S*rc[1-4])\b", os.uname().release):
        skip("pmpd may not use perf timers on this kernel")


def sysctl(name):
    """The value of a numeric setting, or None if this kernel lacks it."""
    path = Path("/proc/sys", name.replace(".", "/"))
    return int(path.read_text()) if path.exists() else None


def conda(name):
    """The prefix of an environment listed in packaging/dependencies/conda."""
    prefix = CACHE / "conda" / name
    if not (prefix / ".complete").exists():
        skip(f"no {name} from conda-forge: run ./bootstrap test --all with micromamba on PATH")
    return prefix

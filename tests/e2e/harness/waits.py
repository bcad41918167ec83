"""Staging the scenes of tests/programs/waits.c, and reading findings about them."""
import contextlib
import glob
from pathlib import Path

from .needs import need, skip
from .process import wait_for
from .programs import program
from .stuck import describe


def start(lab, scene, variant=""):
    return lab.start(program("waits"), scene, variant)


def number(process, role):
    """The id that it printed for a role."""
    return int(process.expect(rf"^{role} (\d+)$")[1])


def evidence(finding):
    return "\n".join(finding["evidence"])


def only(answer, verdict):
    found = [finding for finding in answer["findings"] if finding["verdict"] == verdict]
    assert len(found) == 1, describe(answer)
    return found[0]


def isolated(lab, *more):
    """What to put before a command to run it in a PID namespace, with a /proc to match."""
    prefix = (need("unshare"), "--pid", "--mount-proc", "--kill-child", *more)
    if lab.run(*prefix, "true", status=None).returncode:
        skip("cannot make a PID namespace")
    return prefix


def host_id(outer, inner_id):
    """Our id for a thread in the namespace that `outer`, an unshare, made."""
    namespace = Path(f"/proc/{outer.pid}/ns/pid_for_children").readlink()

    def search():
        # Unlike Path.glob(), this passes over a process that ends meanwhile.
        for task in map(Path, glob.glob("/proc/[0-9]*/task/*")):
            with contextlib.suppress(OSError):
                if (task / "ns/pid").readlink() == namespace and any(
                        line.startswith("NSpid") and line.split()[-1] == str(inner_id)
                        for line in (task / "status").read_text().splitlines()):
                    return int(task.name)
    return wait_for(search)


class Island:
    """A PID namespace in which the targets and pmp both run, so that pmp finds nothing else."""

    def __init__(self, lab, *more):
        self._lab = lab
        outer = lab.start(*isolated(lab, *more), "sh", "-c", "echo ready; read line")
        self.enter = ("nsenter", "--target", host_id(outer, 1), "--pid", "--mount",
                      f"--wd={lab.dir}")

    def start(self, *argv):
        """Sets `inner_pid`."""
        process = self._lab.start(*self.enter, "sh", "-c", 'echo "pid $$"; exec "$@"', "-", *argv)
        process.inner_pid = number(process, "pid")
        return process

    def watch(self, *args):
        return self._lab.start(*self.enter, self._lab.pmpd_path, "watch", *args, ready=None)

    def pmp(self, *args, **options):
        return self._lab.run(*self.enter, self._lab.pmp_path, *args, **options)

"""A host of a test's own: a PID namespace, so that --all never sees this machine's processes."""
import json

from .lab import Lab
from .needs import need, need_root
from .process import Process
from .waits import isolated

# It reaps orphans, as init does.
INIT = "mount -t tmpfs none /run && echo ready && while :; do sleep 1000; done"


class Host:
    """Its processes end with the lab. Their ids inside differ from `Process.pid`."""

    def __init__(self, lab: Lab):
        need_root()
        self.lab = lab
        self.keeper = lab.start(*isolated(lab), "bash", "-c", INIT)
        outer = self.keeper.pid
        self.enter = (need("nsenter"), f"--pid=/proc/{outer}/ns/pid_for_children",
                      f"--mount=/proc/{outer}/ns/mnt", "env", "-C", lab.dir)

    def start(self, *argv, **options) -> Process:
        return self.lab.start(*self.enter, *argv, **options)

    def run(self, *argv, **options):
        return self.lab.run(*self.enter, *argv, **options)

    def sh(self, script: str, *arguments, **options) -> Process:
        return self.start("bash", "-c", script, "bash", *arguments, **{"ready": None, **options})

    def pmp(self, *args, **options):
        return self.run(self.lab.pmp_path, *args, **options)

    def pmpd(self, *args, **options):
        return self.run(self.lab.pmpd_path, *args, **options)

    def json(self, *args, **options):
        return json.loads(self.pmp(*args, "--json", **options).stdout)

    def watch(self, *args, **options) -> Process:
        """A signal would reach only nsenter, so end it with `pmpd("stop")`."""
        return self.start(self.lab.pmpd_path, "watch", *args, ready=None, **options)

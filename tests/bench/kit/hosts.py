"""A host of idle processes, in a PID namespace and a cgroup of its own."""
from pathlib import Path

from harness import program, skip, wait_for
from harness.host import Host


class IdleHost(Host):
    """Half of them are sleep(1), and half are the forked workers of a server, 30 frames deep."""

    def __init__(self, lab, count):
        roots = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()
                 if line.split()[2] == "cgroup2"]
        self.cgroup = Path(roots[0] if roots else skip("there is no cgroup2"),
                           lab.dir.name)
        super().__init__(lab)
        try:
            self.cgroup.mkdir()
        except OSError as error:
            skip(f"cannot make a cgroup: {error}")
        lab.on_close(self._remove_cgroup)
        for done in range(0, count, 1000):
            half = min(count - done, 1000) // 2
            self.work("bash", "-c", f"for ((i = 0; i < {half}; i++)); do sleep 9999 & done;"
                      " echo ready; wait")
            self.work(program("crowd"), 0, 0, 0, half)

    def work(self, *argv):
        """Starts a process in the cgroup."""
        return self.sh('echo 0 >"$1/cgroup.procs" && exec "${@:2}"', self.cgroup, *argv,
                       ready="ready")

    def _remove_cgroup(self):
        (self.cgroup / "cgroup.kill").write_text("1")
        wait_for(lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text())
        self.cgroup.rmdir()

"""pmpd watch --all, in a PID namespace, through churn, a full disk and kills."""
import json
import random
import time

from harness import Lab, program, wait_for
from harness.host import Host
from harness.usage import open_files, resident_mb
from harness.waits import host_id

from .endurance import SLACK

CHURN = """
for i in {1..50}; do sleep 100000 & done
while :; do seq 1000 | sort | wc -l > /dev/null; sleep 0.02; done &
while :; do "$1" 5 0 1 < <(sleep 2.5) > /dev/null & sleep 0.5; done
"""


def says(host: Host, status: int, words: str) -> bool:
    answer = json.loads(host.pmp("stuck", "--threshold", "5s", "--json", status=None).stdout)
    strays = [f for f in answer["findings"] if f["process"] != "crossed"]
    assert not strays, f"a false alarm: {strays[0]}"
    return answer["status"] == status and words in answer["reason"]


def fill_the_disk(host: Host) -> None:
    host.run("sh", "-c", "cat /dev/zero > /run/filler", status=None)
    wait_for(lambda: says(host, 2, "the disk is full"))
    host.run("rm", "/run/filler")
    wait_for(lambda: not says(host, 2, "the disk is full"))


def start(host: Host) -> int:
    """Returns pmpd's id in the namespace, once it has found the deadlock."""
    began = time.time()
    pmpd = host.sh('echo $$ ready; exec "$@"', host.lab.pmpd_path, "watch", "--all",
                   ready="ready")
    wait_for(lambda: says(host, 2, "deadlock") and time.time() > began + 3)
    assert pmpd.alive(), pmpd.errors()
    return int(pmpd.output().split()[0])


def run(options):
    moments = random.Random(options.seed)
    with Lab() as lab:
        host = Host(lab)
        host.run("mount", "-t", "tmpfs", "-o", "size=64M", "none", "/run")
        lab.env["PMP_DB"] = "/run/pmp.db"
        host.sh(CHURN, program("crowd"))
        host.start(program("crossed"))
        for _ in range(max(options.kills // 30, 2)):
            pid = start(host)
            time.sleep(moments.random())
            host.sh(f"kill -KILL {pid}").wait()

        pid = host_id(host.keeper, start(host))
        fill_the_disk(host)
        usage = []
        end = time.monotonic() + 10 * options.minutes
        while time.monotonic() < end or len(usage) < 4:
            assert says(host, 2, "deadlock")
            usage.append({"memory MB": resident_mb(pid), "descriptors": open_files(pid)})
            time.sleep(1)
        for name, slack in SLACK.items():
            early, late = usage[len(usage) // 4][name], usage[-1][name]
            print(f"  {name:<12} {early:6.1f}, and at the end {late:6.1f}")
            if late > early + slack(early):
                yield f"{name} grew from {early:.1f} to {late:.1f}"
        host.pmpd("stop")
        host.run("sh", "-c", "cp /run/pmp.db* .")
        if (integrity := lab.sql("PRAGMA integrity_check")[0][0]) != "ok":
            yield f"integrity_check: {integrity}"

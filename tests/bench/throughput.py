"""pgbench on full cores, watched at the default rate against not.

Two copies take turns on one server, as kit/paired.py describes, and pmpd watches the backends of
one. A copy has a pgbench and its two backends bound to each of two cores: left to the scheduler,
their speed varies by several percent with where it puts them. pmpd has to share those cores.
"""
import itertools
import os

from harness import Lab, need, ordinary_user, wait_for
from harness.servers import postgres_tool, start_postgres
from harness.usage import family

from .kit import paired

CLIENTS = 2


def start_client(owner, name, core):
    """Returns it, and its backends."""
    client = owner.start(need("taskset"), "-c", core, postgres_tool("pgbench"), "-n", "-S", "-c",
                         CLIENTS, "-T", 3600, "--log", f"--log-prefix={name}", ready=None,
                         env={"PGAPPNAME": name})

    def backends():
        # It first makes a connection to look round, under the same name.
        query = (f"SELECT pid FROM pg_stat_activity WHERE application_name = '{name}'"
                 " AND query LIKE 'SELECT abalance%'")
        pids = owner.run(postgres_tool("psql"), "-XAtc", query).stdout.split()
        return len(pids) == CLIENTS and [int(pid) for pid in pids]

    return client, wait_for(backends)


def run(bench, lab):
    allowed = os.sched_getaffinity(0)
    cores = sorted(allowed)[:2]
    os.sched_setaffinity(0, cores)
    lab.on_close(lambda: os.sched_setaffinity(0, allowed))
    with Lab(ordinary_user()) as owner:
        server = start_postgres(owner).process.pid
        owner.run(postgres_tool("pgbench"), "-i", "-q")
        serial = itertools.count()

        def start():
            number = next(serial)
            name = f"copy{number}"
            for log in owner.dir.glob(f"copy{number - 2}-*"):
                log.unlink()

            def transactions():
                return sum(log.read_bytes().count(b"\n") for log in owner.dir.glob(f"{name}-*"))

            copy = paired.Copy([], [], transactions)
            for core in cores:
                client, pids = start_client(owner, f"{name}-{core}", core)
                assert set(pids) <= set(family(server))
                for pid in pids:
                    os.sched_setaffinity(pid, {core})
                copy.drivers.append(client)
                copy.pids += pids
            return copy

        paired.report(bench, lab, "pgbench, select only", start, bench.size(40, 2), 1.5, 5,
                      at_least=0.99)

"""pgbench on full cores, watched at the default rate against not.

Two pgbench take turns on one server, as kit/paired.py describes. pmpd watches the four backends of
one of them.
"""
import itertools

from harness import Lab, ordinary_user, wait_for
from harness.servers import postgres_tool, start_postgres
from harness.usage import family

from .kit import paired
from .kit.measure import start_watching

CLIENTS = 4


def run(bench, lab):
    with Lab(ordinary_user()) as owner:
        server = start_postgres(owner).process.pid
        owner.run(postgres_tool("pgbench"), "-i", "-q")
        serial = itertools.count()

        def start():
            name = f"copy{next(serial)}"
            client = owner.start(postgres_tool("pgbench"), "-n", "-S", "-c", CLIENTS, "-j", 2,
                                 "-T", 3600, "--log", f"--log-prefix={name}", ready=None,
                                 env={"PGAPPNAME": name})

            def backends():
                query = f"SELECT pid FROM pg_stat_activity WHERE application_name = '{name}'"
                pids = owner.run(postgres_tool("psql"), "-XAtc", query).stdout.split()
                return len(pids) == CLIENTS and [int(pid) for pid in pids]

            def transactions():
                return sum(log.read_bytes().count(b"\n") for log in owner.dir.glob(f"{name}.*"))

            pids = wait_for(backends)
            assert set(pids) <= set(family(server))
            return paired.Copy(client, pids, transactions)

        ratios = paired.ratios(start, lambda pids: start_watching(lab, *pids),
                               bench.size(8, 2) * bench.scale, warm=1.5, seconds=3.5)
        bench.interval("pgbench, select only", ratios, at_least=0.99)

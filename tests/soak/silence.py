"""Seven healthy servers, idle and loaded, in which `pmp stuck` must find nothing.

Each runs four times at once. It is idle or under a light load, and is either watched from its first
instruction, or met late, again and again, by a `pmp stuck` that has no recording to go by.
"""
import itertools
import json
import multiprocessing
import time
from pathlib import Path

from harness import Lab, need, ordinary_user, wait_for
from harness.servers import (mariadb_client, postgres_tool, start_mariadb, start_nginx,
                             start_postgres, start_prometheus, start_redis, start_tomcat)
from harness.shop import get, start_shop
from harness.stuck import describe

THRESHOLDS = (30, 5)
# Servers that all started together would starve each other.
STARTING = multiprocessing.Semaphore(2)


def over_http(server, port, path):
    wait_for(lambda: get(port, path) == 200)
    return server, [need("wrk"), "-t", 1, "-c", 3, "-d", "100h", "-s", "pace.lua",
                    f"http://127.0.0.1:{port}{path}"]


# Each starts a server, and gives it with a client that makes about 20 requests a second.

def postgres(lab):
    server = start_postgres(lab)
    lab.run(postgres_tool("pgbench"), "-i")
    return server.process, [postgres_tool("pgbench"), "-c", 3, "-R", 20, "-T", 10**6]


def mariadb(lab):
    server = start_mariadb(lab)
    lab.run(*mariadb_client(lab), "-e", "CREATE DATABASE shop; USE shop; CREATE TABLE stock"
            " (id INT PRIMARY KEY, count INT) SELECT seq id, 0 count FROM seq_1_to_1000")
    order = "UPDATE stock SET count = count + 1 WHERE id = 7; SELECT sum(count) FROM stock;"
    return server.process, ["sh", "-c", 'while echo "$0"; do sleep 0.1; done | "$@"', order,
                            *mariadb_client(lab), "shop"]


def redis(lab):
    server = start_redis(lab)
    return server.process, [need("redis-cli"), "-h", "127.0.0.1", "-p", server.port,
                            "-r", -1, "-i", 0.05, "incr", "views"]


def nginx(lab):
    server = start_nginx(lab)
    return over_http(server.process, server.port, "/")


def tomcat(lab):
    server = start_tomcat(lab)
    return over_http(server.process, server.port, "/")


def prometheus(lab):
    server = start_prometheus(lab)
    return over_http(server.process, server.port, "/api/v1/query?query=go_goroutines")


def gunicorn(lab):
    shop = start_shop(lab)
    return over_http(shop.gunicorn, shop.nginx.port, "/item")


# By the name of the server's program.
SERVERS = {"postgres": postgres, "mariadbd": mariadb, "redis-server": redis, "nginx": nginx,
           "java": tomcat, "prometheus": prometheus, "gunicorn": gunicorn}


class WatchingLab(Lab):
    """It holds one program back until pmpd is watching it."""

    def __init__(self, user, program):
        super().__init__(user)
        self.program = program

    def start(self, *argv, ready="ready", **options):
        if Path(argv[0]).name != self.program:
            return super().start(*argv, ready=ready, **options)
        process = super().start("sh", "-c", 'read -r _ && exec "$@"', "sh", *argv, ready=None,
                                **options)
        self.recorder = self.watch(process.pid)
        wait_for(lambda: self.sql("SELECT 1 FROM pmp_threads"))
        process.send()
        if ready:
            process.expect(ready)
        return process


def ask(lab, threshold, *args):
    return json.loads(lab.pmp("stuck", *args, "--threshold", threshold, "--json", status=None,
                              timeout=10 * threshold + 60).stdout)


def watch_throughout(lab, server, seconds, thresholds):
    """The episodes cover every moment at which a monitor might have asked."""
    with lab.recorder:
        time.sleep(seconds)
    return [ask(lab, threshold, "--since", "30d") for threshold in thresholds]


def meet_late(lab, server, seconds, thresholds):
    end = time.monotonic() + seconds
    time.sleep(thresholds[0])
    answers = []
    for threshold in itertools.cycle(thresholds):
        answers.append(ask(lab, threshold, server.pid))
        # An answer may come at once, and there are others to share the CPU with.
        time.sleep(max(0, min(threshold, end - time.monotonic())))
        if time.monotonic() >= end:
            return answers


def try_one(program, is_loaded, is_late, seconds):
    """Runs in a process of its own, and returns what went wrong."""
    name = (f"{SERVERS[program].__name__}, {'loaded' if is_loaded else 'idle'}, "
            f"{'met late' if is_late else 'from the start'}")
    thresholds = [threshold for threshold in THRESHOLDS if threshold < seconds]
    with WatchingLab(ordinary_user(), None if is_late else program) as lab:
        (lab.dir / "pace.lua").write_text("function delay() return math.random(300) end")
        with STARTING:
            server, client = SERVERS[program](lab)
        needed = [server, lab.start(*client, ready=None)] if is_loaded else [server]
        answers = (meet_late if is_late else watch_throughout)(lab, server, seconds, thresholds)
        failures = [f"{name}: {process.argv[0]} ended early: {process.errors()}"
                    for process in needed if not process.alive()]
    print(f"  {name:<35} {len(answers):>3} answers, the last {answers[-1]['reason']}")
    return failures + [f"{name}, --threshold {answer['threshold_seconds']:.0f}: {describe(answer)}"
                       for answer in answers if answer["status"] or answer["findings"]]


def try_or_tell(*args):
    """A skip is no Exception, and would leave the pool waiting."""
    try:
        return try_one(*args)
    except BaseException as error:
        return [f"{args[0]} could not be tried: {error!r}"]


def run(options):
    if options.seconds <= min(THRESHOLDS):
        return [f"--seconds must be more than {min(THRESHOLDS)}"]
    trials = [(program, is_loaded, is_late, options.seconds) for program in SERVERS
              for is_loaded in (True, False) for is_late in (False, True)
              if is_loaded != is_late or not options.short]
    with multiprocessing.get_context("fork").Pool(len(trials)) as pool:
        return list(itertools.chain(*pool.starmap(try_or_tell, trials, chunksize=1)))

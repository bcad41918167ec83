"""A whole service on loopback: nginx, gunicorn with Flask, PostgreSQL and Redis.

    shop = start_shop(user_lab)
    with shop.load("/report/0.5", clients=2):
        lab.record(shop.gunicorn.pid, "--children", until=lambda: shop.handler_seconds() > 5)

The handlers are in tests/programs/shop/shop.py.
"""
import contextlib
import http.client
import shutil
import threading
import time
from dataclasses import dataclass

from .lab import Lab
from .needs import need, skip
from .paths import PROGRAMS
from .process import PATIENCE, Process, free_port, wait_for
from .programs import program
from .servers import Server, postgres_tool, start_nginx, start_postgres, start_redis

SOURCE = PROGRAMS / "shop" / "shop.py"


def line_of(comment, source=SOURCE):
    """The number of the line that ends in this comment."""
    [number] = [number for number, line in enumerate(source.read_text().splitlines(), 1)
                if line.endswith(comment)]
    return number


def get(port, path, timeout=PATIENCE):
    """The status, or None if there was no answer in time."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
    with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
        connection.request("GET", path)
        response = connection.getresponse()
        response.read()
        return response.status
    return None


@contextlib.contextmanager
def load(port, path, clients=1, pause=0.0, timeout=PATIENCE):
    """Each client asks again and again. At the end, requests under way are waited for. The list
    that it gives then has how many seconds each client went on."""
    done, started, lives = threading.Event(), time.monotonic(), []

    def ask():
        while not done.wait(pause):
            get(port, path, timeout)
        lives.append(time.monotonic() - started)
    threads = [threading.Thread(target=ask, daemon=True) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield lives
    finally:
        done.set()
    for thread in threads:
        thread.join()


@dataclass
class Shop:
    lab: Lab
    nginx: Server
    gunicorn: Process
    port: int  # gunicorn's
    postgres: Server
    redis: Server

    def get(self, path):
        return get(self.nginx.port, path)

    def load(self, path, **options):
        return load(self.nginx.port, path, **options)

    def handler_seconds(self):
        """The sum of the durations in gunicorn's access log."""
        return sum(map(int, (self.lab.dir / "access.log").read_text().split())) / 1e6

    @contextlib.contextmanager
    def row_lock(self):
        """A session takes the row that /buy wants, and idles. Gives the pid of its backend."""
        psql = self.lab.start(postgres_tool("psql"), "-qtA", ready=None)
        psql.send("BEGIN; UPDATE stock SET count = 0 WHERE id = 1; SELECT pg_backend_pid();")
        try:
            yield int(psql.expect(r"^\d+$")[0])
        finally:
            psql.kill()

    def release(self):
        """From now on /orders makes a query for each of its 200 rows."""
        (self.lab.dir / "release-2").touch()


def start_gunicorn(lab, port, workers, options):
    if lab.run("/usr/bin/python3", "-c", "import flask, psycopg2, redis", status=None).returncode:
        skip("python3-flask, python3-psycopg2 or python3-redis is not installed")
    shutil.copy(SOURCE, lab.dir)
    process = lab.start(need("gunicorn"), "--bind", f"127.0.0.1:{port}", "--workers", workers,
                        "--preload", "--timeout", 0, "--pid", "gunicorn.pid", "--access-logfile",
                        "access.log", "--access-logformat", "%(D)s", *options, "shop:app",
                        ready=None)
    wait_for(lambda: process.errors().count("Booting worker") >= workers)
    return process


def start_shop(lab, workers=2, options=(), in_go=False):
    """`lab` is an ordinary user's, as for start_postgres(). `options` are for gunicorn. `in_go`
    puts shop.go in its place."""
    postgres, redis, port = start_postgres(lab), start_redis(lab), free_port()
    lab.run(postgres_tool("psql"), "-c", "CREATE TABLE stock(id int PRIMARY KEY, count int);"
            "INSERT INTO stock SELECT generate_series(1, 200), 1000000")
    lab.env["REDIS_PORT"] = redis.port
    if in_go:
        process = lab.start(program("shop/shop.go"), f"127.0.0.1:{port}", ready=None,
                            env={"GOMAXPROCS": workers})
    else:
        process = start_gunicorn(lab, port, workers, options)
    shop = Shop(lab, start_nginx(lab, upstream=port), process, port, postgres, redis)
    wait_for(lambda: shop.get("/item") == 200)
    return shop

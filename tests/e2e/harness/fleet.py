"""Pushing to ClickHouse and asking it. The fixtures `shards` and `url` are in conftest.py."""
import contextlib
import http.client
import http.server
import shutil
import sqlite3
import threading

import pytest

from .programs import program

HOUR_US = 3600 * 10**6
ALL = ["--since", "30d", "--mode", "wall"]


def push(lab, url, *args, **options):
    return lab.pmp("push", "--to", url, *lab.setup, *args, **options)


def record_more(lab, *targets):
    goal = lab.samples() + 100
    lab.record(
        *[target.pid for target in targets], "--rate", 99, until=lambda: lab.samples() > goal
    )


def start_pair(lab):
    return lab.start(program("split")), lab.start(program("crowd"), 3)


def totals(lab, *args):
    rows = lab.json("top", *ALL, "-n", 0, *args)["rows"]
    return {row["function"]: pytest.approx(row["total_seconds"], abs=2e-3) for row in rows}


def assert_equal(lab, url, *args):
    local = totals(lab, *args)
    assert local and {name: value.expected for name, value in local.items()} == totals(
        lab, "--from", url, *args
    )


def move_back(path, by_us):
    with contextlib.closing(sqlite3.connect(path)) as db:
        for (table,) in db.execute(
            "SELECT name FROM sqlite_schema WHERE type = 'table'"
        ).fetchall():
            for _, column, *_ in db.execute(f"PRAGMA table_info({table})").fetchall():
                if column.endswith("_us"):
                    db.execute(
                        f"UPDATE {table} SET {column} = {column} - {by_us}"
                        f" WHERE {column} > 1e15"
                    )
        db.execute("DELETE FROM setting")
        db.commit()


def copy_database(lab, name):
    with contextlib.closing(sqlite3.connect(lab.db)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return shutil.copy(lab.db, lab.dir / name)


@contextlib.contextmanager
def relay(url, on_answer=lambda: None, context=None, rewrite=lambda path, body: (path, body)):
    """Passes requests on to ClickHouse, and calls `on_answer` before it passes each answer back."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server = http.client.HTTPConnection(url.split("/")[2])
            server.request(
                "POST",
                *rewrite(self.path, self.rfile.read(int(self.headers["Content-Length"]))),
                {name: self.headers[name] for name in ["Content-Encoding"] if name in self.headers},
            )
            answer = server.getresponse()
            body, status = answer.read(), on_answer()
            with contextlib.suppress(OSError):
                self.send_response(status or answer.status)
                self.send_header("Content-Length", len(body))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *args):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http{'s' if context else ''}://127.0.0.1:{server.server_port}"
        server.shutdown()


def seconds(lab, url, *args, **options):
    rows = lab.json("top", "--from", url, *args, **options)["rows"]
    return {row["function"]: row["self_seconds"] for row in rows if row["self_seconds"]}

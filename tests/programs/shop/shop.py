"""A small Flask service over PostgreSQL and Redis. harness/shop.py runs it under gunicorn."""
import os
import threading

import psycopg2
import redis
from flask import Flask

app = Flask(__name__)
cache = redis.Redis(host="127.0.0.1", port=int(os.environ["REDIS_PORT"]))
local = threading.local()


def database():
    if not hasattr(local, "connection"):
        local.connection = psycopg2.connect("")
        local.connection.autocommit = True
    return local.connection.cursor()


@app.get("/item")
def item():
    cursor = database()
    cursor.execute("SELECT count FROM stock WHERE id = 2")
    cache.incr("views")
    return str(cursor.fetchone())


@app.get("/report/<float:seconds>")
def report(seconds):
    database().execute("SELECT pg_sleep(%s)", [seconds])  # the slow query
    return "ok"


@app.get("/buy")
def buy():
    database().execute("UPDATE stock SET count = count - 1 WHERE id = 1")  # the locked row
    return "ok"


@app.get("/cart")
def cart():
    return cache.get("cart") or "empty"  # the cache


@app.get("/render/<int:count>")
def render(count):
    total = 0
    for number in range(count):
        total += number * number  # the computation
    return str(total)


@app.get("/orders")
def orders():
    cursor = database()
    cursor.execute("SELECT id, count FROM stock")
    rows = cursor.fetchall()
    if os.path.exists("release-2"):
        for row in rows:
            cursor.execute("SELECT count FROM stock WHERE id = %s", row[:1])  # a query for each row
    return str(len(rows))

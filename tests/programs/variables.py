"""variables.c, in Python."""
import asyncio
import itertools
import os
import sys
import time

RETRIES = 3


class Job:
    def __init__(self):
        self.name, self.tries = "ann", 2

    def run(self):
        while self.name:
            self.tries += 1


def hold(count, secret, *, flag=True):
    negative, large, huge = -count, 2 ** 62, 2 ** 64
    ratio, nothing, off = count / 8, None, False
    raw, text = b"a\0b", 'größe "x"\n'
    items, pair, table, group = [1, [2], "c"], (1, 2.0), {"k": 1}, {5}
    many = list(range(100))
    job = Job()
    print("ready", flush=True)
    time.sleep(1000 * RETRIES)
    later = (negative, large, huge, ratio, nothing, off, raw, text, items, pair, table, group)
    return later, many, job, lambda: count


async def fetch(url):
    print("ready", flush=True)
    await asyncio.sleep(1000)


def forget(items, limit, secret):
    i = j = 0
    seen = [0]
    while j < limit:
        middle = (limit + j) * 1000 // 2  # The same number, in a new object.
        if items[j] == 7:
            j += 1
        i += 1
        seen[0] = i
    return middle


def count_in_the_tail(limit):
    for i in itertools.count():
        number, record = (1 << 100) + (i << 64), bytes(200) + i.to_bytes(8, "big")
        if sum(range(100_000)) < limit:
            return number, record


if sys.argv[1] == "sleep":
    hold(12, os.environ.get("SECRET"))
if sys.argv[1] == "await":
    asyncio.run(fetch("http://example/"))
print("ready", flush=True)
if sys.argv[1] == "forget":
    forget([7, 7, 2, 7], 4, os.environ.get("SECRET"))
if sys.argv[1] == "tail":
    count_in_the_tail(4)
if sys.argv[1] == "method":
    Job().run()
turns, position, end = 0, 0, 4
while position < end:
    turns += 1

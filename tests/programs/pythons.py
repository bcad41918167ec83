"""Python programs with known stacks: pythons.py SCENARIO. A comment names each line tests want."""
import asyncio
import concurrent.futures
import ctypes
import faulthandler
import os
import queue
import re
import signal
import sys
import threading
import time
import zlib


def spawn(function, *args, name=None):
    threading.Thread(target=function, args=args, name=name, daemon=True).start()


def rest():
    threading.Event().wait()


# ---- stacks ----

class Shelf:
    def fetch(self, work):
        return work.get()  # fetch


def pages():
    yield 1
    time.sleep(
        3600)


def größe():
    return sum(page for page in pages())


def descend(depth):
    return descend(depth - 1) if depth else time.sleep(3600)


def compare(a, b):
    time.sleep(3600)  # compare


def sort_in_c():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)  # sort_in_c


async def handler():
    time.sleep(3600)


def sleepers():
    faulthandler.register(signal.SIGUSR1, sys.stdout)
    spawn(Shelf().fetch, queue.Queue(), name="fetcher")
    spawn(größe, name="größe-线程")
    spawn(descend, 60, name="deep")
    spawn(sort_in_c, name="sorter")
    spawn(lambda: asyncio.run(handler()), name="loop")
    rest()


def burn(count):
    total = 0
    for i in range(count):
        total += i
    return total


def seventy():
    burn(7000)


def thirty():
    burn(3000)


def split():
    while True:
        seventy()
        thirty()


def left_leaf():
    pass


def right_leaf():
    pass


def left():
    left_leaf()


def right():
    right_leaf()


def flicker():
    while True:
        left()
        right()


def squeeze():
    data = bytes(range(256)) * 20000
    while True:
        zlib.compress(data, 9)  # squeeze


def recompile():
    for i in range(10 ** 9):
        scope = {"burn": burn}
        exec(compile(f"def made_{i}():\n    burn(20000)", f"made_{i}.py", "exec"), scope)
        scope.pop(f"made_{i}")()


# ---- stuck ----

def spin():
    while True: pass  # noqa: E701 # spin


def parent_of(parents, node):
    return parents[node]


def climb():
    parents, node, seen = {3: 2, 2: 1, 1: 1}, 3, set()
    while node:
        seen.add(node)
        node = parent_of(parents, node)


def backtrack():
    re.match(r"(a+)+$", "a" * 64 + "b")  # backtrack


def count_down():
    left = 1
    while left != 0: left -= 2  # noqa: E701 # count_down


rounds = 0


def count_globally():
    global rounds
    while True: rounds += 1  # noqa: E701


def fibonacci(n=100):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)  # fibonacci


def take_both(first, second, both):
    with first:
        both.wait()
        with second:  # take_both
            pass


def abba():
    a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
    pool = concurrent.futures.ThreadPoolExecutor()
    pool.submit(take_both, b, a, both)
    take_both(a, b, both)


# ---- healthy ----

def idle():
    spawn(queue.Queue().get)
    spawn(Shelf().fetch, queue.Queue())
    spawn(Shelf().fetch, queue.SimpleQueue())
    pool = concurrent.futures.ThreadPoolExecutor()
    pool.submit(burn, 1)
    loop = threading.Thread(target=lambda: asyncio.run(asyncio.sleep(3600)))
    loop.start()
    loop.join()


def library_waits():
    def call(function, *args):
        function(*args)
    spawn(queue.Queue().get, name="library")
    spawn(call, os.read, os.pipe()[0], 1, name="reader")
    spawn(call, time.sleep, 3600, name="sleeper")
    rest()


def jobs(size=300000):
    while True:
        burn(size)


def tiny_jobs():
    jobs(20)


def native_job():
    return sum(range(1000))


def native_jobs():
    while True:
        native_job()


def timed_job(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def timed_jobs():
    while True:
        timed_job(0.5)


def recursive_jobs():
    while True:
        fibonacci(24)


def consume(work):
    while True:
        burn(work.get())


def queued_jobs():
    work = queue.Queue(100)
    spawn(consume, work)
    while True:
        work.put(100000)


if __name__ == "__main__":
    print("ready", flush=True)
    for rival in sys.argv[2:]:
        spawn(globals()[rival], name=rival)
    globals()[sys.argv[1]]()

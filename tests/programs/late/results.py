"""Waits for results, hung and healthy. Each scenario says "ready" just before its wait."""
import asyncio
import concurrent.futures
import http.server
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time


def ready():
    print("ready", flush=True)


def beside(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()


def new_server():
    return http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)


def starve_pool():
    """The only worker waits for a job that is queued behind its own, while the rest goes on."""
    pool = concurrent.futures.ThreadPoolExecutor(1)

    def fetch_part():
        return pool.submit(abs, 1).result()
    pool.submit(fetch_part)
    ready()
    while True:
        print("tick", flush=True)
        time.sleep(0.2)


def drain_queue():
    """A consumer has died of an exception, in a process that also serves its metrics."""
    jobs = queue.Queue()

    def consume():
        while jobs.get():
            jobs.task_done()
    beside(new_server().serve_forever, None)
    beside(consume)
    beside(consume)
    jobs.put(0)
    ready()
    jobs.join()


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def map_in_pool(function):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        ready()
        pool.map(function, [1000])


def lose_worker():
    map_in_pool(die)


def wait_for_worker():
    map_in_pool(time.sleep)


def serve_from_pool():
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        ready()
        pool.submit(new_server().serve_forever, None).result()


def await_event(prepare=lambda loop, event: None):
    async def wait_until_set():
        event = asyncio.Event()
        prepare(asyncio.get_running_loop(), event)
        ready()
        await event.wait()
    asyncio.run(wait_until_set())


def await_timer():
    await_event(lambda loop, event: loop.call_later(3600, event.set))


def await_descriptor():
    await_event(lambda loop, event: loop.add_reader(os.eventfd(0), event.set))


def await_signal():
    event = threading.Event()
    signal.signal(signal.SIGHUP, lambda *_: event.set())
    ready()
    event.wait()


def open_fifo():
    os.mkfifo("unread")
    ready()
    open("unread", "w")


def relock():
    lock = threading.Lock()
    lock.acquire()
    ready()
    lock.acquire()


def two_locks():
    def try_again(lock):
        while not lock.acquire(timeout=1):
            pass

    first, second = threading.Lock(), threading.Lock()
    first.acquire()
    second.acquire()
    beside(try_again, second)
    ready()
    first.acquire()


globals()[sys.argv[1]]()
